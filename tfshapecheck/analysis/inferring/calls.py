"""What is kept of a call: the outlines of its values, and its ops. No eager tensor is held."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.rules.calls import Static
from tfshapecheck.runtime.compat import keras_objects, origins
from tfshapecheck.runtime.reading import nests
from tfshapecheck.spec.contract import RESULT

_MOST_ITEMS, _DEEPEST = 128, 4
_NO_STATE = type, types.ModuleType, types.FunctionType, tf.Tensor, tf.Variable, tf.DType


@dataclasses.dataclass(frozen=True)
class Leaf:
    shape: tuple[int | None, ...]
    kind: str  # "tensor", "weight", "array" or "number"
    is_whole: bool = False
    key: Hashable = dataclasses.field(default=None, compare=False)


@dataclasses.dataclass(frozen=True)
class Nest:
    kind: type  # tuple, list or dict
    parts: tuple[tuple[Any, Outline], ...]


@dataclasses.dataclass(frozen=True)
class Other:
    """A value that gets no spec. A flag or a word is kept, as it may choose what the code does."""

    choice: bool | str | None = None


Outline: TypeAlias = Leaf | Nest | Other | None


class Operand(NamedTuple):
    key: Hashable
    static: Static
    numbers: tuple[Any, ...] | None = None


class Step(NamedTuple):
    node: Node
    inputs: Sequence[Operand]
    outputs: Sequence[Hashable]
    stack: Callable[[], Iterable[Location]]  # the user's lines, innermost first
    callee: Function | None = None  # a traced function that ran eagerly


@dataclasses.dataclass(eq=False)
class Call:
    values: dict[str, Outline]  # by parameter
    references: dict[str, int | Leaf]  # the ints and weights that it can reach, as in `self.units`
    graph: tf.Graph | None = None
    span: slice | None = None  # its ops, among those of the graph
    steps: Sequence[Step] | None = None  # or its eager ops

    @property
    def signature(self) -> Hashable:
        return *self.values.values(), *self.references.items(), self.has_aliases

    @property
    def has_aliases(self) -> bool:
        """Whether it was given one tensor twice, so that an op cannot show which was meant."""
        keys = [one.key for name, one in self.leaves() if one.key and name != RESULT]
        return len(set(keys)) < len(keys)

    def leaves(self) -> Iterator[tuple[str, Leaf]]:
        return ((name, one) for name, value in self.values.items() for one in leaves(value))


def outline(value: Any, depth: int = 0) -> Outline:
    kind = type(value)  # `isinstance` would run the code of a lazy proxy
    if value is None:
        return None
    if issubclass(kind, bool | str):
        return Other(value if kind is bool or len(value) <= 32 else None)
    if issubclass(kind, int | float | np.number):
        return Leaf((), "number")
    if kind is np.ndarray:
        return Leaf(value.shape, "array", value.dtype.kind in "biu", (np.ndarray, id(value)))
    is_weight = issubclass(kind, tf.Variable) or origins.handle_of(value) is not None
    if is_weight or issubclass(kind, tf.Tensor) or keras_objects.is_placeholder(value):
        shape, dtype = tf.TensorShape(value.shape), tf.as_dtype(value.dtype)
        held = origins.handle_of(value) if is_weight else value
        key = origins.key_of(held) if isinstance(held, tf.Tensor) else None
        if shape.rank is None or dtype in (tf.resource, tf.variant):
            return Other()
        is_whole = dtype.is_integer or dtype.is_bool
        return Leaf(tuple(shape.as_list()), "weight" if is_weight else "tensor", is_whole, key)
    is_short = issubclass(kind, list | tuple | dict) and len(value) <= _MOST_ITEMS
    if depth == _DEEPEST or not (is_short or dataclasses.is_dataclass(kind)):
        return Other()
    parts = nests.children(value) or ()
    base = next((one for one in (tuple, list) if issubclass(kind, one)), dict)
    return Nest(base, tuple((one.key, outline(one.get(value), depth + 1)) for one in parts))


def leaves(value: Outline) -> Iterator[Leaf]:
    if isinstance(value, Leaf):
        yield value
    for _, part in value.parts if isinstance(value, Nest) else ():
        yield from leaves(part)


def references(values: Mapping[str, Any], depth: int = 0) -> dict[str, int | Leaf]:
    """Reads only what objects store, so that no property of the program's runs."""
    found: dict[str, Any] = {}
    for path, value in values.items():
        kind = type(value)
        if kind is int and value > 0:
            found[path] = value
        elif origins.handle_of(value) is not None:
            found[path] = depth and outline(value)  # an argument is no reference
        elif depth < 2 and kind.__dictoffset__ and not issubclass(kind, _NO_STATE):
            stored = list(object.__getattribute__(value, "__dict__").items())[:_MOST_ITEMS]
            is_own = not depth  # the program may name its own private attributes
            named = {f"{path}.{k}": one for k, one in stored if _is_name(k, is_own)}
            found |= references(named, depth + 1)
            kernel = dict(stored).get("_kernel")  # Keras 3 shows it through a property
            if kernel is not None and keras_objects.is_a(value, "Layer"):
                found[f"{path}.kernel"] = outline(kernel)
    return {path: one for path, one in found.items() if one and isinstance(one, int | Leaf)}


def _is_name(key: Any, may_be_private: bool) -> bool:
    is_name = type(key) is str and key.isidentifier() and "__" not in key
    return is_name and (may_be_private or key[0] != "_")
