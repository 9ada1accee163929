"""Follows the ops of one call again, with a fresh symbol for each axis of each argument."""

from __future__ import annotations

import collections
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from tfshapecheck.analysis.inferring import operands
from tfshapecheck.analysis.inferring.calls import Call, Leaf, Operand, Step
from tfshapecheck.analysis.inferring.constants import Constants
from tfshapecheck.analysis.inferring.examples import ExampleFacts
from tfshapecheck.analysis.inferring.recording import Recorder
from tfshapecheck.analysis.inferring.sources import Definition, Statement
from tfshapecheck.analysis.inferring.ties import Ties
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Size, Term
from tfshapecheck.inference import control_flow
from tfshapecheck.inference.facts import may_hold_sizes
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.rules.calls import Element, SizeTuple, Static, Value
from tfshapecheck.runtime.compat import origins
from tfshapecheck.spec.contract import RESULT

Shapes: TypeAlias = dict[Hashable, tuple[int | None, ...]]  # of a graph's tensors, in one run


class Replay:
    """It serves `control_flow` as a frame."""

    def __init__(self, recorder: Recorder, definition: Definition | None = None) -> None:
        self.ties = Ties(ExampleFacts())
        self.constants = Constants(self.facts)
        self.values: dict[Hashable, Value] = {}
        self.shapes: Shapes = {}
        self.has_windows = False  # as a convolution has, which suggests images
        self._aliases: dict[Hashable, dict[str, Value]] = {}  # one tensor as several arguments
        self._arguments: dict[int, Value] = {}  # by the leaf's id
        self._outer: Mapping[Hashable, Hashable] = {}  # what each captured tensor stands for
        self._recorder, self._definition = recorder, definition

    @property
    def facts(self) -> ExampleFacts:
        return self.ties.facts

    def follow(self, call: Call, shapes: Shapes) -> None:
        given = [(name, one) for name, one in call.leaves() if name != RESULT and one.key]
        self._outer = _captures(call.graph)
        self._refer(call)
        uses = collections.Counter(self._key(leaf.key) for _, leaf in given)
        for name, leaf in given:
            key, shape = self._key(leaf.key), shapes.get(leaf.key, leaf.shape)
            self.constants.seen.update(shape)
            value = self._arguments[id(leaf)] = Value(self._fresh(shape))
            if leaf is call.values[name]:
                self.constants.arguments[name] = value.shape or ()
            if uses[key] == 1:
                self.values[key] = value
            else:  # a second use under one name could be either
                named = self._aliases.setdefault(key, {})
                named[name] = Value(None) if name in named else value
        if call.graph is not None and call.span:
            view = self._recorder.view(call.graph)
            nodes = map(view.node, call.graph.operations[call.span])
            self.run(_steps(one for one in nodes if one.inputs or one.type == "Const"), shapes)
        else:
            self.run(call.steps or (), shapes)

    def sizes(self, leaf: Leaf) -> SizeTuple | None:
        value = self._arguments.get(id(leaf)) or self.values.get(self._key(leaf.key))
        is_constant = value and value.numbers is not None and not value.follows_sizes
        shape = value.shape if value and not is_constant else None  # as `np.arange(len(x))` is
        is_known = shape is not None and len(shape) == len(leaf.shape)
        return tuple(map(self.facts.canonical, shape or ())) if is_known else None

    def tensors(self) -> Iterator[tuple[Hashable, SizeTuple]]:
        for key, value in self.values.items():
            yield key, tuple(map(self.facts.canonical, value.shape or ()))

    def is_same(self, a: Any, b: Any) -> bool:
        """Of two canonical sizes, or runs of them."""
        are_terms = isinstance(a, Term) and isinstance(b, Term | int)
        return bool(a == b) or (are_terms and self.facts.canonical(terms.eq(a, b)) is True)

    def run(self, steps: Iterable[Step], shapes: Shapes) -> None:
        for step in steps:
            statements = list(self._statements(step))
            inputs = [self._operand(one, shapes, statements) for one in step.inputs]
            outputs = self._apply(step, inputs, statements)
            for key, value, static in zip(step.outputs, outputs, step.node.outputs, strict=True):
                value = self._agreed(value, static._replace(shape=shapes.get(key, static.shape)))
                self.values[self._key(key)] = value
                if not self._definition and value.shape and static.element is not Element.HANDLE:
                    self.shapes[key] = tuple(map(self.facts.example, value.shape))

    def enter(self, entry: control_flow.Entry) -> list[Value]:
        """The results of a branch, a loop's part or a called function."""
        before = self.ties, self.values, self._outer
        self.ties = self.ties if entry.facts is self.facts else Ties(entry.facts)  # type: ignore[arg-type]
        self._outer = {}
        self.values = {_key(node, 0): value for node, value in entry.bound}
        try:
            for key, value in self.values.items() if not self._definition else ():
                self.shapes[key] = tuple(map(self.facts.example, value.shape or ()))
            nodes = entry.function.nodes
            self.run(_steps(one for one in nodes if _key(one, 0) not in self.values), {})
            return [self.values[_key(*one)] for one in entry.function.results]
        finally:
            self.ties, self.values, self._outer = before

    def _key(self, key: Hashable) -> Hashable:
        while key in self._outer:
            key = self._outer[key]
        return self._recorder.copies.get(key, key)

    def _fresh(self, shape: Iterable[int | None]) -> SizeTuple:
        return tuple(self.facts.symbol(size) for size in shape)

    def _refer(self, call: Call) -> None:
        """Gives symbols to the ints and the weights that the function can reach."""
        assert self._definition
        stored, found = self._definition.stored, self.constants.references
        for path, one in call.references.items():
            if isinstance(one, int) and not {path, path.partition(".")[0]} & stored.keys():
                found[path] = self.facts.symbol(one)
        for path, one in call.references.items():
            if not isinstance(one, Leaf) or one.key is None or self._key(one.key) in self.values:
                continue
            sizes, owner = self._fresh(one.shape), path.rpartition(".")[0]
            self.values[self._key(one.key)] = Value(sizes)
            for axis, size in enumerate(sizes):
                for name in self._definition.sizes_of(path, axis, len(sizes)):
                    if name in found and self.facts.example(found[name]) == one.shape[axis]:
                        self.facts.assume(terms.eq(size, found[name]))
                if "." not in owner:  # a sublayer makes its weights only in its first call
                    found[f"{path}.shape[{axis}]"] = size

    def _statements(self, step: Step) -> Iterator[Statement | None]:
        """Those that led to the op, innermost first, as far as the function's own."""
        for place in step.stack() if self._definition else ():
            source = self._recorder.project.source(place.file)
            statement = source.statements.get(place.line) if source else None
            yield statement
            if statement and statement.owner is self._definition:
                return

    def _operand(self, operand: Operand, shapes: Shapes, statements: Sequence[Any]) -> Value:
        key, static = self._key(operand.key), operand.static
        static = static._replace(shape=shapes.get(operand.key, static.shape))
        if key in self._aliases:  # only the statement can say which is meant
            names = statements[-1].names if statements and statements[-1] else ()
            meant = [value for name, value in self._aliases[key].items() if name in names]
            return self._agreed(meant[0] if len(meant) == 1 else Value(None), static)
        if key is not None and key in self.values:
            return self._agreed(self.values[key], static)
        value = self._agreed(Value(None), static)
        if operand.numbers is not None:
            numbers = [
                int(n) if isinstance(n, float) and n.is_integer() else n for n in operand.numbers
            ]
            is_whole = not any(isinstance(n, float) for n in numbers)
            value = Value(static.shape, tuple(numbers) if is_whole else None)  # type: ignore[arg-type]
        if key is not None:
            self.values[key] = value
        return value

    def _agreed(self, value: Value, static: Static) -> Value:
        """`value`, with a fresh symbol for each size that is not known to be what the run saw."""
        if static.shape is None or static.element in (Element.HANDLE, Element.LIST):
            return value
        if value.shape is None or len(value.shape) != len(static.shape):
            return Value(self._fresh(static.shape))
        sizes = tuple(
            size if seen is None or self.facts.example(size) == seen else self.facts.symbol(seen)
            for size, seen in zip(value.shape, static.shape, strict=True)
        )
        return value if sizes == value.shape else Value(sizes)

    def _apply(self, step: Step, inputs: list[Value], statements: Sequence[Any]) -> Sequence[Value]:
        node, constants = copy.copy(step.node), self.constants
        constants.statement = statements[0] if statements else None
        constants.is_own = bool(constants.statement) and statements[0].owner is self._definition
        # A static size may have come from any axis, so the rules must do without it.
        node.outputs = tuple(map(_blurred, node.outputs))
        if step.callee:
            entry = control_flow.Entry(node, step.callee, inputs, self.facts)
            return self.enter(entry)[: len(node.outputs)]
        if node.type in control_flow.RULES:
            return control_flow.outputs(self, node, inputs)  # type: ignore[arg-type]
        if node.type == "VarHandleOp":  # a sublayer has been built
            return [self.values.get(step.outputs[0], Value(None))]
        if node.type == "ReadVariableOp":
            return inputs
        is_small = all(map(may_hold_sizes, step.node.outputs))
        if node.type == "Const":
            shape: Any = step.node.outputs[0].shape
            return (
                self.facts.apply(step.node, [])[0] if is_small else [Value(constants.sizes(shape))]
            )
        is_arithmetic = is_small and all(one.numbers is not None for one in inputs)
        inputs = list(operands.explained(constants, node, inputs, is_arithmetic))
        if is_arithmetic:
            found = self.facts.apply(node, inputs).outputs
            return [one if one.numbers is not None else Value(None) for one in found]  # data
        return self._ruled(node, inputs, any(one and one.is_in_loop for one in statements))

    def _ruled(self, node: Node, inputs: Sequence[Value], is_in_loop: bool) -> Sequence[Value]:
        facts, ties = self.facts, self.ties
        self.has_windows |= node.attr("strides") is not None
        if node.type == "Reshape" and inputs[0].shape is not None and inputs[1].numbers:
            for condition in self.constants.kept_by_reshape(inputs[0].shape, inputs[1].numbers):
                ties.assume(condition)
        outputs, call, _ = facts.apply(node, inputs)
        if node.type == "ResourceGather" and call and inputs[0].shape:
            return [Value((*(inputs[1].shape or ()), *inputs[0].shape[1:]))]
        is_counted = operands.is_counted(self.constants, node, len(inputs), is_in_loop)
        for demand in call.need.deferred if call else ():
            ties.meet(demand.condition, is_counted)
        given = {facts.canonical(n) for one in inputs for n in one.shape or ()}

        def settled(size: Size) -> Size:
            size = ties.chosen(size)
            is_new = isinstance(size, int) or size not in given
            return (
                facts.symbol(facts.example(size)) if size == 0 or (is_counted and is_new) else size
            )

        return [one._replace(shape=one.shape and tuple(map(settled, one.shape))) for one in outputs]


