"""Views of functions that exist only as definitions, as an export stores them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.inference import records
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.rules.calls import Element, Static
from tfshapecheck.runtime.compat import private

ELEMENTS = {
    tf.as_dtype(name).as_datatype_enum: element
    for element in Element
    for name in element.value.split()
}
_LISTED = ("i", "s", "f", "b", "type", "shape", "func")


def plain(attrs: Any, name: str) -> Any:
    """An attribute as `Node.attr` gives it."""
    if name not in attrs:
        return None
    value = attrs[name]
    if (kind := value.WhichOneof("value")) not in ("list", None):
        return _plain(kind, getattr(value, kind))
    return tuple(_plain(kind, one) for kind in _LISTED for one in getattr(value.list, kind))


def _plain(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return value.decode(errors="replace")
        case "func":
            return value.name
        case "shape":
            return private.sizes_of(tf.TensorShape(value))
        case "tensor":
            return _numbers(value.SerializeToString(), value.__class__)
    return value


@functools.lru_cache(maxsize=1024)
def _numbers(data: bytes, proto: Any) -> tuple[Any, ...]:
    return tuple(tf.make_ndarray(proto.FromString(data)).ravel().tolist())


def python_name(name: str) -> str:
    while found := private.TRACED_NAME.fullmatch(name):
        name = found[1]
    return name


class WithAttributes(Node):
    attrs: Any
    _read: dict[str, Any]

    def attr(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = plain(self.attrs, name)
        return self._read[name]


class Recorded(Function):
    """A function whose checks can be read from its nodes."""

    @functools.cached_property
    def _stored(self) -> tuple[dict[str, Node], list[records.Record]]:
        nodes: Any = self.listed
        names, found = {node.name: node for node in nodes if node.type != "Placeholder"}, []
        for node in nodes:
            if records.ATTRIBUTE in node.attrs:
                texts = node.attrs[records.ATTRIBUTE].list.s
                name, carried = records.decoded(texts, node.name, self.name)
                if node.type == "Placeholder" or name == node.name:  # or else it is a copy
                    names[name] = node
                    found += carried
        return names, sorted(found, key=lambda record: record.number)

    @functools.cached_property
    def records(self) -> Sequence[records.Record]:  # type: ignore[override]
        return self._stored[1]

    def find(self, name: str) -> Node | None:
        return self._stored[0].get(name)


class _StoredNode(WithAttributes):
    def __init__(
        self,
        name: str,
        kind: str,
        attrs: Any,
        dtypes: Sequence[int],
        load: Callable[[str], Function],
    ) -> None:
        self.name, self.type, self.attrs, self._load = name, kind, attrs, load
        self.inputs, self.controls, self._read = (), (), {}
        shapes = itertools.chain(self.attr(private.OUTPUT_SHAPES) or (), itertools.repeat(None))
        self.outputs = tuple(map(Static, shapes, (ELEMENTS.get(t, Element.OTHER) for t in dtypes)))

    def callee(self, name: str) -> Function:
        return self._load(name)


class StoredFunction(Recorded):
    def __init__(
        self, definition: Any, ops: Mapping[str, Any], load: Callable[[str], Function]
    ) -> None:
        """`ops` defines those that may not be registered, and `load` finds a function."""
        nodes: dict[str, Node] = {}
        tensors: dict[str, Tensor] = {}
        for index, one in enumerate(definition.signature.input_arg):
            attrs = definition.arg_attr[index].attr if index in definition.arg_attr else {}
            nodes[one.name] = _StoredNode(one.name, "Placeholder", attrs, [one.type], load)
            tensors[one.name] = nodes[one.name], 0
        self.arguments = list(nodes.values())
        for one in definition.node_def:
            op = private.op_definition(one.op) or ops[one.op]
            # An export leaves out each attribute that has its default.
            attrs = {a.name: a.default_value for a in op.attr if a.HasField("default_value")}
            attrs |= dict(one.attr)
            outputs = {
                f"{one.name}:{out.name}:{index}": dtype
                for out in op.output_arg
                for index, dtype in enumerate(_dtypes(out, attrs))
            }
            node = nodes[one.name] = _StoredNode(one.name, one.op, attrs, [*outputs.values()], load)
            tensors |= {text: (node, index) for index, text in enumerate(outputs)}
        for one in definition.node_def:
            nodes[one.name].inputs = [tensors[text] for text in one.input if text[0] != "^"]
            nodes[one.name].controls = [nodes[text[1:]] for text in one.input if text[0] == "^"]
        self.name = python_name(definition.signature.name)
        self.is_compiled = bool(plain(definition.attr, private.MUST_COMPILE))
        self.listed = list(nodes.values())
        self.results = [
            tensors[definition.ret[one.name]] for one in definition.signature.output_arg
        ]
        self.effects = [nodes[name] for name in definition.control_ret.values()]


def _dtypes(output: Any, attrs: Any) -> Sequence[int]:
    if output.type_list_attr:
        return plain(attrs, output.type_list_attr)  # type: ignore[no-any-return]
    dtype = plain(attrs, output.type_attr) if output.type_attr else output.type
    return [dtype] * (min(plain(attrs, output.number_attr), 1 << 20) if output.number_attr else 1)
