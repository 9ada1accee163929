"""One view of a function, whether it is alive in this process or stored in an export."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tfshapecheck.analysis.algebra import Unsupported
from tfshapecheck.core.report import Location
from tfshapecheck.runtime import callers, private

Tensor: TypeAlias = tuple[str, int]  # a node's name, and one of its outputs
StaticShape: TypeAlias = tuple[int | None, ...] | None

_FOLDER = os.path.dirname(__file__) + os.sep
_SAVED_GRADIENT = "internal_grad_fn"
_CHECK_FUNCTION = "tfshapecheck_check_"
_VALUE_CHECK = re.compile(r"(?:^|/)tfshapecheck_values(?:_\d+)?(?:/|$)")


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return str(Location(self.file, self.line))

    @property
    def is_users(self) -> bool:
        return self.function != callers.WRAPPER_NAME and callers.is_users(self.file)


@dataclass(eq=False)
class Node:
    name: str
    type: str
    inputs: Sequence[Tensor]
    controls: Sequence[str]
    shapes: Sequence[StaticShape]  # what TensorFlow knows of the outputs
    attrs: Any
    op: tf.Operation | None = None

    @property
    def predecessors(self) -> list[str]:
        return [*(name for name, _ in self.inputs), *self.controls]

    @property
    def title(self) -> str:
        """What to call the op. Without a line, only its name can lead to it."""
        return self.type if self.line else f"{self.type} {self.name}"

    @property
    def is_assert(self) -> bool:
        """`tf.debugging.Assert` puts its op in a cond, unless it prints only strings and int32s."""
        return self.type == "Assert" or (self.type == "If" and "AssertGuard" in self.name)

    @property
    def checks_shapes(self) -> bool:
        is_stock = "f" in self.attrs and _CHECK_FUNCTION in self.attrs["f"].func.name
        return is_stock or self.type == "TfshapecheckShapes"

    @property
    def serves_a_value_check(self) -> bool:
        return bool(_VALUE_CHECK.search(self.name))

    def frames(self) -> Iterator[Frame]:
        """The stack that made the op, innermost first. An export has none."""
        stack = self.op.traceback or () if self.op is not None else ()
        for index in reversed(range(len(stack))):
            frame = stack[index]
            yield Frame(frame.filename, frame.lineno, frame.name)

    @functools.cached_property
    def line(self) -> str | None:
        for frame in self.frames():
            if frame.is_users:
                return str(frame)
            if frame.file.startswith(_FOLDER):  # the rest is the caller of `verify`
                break
        return None


@dataclass(eq=False)
class Function:
    name: str  # as in Python
    arguments: Sequence[Node]
    nodes: Sequence[Node]  # arguments too; each after its predecessors
    results: Sequence[Tensor]
    effects: Sequence[str]  # nodes that run even if nothing reads them
    is_compiled: bool
    callee: Callable[[str], Function]
    positions: Mapping[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self.positions = {node.name: index for index, node in enumerate(self.nodes)}

    def __getitem__(self, name: str) -> Node:
        return self.nodes[self.positions[name]]

    @functools.cached_property
    def running(self) -> set[str]:
        """The nodes that pruning keeps."""
        return self.ancestors([*(name for name, _ in self.results), *self.effects])

    @functools.cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        found: dict[str, list[Node]] = {node.name: [] for node in self.nodes}
        for node in self.nodes:
            for name in dict.fromkeys(node.predecessors):
                found[name].append(node)
        return found

    @functools.cached_property
    def passed_through(self) -> set[int]:
        """The positions at which a loop's body returns its argument."""
        found = set()
        for index, (argument, (name, _)) in enumerate(
            zip(self.arguments, self.results, strict=True)
        ):
            while self[name].type == "Identity":
                name = self[name].inputs[0][0]
            if name == argument.name:
                found.add(index)
        return found

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """`names` and all that they wait for."""
        stack, seen = list(names), set()
        while stack:
            name = stack.pop()
            if name not in seen:
                seen.add(name)
                stack += self[name].predecessors
        return seen


def from_graph(graph: Any, is_compiled: bool = False) -> Function:
    """The function that a `FuncGraph` holds."""

    @functools.cache
    def callee(name: str) -> Function:
        found = private.called_function(graph, name)
        if _CHECK_FUNCTION in name:  # it was never traced, so it has no graph
            return from_definition(found.cached_definition, {}, callee)
        if not hasattr(found, "graph"):  # a v1 Defun
            raise Unsupported
        return from_graph(found.graph)

    nodes = {op.name: _from_op(op) for op in graph.get_operations()}
    return Function(
        _python_name(graph.name),
        [nodes[tensor.op.name] for tensor in graph.inputs],
        _sorted(nodes),
        [(tensor.op.name, tensor.value_index) for tensor in graph.outputs],
        [op.name for op in graph.control_outputs],
        is_compiled,
        callee,
    )