def run_shapes(recorder: Recorder, function: Function, inputs: Sequence[Operand]) -> Shapes:
    """The sizes behind a graph's Nones, in a run that it was given `inputs`."""
    replay = Replay(recorder)
    values = [replay._agreed(Value(None), one.static) for one in inputs]
    replay.enter(control_flow.Entry(function.arguments[0], function, values, replay.facts))
    return replay.shapes


def _blurred(static: Static) -> Static:
    is_opaque = static.shape is None or static.element is Element.HANDLE
    return static._replace(shape=None if is_opaque else (None,) * len(static.shape or ()))


def _key(node: Any, index: int) -> Hashable:
    return getattr(node, "op", node), index  # as `origins.key_of` gives it


def _steps(nodes: Iterable[Node]) -> Iterator[Step]:
    for node in nodes:
        inputs = [Operand(_key(one, at), one.outputs[at]) for one, at in node.inputs]
        outputs = [_key(node, at) for at in range(len(node.outputs))]
        yield Step(node, inputs, outputs, node.stack)


def _captures(graph: Any) -> dict[Hashable, Hashable]:
    pairs = getattr(graph, "captures", ())
    found = {origins.key_of(inner): origins.key_of(outer) for outer, inner in pairs}
    return found and _captures(graph.outer_graph) | found
