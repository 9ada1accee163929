"""Writes a TensorFlow function definition node by node, far faster than tracing one."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.compat.functions import Importable
from tfshapecheck.runtime.graph import marks

INT32, INT64, BOOL, STRING = (t.as_datatype_enum for t in (tf.int32, tf.int64, tf.bool, tf.string))

# Shapes live in host memory. On a GPU these nodes would copy them there and wait for its stream.
HOST = "/device:CPU:0"


class Function(NamedTuple):
    """A finished definition."""

    body: Importable
    op_type: str
    attributes: dict[str, Any]  # of a call


class Definition:
    """A function under construction. Tensors are referred to by name."""

    def __init__(
        self, input_types: Sequence[int], device: str = HOST, mark: str | None = marks.PART
    ) -> None:
        self._device = device
        self._mark = mark
        self._callees: list[Importable] = []
        self.proto = private.FunctionDef()
        self.inputs = [f"input{index}" for index in range(len(input_types))]
        for name, dtype in zip(self.inputs, input_types, strict=True):
            self.proto.signature.input_arg.add(name=name, type=dtype)
        self._outputs: dict[Any, str] = {}  # by what they compute, so that none is added twice

    def node(
        self,
        op: str,
        *inputs: str,
        after: Sequence[str] = (),
        name: str = "",
        says: str = "",
        enforces: bool = False,
        types: Mapping[str, int | list[int]] | None = None,
        **attrs: int,
    ) -> str:
        """Adds a node and returns its name. An error of the node repeats what it `says`."""
        name = f"{name or op}.{len(self.proto.node_def)}"
        inputs += tuple(f"^{earlier}" for earlier in after)
        node = self.proto.node_def.add(name=name, op=op, input=inputs, device=self._device)
        for key, dtype in (types or {}).items():
            if isinstance(dtype, list):
                node.attr[key].list.type.extend(dtype)
            else:
                node.attr[key].type = dtype
        for key, value in attrs.items():
            node.attr[key].i = value
        if mark := marks.CHECK if enforces else self._mark:
            node.attr[mark].b = True
        if says:
            node.experimental_debug_info.original_node_names.append(says)
        return name

    def branch(
        self, condition: str, then: Function, otherwise: Function, inputs: Sequence[str]
    ) -> str:
        """Adds a node that calls one of two functions, and returns its name."""
        name = self.node("If", condition, *inputs, types={"Tcond": BOOL}, enforces=True)
        attrs = self.proto.node_def[-1].attr
        for key in ("Tin", "Tout"):
            attrs[key].CopyFrom(then.attributes[key])
        for key, function in [("then_branch", then), ("else_branch", otherwise)]:
            attrs[key].CopyFrom(function.attributes["f"])
            self._callees.append(function.body)
        return name

    def apply(self, op: str, *inputs: str, of: int | None = INT64, **options: Any) -> str:
        """Adds a node whose attribute T is `of`, and returns its first output."""
        types = {**({} if of is None else {"T": of}), **options.pop("types", {})}
        key = (op, inputs, repr((types, options)))
        if key not in self._outputs:
            self._outputs[key] = output(self.node(op, *inputs, types=types, **options), op)
        return self._outputs[key]

    def constant(
        self, value: int | str | tuple[int, ...], dtype: int = INT64, shape: tuple[int, ...] = ()
    ) -> str:
        """A text, a scalar, a vector or, given `shape`, any tensor."""
        key = (value, dtype, shape)
        if key not in self._outputs:
            self._outputs[key] = output(self.node("Const"), "Const")
            _fill(self.proto.node_def[-1].attr, value, dtype, shape)
        return self._outputs[key]

    def returns(self, tensor: str, dtype: int) -> None:
        name = f"result{len(self.proto.ret)}"
        self.proto.signature.output_arg.add(name=name, type=dtype)
        self.proto.ret[name] = tensor

    def must_run(self, node: str) -> None:
        name = f"effect{len(self.proto.control_ret)}"
        self.proto.signature.is_stateful = True
        self.proto.signature.control_output.append(name)
        self.proto.control_ret[name] = node

    def register(self, purpose: str) -> Function:
        """Names the function after its contents, so that equal ones are shared."""
        digest = hashlib.sha256(self.proto.SerializeToString(deterministic=True)).hexdigest()
        signature = self.proto.signature
        signature.name = f"tfshapecheck_{purpose}_{digest[:20]}"
        attrs = {key: private.AttrValue() for key in ("Tin", "Tout", "f")}
        attrs["Tin"].list.type.extend(arg.type for arg in signature.input_arg)
        attrs["Tout"].list.type.extend(arg.type for arg in signature.output_arg)
        attrs["f"].func.name = signature.name
        attrs[private.SKIP_SHAPE_INFERENCE] = private.AttrValue(b=True)
        if self._mark:
            attrs[marks.CHECK if signature.is_stateful else self._mark] = private.AttrValue(b=True)
        op_type = "StatefulPartitionedCall" if signature.is_stateful else "PartitionedCall"
        return Function(Importable(self.proto, self._callees), op_type, attrs)


def _fill(attrs: Any, value: int | str | tuple[int, ...], dtype: int, shape: Sequence[int]) -> None:
    """Sets the attributes of a Const."""
    tensor = attrs["value"].tensor
    tensor.dtype = attrs["dtype"].type = STRING if isinstance(value, str) else dtype
    tensor.tensor_shape.SetInParent()
    for size in shape or ((len(value),) if isinstance(value, tuple) else ()):
        tensor.tensor_shape.dim.add(size=size)
    if isinstance(value, str):
        tensor.string_val.append(value.encode(errors="backslashreplace"))
    else:
        fields = {INT32: tensor.int_val, INT64: tensor.int64_val, BOOL: tensor.bool_val}
        fields[dtype].extend(value if isinstance(value, tuple) else [value])


def text(graph: tf.Graph, words: str) -> Any:
    """Adds a constant that waits for nothing, so that any call in `graph` may take it."""
    attrs = private.NodeDef().attr
    _fill(attrs, words, STRING, ())
    with graph.control_dependencies(None), graph.device(None):
        return private.create_op(
            graph, "Const", [], "whereabouts", {**attrs, **marks.AS_PART}
        ).outputs[0]


def on_host(graph: tf.Graph, tensors: Sequence[Any]) -> Sequence[Any]:
    """Sizes for a call, which takes each input on the device of the node that gives it."""
    types = private.AttrValue()
    types.list.type.extend(tensor.dtype.as_datatype_enum for tensor in tensors)
    attrs = {"T": types, **marks.AS_PART}
    copies: Sequence[Any] = private.create_op(graph, "IdentityN", tensors, "sizes", attrs).outputs
    return copies


def call(graph: tf.Graph, function: Function, inputs: Sequence[Any], name: str) -> tf.Operation:
    """Adds a call of `function` to `graph`."""
    function.body.add_to(graph)
    return private.create_op(graph, function.op_type, inputs, name, function.attributes)


def inline(graph: tf.Graph, function: Function, inputs: Sequence[Any], name: str) -> tf.Operation:
    """Adds the nodes of `function` to `graph`, and returns the last."""
    definition = function.body.definition
    for callee in function.body.callees:
        callee.add_to(graph)
    given = dict(zip((arg.name for arg in definition.signature.input_arg), inputs, strict=True))
    ops: dict[str, tf.Operation] = {}
    for node in definition.node_def:
        data = [
            given[ref] if ref in given else ops[node_of(ref)].outputs[int(ref.rpartition(":")[2])]
            for ref in node.input
            if not ref.startswith("^")
        ]
        with graph.control_dependencies([ops[ref[1:]] for ref in node.input if ref[0] == "^"]):
            ops[node.name] = private.create_op(
                graph, node.op, data, f"{name}/{node.name}", dict(node.attr)
            )
    return ops[definition.node_def[-1].name]


def output(node: str, op: str, index: int = 0) -> str:
    return f"{node}:{private.output_name(op, index)}"


def node_of(tensor: str) -> str:
    return tensor.partition(":")[0]
