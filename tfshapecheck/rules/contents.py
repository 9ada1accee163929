"""Follows the numbers in small tensors: `tf.shape`, and what is computed from it.

Each function takes a call, the index of an output and its shape, and gives that output's numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.rules.calls import Call, Element, ranked
from tfshapecheck.rules.raw import Contents

_CONDITIONS = ("eq", "le", "not", "all", "any")


def is_condition(number: Any) -> bool:
    return type(number) is bool or (isinstance(number, terms.Term) and number.op in _CONDITIONS)


def _array(call: Call, index: int) -> Any:
    return np.array(call.sizes(index), object).reshape(ranked(call.shape(index)))


def _require(call: Call, element: Element, *indices: int) -> None:
    """Floats round, and arithmetic on flags is not that of integers."""
    is_flag = element is Element.FLAG
    numbers = [number for index in indices for number in call.sizes(index)]
    if call.outputs[0].element is Element.FLOAT or any(is_condition(n) != is_flag for n in numbers):
        raise Unsupported


def each(function: Callable[..., Any], of: Element = Element.INTEGER) -> Contents:
    def contents(call: Call, *_: Any) -> Any:
        indices = range(len(call.inputs))
        _require(call, of, *indices)
        return [function(*one) for one in np.broadcast(*(_array(call, i) for i in indices))]

    return contents


def whole(function: Callable[[Any], Any], of: Element = Element.INTEGER) -> Contents:
    """For a reduction to one number. The reshape to a larger result fails, as it should."""

    def contents(call: Call, *_: Any) -> Any:
        _require(call, of, 0)
        return function(call.sizes(0)) if call.sizes(0) or function is vectors.product else None

    return contents


def of_shape(function: Callable[[Any], Any]) -> Contents:
    return lambda call, output, _: function(ranked(call.shape(output)))


def moved(function: Callable[[Callable[[int], Any], Call], Any]) -> Contents:
    """For an op that rearranges numbers. `function` gets a reader of inputs as arrays."""

    def contents(call: Call, output: int, _: Any) -> Any:
        found = function(lambda index: _array(call, index), call)
        return found[output] if type(found) is list else found

    return contents


def unchanged(call: Call, *_: Any) -> Any:
    return call.sizes(0)


def constant(call: Call, *_: Any) -> Any:
    numbers = call.attr("value")
    if call.outputs[0].element is not Element.FLOAT:
        return numbers
    return [int(number) for number in numbers if number.is_integer()]  # perhaps a range's bound


def cast(call: Call, *_: Any) -> Any:
    element = call.outputs[0].element
    numbers: Any = call.sizes(0)
    if element is Element.FLAG:
        return [n if is_condition(n) else vectors.is_set(n) for n in numbers]
    # A float rounds a very large size, so `tf.range(t, dtype=tf.float32)` proves nothing.
    is_kept = element is Element.INTEGER or call.algebra.floor
    return [vectors.flag(n) if is_condition(n) else n for n in numbers] if is_kept else None


def select(call: Call, *_: Any) -> Any:
    _require(call, Element.INTEGER, 1, 2)
    if len(ranked(call.shape(1))) > 1:  # a v1 condition lines up with the rows
        raise Unsupported
    return [terms.select(*one) for one in np.broadcast(*(_array(call, i) for i in range(3)))]


def fill(call: Call, _: int, shape: tuple[int, ...]) -> Any:
    return np.broadcast_to(_array(call, 1), shape)


def steps(call: Call, _: int, shape: tuple[int, ...]) -> Any:
    return [terms.add(call.size(0), terms.mul(call.size(2), i)) for i in range(shape[0])]


def block(call: Call, _: int, shape: tuple[int, ...]) -> Any:
    starts = zip(call.integers(1), shape, strict=True)
    return _array(call, 0)[tuple(slice(start, start + size) for start, size in starts)]


def gathered(call: Call, *_: Any) -> Any:
    if call.attr("batch_dims") or min(call.integers(1), default=0) < 0:
        raise Unsupported
    return np.take(_array(call, 0), call.integers(1), call.integer(2))


def strided(call: Call, *_: Any) -> Any:
    def entry(position: int, begin: int, end: int, stride: int) -> Any:
        def has(mask: str) -> bool:
            return bool(call.attr(f"{mask}_mask") >> position & 1)

        if has("ellipsis") or has("new_axis"):
            return ... if has("ellipsis") else None
        if has("shrink_axis"):
            return begin
        return slice(None if has("begin") else begin, None if has("end") else end, stride)

    entries = zip(call.integers(1), call.integers(2), call.integers(3), strict=True)
    return _array(call, 0)[tuple(entry(at, *numbers) for at, numbers in enumerate(entries))]


def stitched(call: Call, _: int, shape: tuple[int, ...]) -> Any:
    count = len(call.inputs) // 2
    pairs = [zip(call.integers(at), call.sizes(at + count), strict=True) for at in range(count)]
    numbers = {place: number for some in pairs for place, number in some}
    return [numbers[place] for place in range(shape[0])] if len(numbers) == shape[0] else None


def offsets(call: Call, output: int, shape: tuple[int, ...]) -> Any:
    """Where an operand of a concat starts."""
    starts: list[terms.Size] = [0] * shape[0]
    axis = call.integer(0)
    starts[axis] = vectors.total(tuple(call.sizes(1 + at)[axis] for at in range(output)))
    return starts
