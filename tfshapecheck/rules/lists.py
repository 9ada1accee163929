"""The ops behind `tf.TensorArray`, which carry a recurrent loop's inputs and outputs."""

from __future__ import annotations

from typing import Any

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.terms import Shape, Size
from tfshapecheck.rules.calls import Call, Items, Outline, Value, ranked


def from_tensor(need: Constraints, tensor: Shape) -> Items:
    shape = ranked(tensor)
    return Items(shape[0] if shape else None, shape[1:])


def reserve(need: Constraints, shape: Value, length: Size) -> Items:
    # If the shape of an item is given in full, an item that was never written reads as zeros.
    is_complete = shape.numbers is None or -1 not in shape.numbers
    return Items(length, shape.numbers if is_complete else None, not is_complete)


def set_item(
    need: Constraints, list: Value, item: Value, resizes: bool = False, *, call: Call
) -> Any:
    old = _items(list)
    return common_items(call.algebra, old, Items(None if resizes else old.length, item.shape))


def get_item(need: Constraints, list: Value) -> Any:
    if (outline := _items(list).outline) is None:
        raise Unsupported
    return outline


def gather(need: Constraints, list: Value, indices: Shape) -> Any:
    return ranked(indices) + get_item(need, list)


def stack(need: Constraints, list: Value) -> Any:
    return _items(list).length, *get_item(need, list)


def _items(list: Value) -> Items:
    if list.items is None:
        raise Unsupported
    return list.items


def common_items(algebra: Algebra, a: Items | None, b: Items | None) -> Items | None:
    """What is true of both."""
    if a is None or b is None:
        return None
    length = a.length if algebra.canonical(a.length) == algebra.canonical(b.length) else None
    if a.is_unwritten or b.is_unwritten:
        return (b if a.is_unwritten else a)._replace(length=length)
    return Items(length, common(algebra, a.outline, b.outline))


def common(algebra: Algebra, a: Outline, b: Outline) -> Outline:
    """The sizes of `a` that `b` has too."""
    if a is None or b is None or len(a) != len(b):
        return None
    pairs = zip(a, b, strict=True)
    return tuple(x if algebra.canonical(x) == algebra.canonical(y) else None for x, y in pairs)
