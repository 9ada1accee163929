"""How a shortcut reads shapes and sizes: the observer's answers, by the quickest way for a type.

Each function that a shortcut calls raises unless its answer is plain integers.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import RAGGED, Constraints
from tfshapecheck.runtime.compat import eager_shapes, private
from tfshapecheck.runtime.eager.source import GuardSource
from tfshapecheck.runtime.reading.observe import (
    REGISTRY,
    SCALAR_TYPES,
    Observer,
    Unfit,
    is_registered,
)

_INT, _LISTS = frozenset({int}), frozenset({list, tuple})
_SEQUENCES = _LISTS | {tf.TensorShape}  # which an op takes for a vector
_ARRAYS = (private.EagerTensor, np.ndarray)


def shape_source(value: Any, source: str, guards: GuardSource) -> str:
    """The quickest Python for the shape of values of this type."""
    if type(value) is private.EagerTensor:
        return eager_shapes.SOURCE.format(source, guards.constant(eager_shapes.read))
    if type(value) is np.ndarray:
        return f"{source}.shape"
    if type(value) in SCALAR_TYPES:
        return "()"
    if type(value) in _SEQUENCES:
        return guards.call(_list_sizes, source)
    if isinstance(value, list | tuple) or is_registered(value) or not hasattr(value, "shape"):
        return guards.call(_observed, source)
    guards.expect(f"len({guards.constant(REGISTRY)}) == {len(REGISTRY)}")  # it may gain this type
    return guards.call(_stated_sizes, source)


def any_shape(value: Any) -> Any:
    """For an op's list of tensors, whose items may be of any type."""
    if type(value) in _SEQUENCES:
        return _list_sizes(value)
    return () if type(value) in SCALAR_TYPES else _stated_sizes(value)


def integers_source(value: Any, source: str, guards: GuardSource) -> str:
    """The quickest Python for `integers` of values of this type, nested as deeply as this one."""
    found, index = integers(value), guards.constant(operator.index)
    if type(value) is private.EagerTensor:
        source = guards.call(private.array_of, source)
    if isinstance(value, _ARRAYS):
        source += ".tolist()"
    if not isinstance(found, tuple):
        return source if type(value) is int else f"{index}({source})"
    if _INT.issuperset(map(type, found)):
        if isinstance(value, _ARRAYS):  # only a flat list of integers adds up to an integer
            guards.expect(f"type(sum({(source := guards.assign(source))})) is int")
            return f"tuple({source})"
        return f"tuple(map({index}, {source}))"
    if all(type(row) is tuple and _INT.issuperset(map(type, row)) for row in found):
        return f"tuple([tuple(map({index}, row)) for row in {source}])"
    return guards.call(integers, source)


def integers(value: Any) -> Any:
    """An integer, or a nest of them as tuples. A None in it stays."""
    if isinstance(value, _ARRAYS):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple | range | tf.TensorShape):
        return tuple([n if n is None or type(n) is int else integers(n) for n in value])
    return operator.index(value)


def _observed(value: Any) -> Any:
    observer = Observer(Constraints())
    shape, ragged = observer.observe(value)
    if ragged or observer.sources or RAGGED in shape:  # type: ignore[operator]
        raise Unfit
    return shape


def has_no_shape(value: Any) -> bool:
    if type(value) in _LISTS and len(set(map(_quick_sizes, value)) - {None}) > 1:
        return True
    try:
        Observer(Constraints()).observe(value)
    except Unfit:
        return True
    return False


def _quick_sizes(value: Any) -> Any:
    return _stated_sizes(value) if type(value) in _ARRAYS else None


def _list_sizes(items: Sequence[Any]) -> tuple[Any, ...]:
    if SCALAR_TYPES.issuperset(map(type, items)):
        return (len(items),)
    if not _LISTS.issuperset(map(type, items)):
        return tuple(_observed(items))
    (inner,) = set(map(_list_sizes, items))
    return (len(items), *inner)


def _stated_sizes(value: Any) -> Any:
    sizes = value.shape
    if type(sizes) is tf.TensorShape:
        sizes = private.sizes_of(sizes)
    if type(sizes) is tuple and _INT.issuperset(map(type, sizes)):
        return sizes
    return _observed(value)


def known_size(value: Any) -> int:
    number = value.numpy() if type(value) is private.EagerTensor else value
    if isinstance(number, np.integer):
        return int(number)
    return int(Observer(Constraints()).size(value))  # type: ignore[arg-type]


def known_sizes(value: Any) -> tuple[int, ...]:
    if type(value) in _LISTS and _INT.issuperset(map(type, value)):
        return tuple(value)
    return tuple(map(int, Observer(Constraints()).sizes(value)))  # type: ignore[arg-type]
