"""Carries symbolic shapes through a function, its calls, its branches and its loops."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tfshapecheck.analysis import arithmetic, baked, lists, order, raw_ops
from tfshapecheck.analysis.algebra import Algebra, Unsupported
from tfshapecheck.analysis.contracts import Application
from tfshapecheck.analysis.frames import Frame
from tfshapecheck.analysis.graphs import Function, Node, StaticShape
from tfshapecheck.analysis.judging import Judge, Scope
from tfshapecheck.analysis.records import Records
from tfshapecheck.analysis.report import Clause, Finding, LineShape, Report
from tfshapecheck.analysis.values import Call, Value, common_value, filled
from tfshapecheck.core import terms
from tfshapecheck.core.constraints import Constraint
from tfshapecheck.core.terms import Condition, Term
from tfshapecheck.runtime import private


def analyse(function: Function, name: str) -> Report:
    inference = Inference(function)
    inference.run()
    findings = dict(inference.judge.findings)
    sizes = [size or 0 for node in function.arguments for size in node.shapes[0] or ()]
    if inference.has_contracts and max(sizes, default=0) > 1:
        # A contract's names are apart even where the example's sizes are equal. Tracing has baked
        # those sizes into constants, so only what names alone reveal can be trusted here.
        again = Inference(function, keeps_sizes=False)
        again.run()
        for key, finding in again.judge.findings.items():
            if finding.kind in ("coincidence", "self-broadcast"):
                findings.setdefault(key, finding)
    return Report(
        name,
        tuple(dict.fromkeys(findings.values())),
        tuple(inference.clauses),
        inference.line_shapes(),
        dict(collections.Counter(node.type for node in inference.unknown)),
    )


class Inference:
    def __init__(self, function: Function, keeps_sizes: bool = True) -> None:
        self.algebra = Algebra()
        self.judge = Judge(self.algebra)
        self.clauses: list[Clause] = []
        self.unknown: dict[Node, None] = {}
        self.has_contracts = False
        self.arguments = [self._argument(node, keeps_sizes) for node in function.arguments]
        self._function = function
        self._keeps_sizes = keeps_sizes
        self._records = functools.cache(Records)
        self._ordered: set[tuple[Function, bool]] = set()
        self._lines: dict[str, tuple[Node, Value, tuple[Scope, ...]]] = {}
        self._control_flow: dict[str, Callable[[Frame, Node, list[Value]], list[Value]]] = {
            **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], self._call),
            **dict.fromkeys(["If", "StatelessIf", "Case", "StatelessCase"], self._branch),
            **dict.fromkeys(["While", "StatelessWhile"], self._loop),
        }

    def run(self) -> list[Value]:
        return self._enter(self._function, self.arguments, self._function.is_compiled)

    def line_shapes(self) -> tuple[LineShape, ...]:
        naming = functools.cache(self.judge.naming)
        return tuple(
            LineShape(line, node.type, naming(scopes).text(value.shape))
            for line, (node, value, scopes) in self._lines.items()
        )

    def _argument(self, node: Node, keeps_sizes: bool) -> Value:
        if node.shapes[0] is None:
            return Value(None)
        return Value(
            tuple(
                self.algebra.fresh(f"{node.name}[{axis}]")
                if size is None or (size > 1 and not keeps_sizes)
                else size
                for axis, size in enumerate(node.shapes[0])
            )
        )

    def _enter(
        self,
        function: Function,
        arguments: Sequence[Value],
        is_compiled: bool,
        outer: Frame | None = None,
        quiet: bool = False,
    ) -> list[Value]:
        frame = Frame(self._records(function), is_compiled or function.is_compiled, outer)
        values, records = frame.values, frame.records
        self.has_contracts |= bool(records.positions)
        for node, value in zip(function.arguments, arguments, strict=False):
            is_better = value.shape is None and node.shapes[0] is not None
            values[node.name, 0] = (
                Value(filled(self.algebra, node.shapes[0])) if is_better else value
            )
        with self.judge.nested(quiet):
            for position, node in enumerate(function.nodes):
                self.judge.places[function] = node
                if (node.name, 0) not in values:
                    self._visit(frame, node)
                for record in records.after.get(position, ()):
                    self.clauses += Application(self.judge, frame, record).apply()
        if (function, frame.is_compiled) not in self._ordered:
            self._ordered.add((function, frame.is_compiled))
            self.judge.findings.update(
                {one: one for one in order.findings(records, frame.is_compiled)}
            )
        return [values[result] for result in function.results]

    def _visit(self, frame: Frame, node: Node) -> None:
        inputs = [frame.values[tensor] for tensor in node.inputs]
        if node.type == "Const" or node.name in frame.records.function.running:
            outputs = self._outputs(frame, node, inputs)
        else:  # what is pruned can neither fail nor vouch for anything
            with self.algebra.supposing(), self.judge.nested(quiet=True):
                outputs = self._outputs(frame, node, inputs)
        frame.values.update({(node.name, index): value for index, value in enumerate(outputs)})
        is_shown = outputs and outputs[0].shape and node.type not in _UNSHOWN
        if is_shown and outputs[0].numbers is None and self._keeps_sizes and node.line:
            self._lines[node.line] = node, outputs[0], self.judge.scopes

    def _outputs(self, frame: Frame, node: Node, inputs: list[Value]) -> list[Value]:
        if node.checks_shapes or node.serves_a_value_check:
            return [Value(filled(self.algebra, shape)) for shape in node.shapes]
        if node.type in raw_ops.IDENTITIES and all(one.shape is not None for one in inputs):
            return inputs
        if node.is_assert:
            if (holds := self._condition(inputs[0])) is not None:
                self.algebra.assume(holds)
            return [Value(filled(self.algebra, shape)) for shape in node.shapes]
        call = Call(self.algebra, node, inputs)
        try:
            if node.type in self._control_flow:
                found = self._control_flow[node.type](frame, node, inputs)
                return [
                    value if value.shape is not None else self._fallback(node, shape)
                    for value, shape in zip(found, node.shapes, strict=False)
                ] + [self._fallback(node, shape) for shape in node.shapes[len(found) :]]
            if node.type in lists.RULES:
                return [lists.RULES[node.type](call)]
            shapes = self._shapes(frame, call)
        except Unsupported:
            shapes = []
        outputs = [
            self._merged(node, shapes[index] if index < len(shapes) else None, static)
            for index, static in enumerate(node.shapes)
        ]
        if shapes and len(shapes) < len(outputs):  # the rest are a kernel's scratch space
            self.unknown.pop(node, None)
        for index, value in enumerate(outputs):
            self._annotate(call, index, value)
        return outputs

    # Plain ops.

    def _shapes(self, frame: Frame, call: Call) -> list[Any]:
        node = call.node
        if all(map(_is_static, [*node.shapes, *(one.shape for one in call.inputs)])):
            return list(node.shapes)
        if node.type == "Reshape" and not self._keeps_sizes and _is_static(node.shapes[0]):
            return [baked.reshape(frame.records.function, call)]
        if node.type in raw_ops.BROADCASTS and not self._keeps_sizes:
            call.inputs = baked.operands(call)
        if node.type not in raw_ops.RULES:
            raise Unsupported
        found = raw_ops.RULES[node.type](call)
        sound = [self._holds(frame, call, one) for one in [*call.need.failed, *call.need.deferred]]
        if node.type in raw_ops.BROADCASTS and all(sound):
            self.judge.look_for_self_broadcast(node, call.inputs)
        shapes = found if isinstance(found, list) else [found]
        if call.need.failed or not all(isinstance(shape, tuple) for shape in shapes):
            raise Unsupported
        return [tuple(map(self.algebra.canonical, shape)) for shape in shapes]

    def _holds(self, frame: Frame, call: Call, constraint: Constraint) -> bool:
        """Judges what an op needs, and from there on takes it for granted."""
        node, condition = call.node, self.algebra.canonical(constraint.condition)
        if condition is True:
            return True
        if fault := self.judge.fault(condition):
            operands = [fault.naming.text(one.shape) for one in call.inputs if one.numbers is None]
            message = f"{node.title} of {' and '.join(operands) or 'sizes'} {fault.reason}"
            if fault.kind == "never" or node.type == "Reshape":
                message += f": {fault.naming.sentence(constraint.words)}"
            self.judge.report(Finding(fault.kind, message, node.line), fault.key)
            return False
        if frame.is_compiled and self.algebra.is_from_data(condition):
            recorded = {record.op for record in frame.records.positions}
            guards = [
                frame.records.function[name] for name in node.controls if name not in recorded
            ]
            if any(guard.checks_shapes for guard in guards):
                message = f"XLA cannot check {node.title}, where a size depends on data"
                self.judge.report(Finding("not-enforced", message, node.line))
        # Some rules bound a size more tightly than the kernel does, so only equalities are sure.
        for part in condition.args if _op(condition) == "all" else [condition]:
            if _op(part) in ("eq", "any"):
                self.algebra.assume(part)
        return True

    def _merged(self, node: Node, shape: Any, static: StaticShape) -> Value:
        if shape is None or (static is not None and len(shape) != len(static)):
            return self._fallback(node, static)
        if static is not None and self._keeps_sizes:
            shape = tuple(a if b is None else b for a, b in zip(shape, static, strict=True))
        return Value(shape)

    def _fallback(self, node: Node, static: StaticShape) -> Value:
        if not _is_static(static) and node.inputs and node.type != "Identity":
            self.unknown[node] = None
        return Value(filled(self.algebra, static))

    def _annotate(self, call: Call, index: int, value: Value) -> None:
        kind, inputs = call.node.type, call.inputs
        if _is_static(value.shape):
            value.numbers = arithmetic.numbers(call, index, value.shape)
        if kind in arithmetic.READS:
            value.follows_sizes = True
        elif value.shape is None or len(value.shape) < 2:
            value.follows_sizes = any(one.follows_sizes for one in inputs if _is_small(one))
        if value.shape and 1 in value.shape:
            is_inherited = kind not in raw_ops.CONTRACTIONS and any(v.has_new_axis for v in inputs)
            value.has_new_axis = is_inherited or raw_ops.adds_an_axis(call, value.shape)

    # Control flow.

    def _call(self, frame: Frame, node: Node, inputs: list[Value]) -> list[Value]:
        marked = private.MUST_COMPILE in node.attrs and node.attrs[private.MUST_COMPILE].b
        return self._enter(self._callee(frame, node, "f"), inputs, frame.is_compiled or marked)

    def _callee(self, frame: Frame, node: Node, attr: str) -> Function:
        return frame.records.function.callee(node.attrs[attr].func.name)

    def _condition(self, value: Value) -> Condition | None:
        if value.numbers is None or value.numbers.size != 1:
            return None
        found = self.algebra.canonical(value.numbers.flat[0])
        return found if isinstance(found, bool) or _op(found) in _CONDITIONS else None

    def _branch(self, frame: Frame, node: Node, inputs: list[Value]) -> list[Value]:
        selector, *arguments = inputs
        holds = self._condition(selector)
        if "branches" in node.attrs:
            names = [one.name for one in node.attrs["branches"].list.func]
            branches: list[tuple[Function, Condition]] = [
                (frame.records.function.callee(name), True) for name in names
            ]
        else:
            branches = [
                (self._callee(frame, node, "then_branch"), True if holds is None else holds),
                (self._callee(frame, node, "else_branch"), holds is None or terms.negate(holds)),
            ]
        # A branch that is chosen by sizes may be one that the sizes at fault never take.
        quiet = selector.follows_sizes and not isinstance(holds, bool)
        results = []
        for function, taken in branches:
            if taken is not False:
                with (
                    contextlib.nullcontext()
                    if isinstance(holds, bool)
                    else self.algebra.supposing()
                ):
                    self.algebra.assume(taken)
                    results.append(
                        self._enter(function, arguments, frame.is_compiled, frame, quiet)
                    )
        join = functools.partial(common_value, self.algebra)
        return [
            one[0] if len(set(one)) == 1 else self._renewed(functools.reduce(join, one))
            for one in zip(*results, strict=True)
        ]

    def _loop(self, frame: Frame, node: Node, inputs: list[Value]) -> list[Value]:
        """Forgets what the body changes, until it changes nothing that is still known."""
        test, body = (self._callee(frame, node, attr) for attr in ("cond", "body"))
        state, clause_count, kept = inputs, len(self.clauses), body.passed_through

        def renewed() -> list[Value]:
            return [
                value if index in kept else self._renewed(value)
                for index, value in enumerate(state)
            ]

        while True:
            del self.clauses[clause_count:]
            current = renewed()
            with self.algebra.supposing():
                (goes_on,) = self._enter(test, current, frame.is_compiled, frame)
                if self._condition(goes_on) is False:
                    return current
                results = self._enter(body, current, frame.is_compiled, frame)
                following = [
                    old if new is given else common_value(self.algebra, old, new)
                    for old, given, new in zip(state, current, results, strict=True)
                ]
            if all(a is b for a, b in zip(state, following, strict=True)):
                return renewed()
            state = following

    def _renewed(self, value: Value) -> Value:
        """With symbols of its own for what differs between branches, or between rounds."""
        return dataclasses.replace(value, shape=filled(self.algebra, value.shape), symbols=None)


_CONDITIONS = ("eq", "le", "not", "all", "any")
_UNSHOWN = ("Const", "Identity", "Placeholder", "ReadVariableOp")


def _op(condition: Any) -> str | None:
    return condition.op if isinstance(condition, Term) else None


def _is_static(shape: Any) -> bool:
    return shape is not None and all(type(size) is int for size in shape)


def _is_small(value: Value) -> bool:
    return value.shape is None or len(value.shape) < 2
