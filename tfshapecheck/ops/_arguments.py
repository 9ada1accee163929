"""Turns an op's arguments into what its rule takes, as the rule's annotations direct."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Shape, Size
from tfshapecheck.rules.ragged import RaggedShape
from tfshapecheck.runtime.eager.ops import Role
from tfshapecheck.runtime.reading.observe import Observer, Unfit, described

_WITH_OWN_RULES = (tf.SparseTensor, tf.linalg.LinearOperator, tf.experimental.ExtensionType)


class NoRule(Exception):
    """TensorFlow hands such a value to another implementation, with demands of its own."""


def _ragged_shape(observer: Observer, value: tf.RaggedTensor) -> RaggedShape:
    sizes, lengths = observer.observe(value)
    flat = observer.observe(value.flat_values).shape
    if not (isinstance(sizes, tuple) and isinstance(flat, tuple)):
        raise NoRule
    shape = RaggedShape(sizes)
    shape.lengths, shape.flat = lengths, flat
    return shape


def _shape(observer: Observer, value: Any, name: str) -> Shape:
    if isinstance(value, tf.RaggedTensor):
        return _ragged_shape(observer, value)
    has_no_shape = isinstance(value, tf.IndexedSlices) and value.dense_shape is None
    if has_no_shape or isinstance(value, _WITH_OWN_RULES):
        raise NoRule
    if isinstance(value, tf.TensorShape) and value.rank is not None:
        return (value.rank,)
    return observer.observe(value, name).shape


def _shapes(observer: Observer, value: Any, name: str) -> tuple[Shape, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(_shape(observer, item, f"{name}[{index}]") for index, item in enumerate(items))


def _shards(observer: Observer, value: Any, name: str) -> tuple[Shape, ...]:
    return _shapes(observer, value if isinstance(value, list) else [value], name)


def _size(observer: Observer, value: Any, name: str) -> Size:
    return observer.size(value)


def _sizes(observer: Observer, value: Any, name: str) -> Shape:
    if isinstance(value, _WITH_OWN_RULES):
        raise NoRule
    return observer.sizes(value)


def _one_or_more(observer: Observer, value: Any, name: str) -> Shape:
    return (observer.size(value),) if _is_scalar(value) else _sizes(observer, value, name)


def _noise(observer: Observer, value: Any, name: str) -> Shape:
    if _is_scalar(value):
        return (observer.size(value),)
    sizes = observer.sizes(value, holes=True)
    return (
        tuple(1 if size is None else size for size in sizes) if isinstance(sizes, tuple) else sizes
    )


def _parts(observer: Observer, value: Any, name: str) -> int | Shape:
    return _integer(observer, value, name) if _is_plain_scalar(value) else observer.sizes(value)


def _paddings(observer: Observer, value: Any, name: str) -> tuple[Shape, Shape]:
    if tf.is_tensor(value) and (known := tf.get_static_value(value)) is not None:
        value = known
    shape = _shape(observer, value, name)
    holds = terms.same(terms.part(shape, 1, terms.rank(shape)), (2,))
    if holds is False:
        raise Unfit(f"has shape {shape}, but must be a pair of sizes for each axis")
    observer.need.require(
        holds,
        name,
        " has shape ",
        shape,
        ", but must be a pair of sizes for each axis",
        argument=name,
    )
    if not tf.is_tensor(value):
        rows = [observer.sizes(row) for row in value]
        return tuple(terms.dim(row, 0) for row in rows), tuple(terms.dim(row, 1) for row in rows)
    flat = observer.sizes(tf.reshape(value, [-1]))
    before = vectors.each("mul", vectors.iota(terms.dim(shape, 0)), 2)
    return vectors.gather(flat, before), vectors.gather(flat, vectors.each("add", before, 1))


def _contraction(observer: Observer, value: Any, name: str) -> int | tuple[Shape, Shape]:
    if _is_plain_scalar(value):
        return _integer(observer, value, name)
    if tf.is_tensor(value) and (known := tf.get_static_value(value)) is not None:
        value = known
    is_pair = (
        value.shape.rank != 0 and value.shape[:1].is_compatible_with([2])
        if tf.is_tensor(value)
        else isinstance(value, Sequence | np.ndarray) and not _is_scalar(value) and len(value) == 2
    )
    if not is_pair:
        raise Unfit(f"is {described(value)}, but must be a number, or the axes of a and those of b")
    return _one_or_more(observer, value[0], name), _one_or_more(observer, value[1], name)


def _is_scalar(value: Any) -> bool:
    return (
        isinstance(value, int | terms.Term)
        or getattr(value, "ndim", None) == 0
        or (tf.is_tensor(value) and value.shape.rank == 0)
    )


def _is_plain_scalar(value: Any) -> bool:
    return isinstance(value, int | np.integer | tf.compat.v1.Dimension)


def _integer(observer: Observer, value: Any, name: str) -> int:
    try:
        return operator.index(tf.get_static_value(value))
    except TypeError:
        raise Unfit(f"is {described(value)}, but must be an integer that is known now") from None


def _integers(observer: Observer, value: Any, name: str) -> Any:
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return tuple(_integer(observer, item, name) for item in value)
    return _integer(observer, value, name)


def _truth(observer: Observer, value: Any, name: str) -> bool:
    if tf.is_symbolic_tensor(value) or np.ndim(value):
        raise Unfit(f"is {described(value)}, but must be True or False")
    return bool(value)


def _text(observer: Observer, value: Any, name: str) -> str:
    if not isinstance(value, str | bytes):
        raise Unfit(f"is {described(value)}, but must be a string")
    return value if isinstance(value, str) else value.decode(errors="replace")


def _padding(observer: Observer, value: Any, name: str) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_integers(observer, pair, name) for pair in value)
    return _text(observer, value, name)


class Kind(NamedTuple):
    read: Callable[[Observer, Any, str], Any]
    role: Role = Role.FIXED


KINDS = {
    "Shape": Kind(_shape, Role.TENSOR),
    "Shapes": Kind(_shapes, Role.ALIKE_TENSORS),
    "Operands": Kind(_shapes, Role.TENSORS),
    "Shards": Kind(_shards, Role.SHARDS),
    "Size": Kind(_size, Role.SIZES),
    "Sizes": Kind(_sizes, Role.SIZES),
    "Dims": Kind(_one_or_more, Role.SIZES),
    "Noise": Kind(_noise, Role.SIZES),
    "Paddings": Kind(_paddings, Role.SIZES),
    "Parts": Kind(_parts, Role.COUNT_OR_SIZES),
    "Axis": Kind(_size),
    "AxisList": Kind(_sizes),
    "Axes": Kind(_one_or_more),
    "Contraction": Kind(_contraction),
    "Steps": Kind(_integers),
    "tuple[int, ...]": Kind(_integers),
    "Padding": Kind(_padding),
    "int": Kind(_integer),
    "bool": Kind(_truth),
    "str": Kind(_text),
}


class Parameter(NamedTuple):
    name: str
    kind: Kind
    optional: bool

    @property
    def role(self) -> Role:
        return self.kind.role

    def read(self, observer: Observer, value: Any) -> Any:
        if value is None and self.optional:
            return None
        try:
            return self.kind.read(observer, value, self.name)
        except Unfit as problem:
            raise Unfit(f"{self.name} {problem}") from None


def parameters(rule: Callable[..., Any], signature: inspect.Signature) -> list[Parameter]:
    """Those of `rule` that this version of the op has."""
    found = []
    for name, parameter in inspect.signature(rule).parameters.items():
        if name in signature.parameters:
            kind = parameter.annotation.removesuffix(" | None")
            found.append(
                Parameter(name, KINDS[kind], kind != parameter.annotation or kind == "Steps")
            )
    return found