def _from_op(op: tf.Operation) -> Node:
    return Node(
        op.name,
        op.type,
        [(tensor.op.name, tensor.value_index) for tensor in op.inputs],
        [control.name for control in op.control_inputs],
        [None if (shape := out.shape).rank is None else tuple(shape) for out in op.outputs],
        op.node_def.attr,
        op,
    )


def from_export(directory: str) -> list[tuple[str, Function]]:
    """The functions that a SavedModel offers, each once, with their names."""
    entries = []
    for meta_graph in private.saved_model(directory).meta_graphs:
        definitions = {one.signature.name: one for one in meta_graph.graph_def.library.function}
        ops = {op.name: op for op in meta_graph.meta_info_def.stripped_op_list.op}
        ops |= {name: one.signature for name, one in definitions.items()}  # v1 calls by name
        load = _loader(definitions, ops)
        offered = sorted(meta_graph.object_graph_def.concrete_functions)
        # A signature only passes its arguments on, perhaps with more of their sizes known.
        wrapped = {
            name: node.attr["f"].func.name
            for name in offered
            for node in definitions[name].node_def
            if "f" in node.attr and "signature_wrapper" in name
        }
        entries += [
            (_python_name(wrapped.get(name, name)), load(name))
            for name in offered
            if name not in wrapped.values() and _python_name(name) != _SAVED_GRADIENT
        ]
    return entries


def _loader(definitions: Mapping[str, Any], ops: Mapping[str, Any]) -> Callable[[str], Function]:
    @functools.cache
    def load(name: str) -> Function:
        return from_definition(definitions[name], ops, load)

    return load


def from_definition(
    definition: Any, ops: Mapping[str, Any], callee: Callable[[str], Function]
) -> Function:
    """The function that a `FunctionDef` holds. `ops` defines those that are not registered."""
    outputs = {
        node.name: _output_offsets(node, ops.get(node.op) or private.op_definition(node.op))
        for node in definition.node_def
    }

    def tensor(text: str) -> Tensor:
        name, *output = text.split(":")
        return name, outputs[name][output[0]] + int(output[1]) if output else 0

    arguments = []
    for index, argument in enumerate(definition.signature.input_arg):
        attrs = definition.arg_attr[index].attr if index in definition.arg_attr else {}
        arguments.append(Node(argument.name, "Placeholder", (), (), _shapes(attrs, 1), attrs))
    nodes = {node.name: node for node in arguments}
    for node in definition.node_def:
        nodes[node.name] = Node(
            node.name,
            node.op,
            [tensor(text) for text in node.input if not text.startswith("^")],
            [text[1:] for text in node.input if text.startswith("^")],
            _shapes(node.attr, outputs[node.name][""]),
            _with_defaults(node, private.op_definition(node.op)),
        )
    compiled = definition.attr.get(private.MUST_COMPILE)
    return Function(
        _python_name(definition.signature.name),
        arguments,
        _sorted(nodes),
        [tensor(definition.ret[result.name]) for result in definition.signature.output_arg],
        list(definition.control_ret.values()),
        compiled is not None and compiled.b,
        callee,
    )


def _with_defaults(node: Any, op: Any) -> dict[str, Any]:
    """An export leaves out each attribute that has its default."""
    declared = op.attr if op else ()
    defaults = {one.name: one.default_value for one in declared if one.HasField("default_value")}
    return {**defaults, **node.attr}


def _output_offsets(node: Any, op: Any) -> dict[str, int]:
    """Where each named output starts among all of them, and under "" their number."""
    attrs = _with_defaults(node, op)
    counts = [
        attrs[out.number_attr].i
        if out.number_attr
        else len(attrs[out.type_list_attr].list.type)
        if out.type_list_attr
        else 1
        for out in op.output_arg
    ]
    names = [*(out.name for out in op.output_arg), ""]
    return dict(zip(names, itertools.accumulate(counts, initial=0), strict=True))


def _shapes(attrs: Any, count: int) -> list[StaticShape]:
    stored = attrs.get(private.OUTPUT_SHAPES)
    shapes = [static_shape(shape) for shape in stored.list.shape] if stored else []
    return [*shapes, *[None] * count][:count]


def static_shape(proto: Any) -> StaticShape:
    if proto.unknown_rank:
        return None
    return tuple(None if one.size < 0 else one.size for one in proto.dim)


def _python_name(name: str) -> str:
    while found := re.fullmatch(r"__inference_(.*)_\d+", name):
        name = found[1]
    return name


def _sorted(nodes: Mapping[str, Node]) -> list[Node]:
    """In the order of their making, unless an edge that was added later forbids it."""
    order, seen = [], set()
    stack = [(node, False) for node in reversed(list(nodes.values()))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node.name not in seen:
            seen.add(node.name)
            stack.append((node, True))
            stack += [(nodes[name], False) for name in node.predecessors if name not in seen]
    return order
