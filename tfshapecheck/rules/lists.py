"""The ops behind `tf.TensorArray`, which carry a recurrent loop's inputs and outputs."""

from __future__ import annotations

from typing import Any

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.terms import Shape, Size, dim, le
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


def empty(need: Constraints, shape: Value) -> Items:
    return reserve(need, shape, 0)


def push(need: Constraints, list: Value, item: Value, *, call: Call) -> Any:
    return set_item(need, list, item, resizes=True, call=call)


def pop(need: Constraints, list: Value) -> Any:
    return [_items(list)._replace(length=None), _items(list).outline]


def resize(need: Constraints, list: Value, length: Size) -> Items:
    return _items(list)._replace(length=length)


def scatter(need: Constraints, tensor: Shape) -> Items:
    return Items(None, ranked(tensor)[1:])


def scatter_into(need: Constraints, list: Value, tensor: Shape, *, call: Call) -> Any:
    return common_items(call.algebra, _items(list), scatter(need, tensor))


def split(need: Constraints, tensor: Shape, lengths: Shape) -> Items:
    return Items(dim(lengths, 0), (None, *ranked(tensor)[1:]))


def concat(need: Constraints, list: Value, *, found: Size) -> Any:
    return [(found, *get_item(need, list)[1:]), (_items(list).length,)]


def length(call: Call, *_: Any) -> Any:
    return _items(call.inputs[0]).length


def optional(need: Constraints, *, call: Call) -> Items:
    """A gradient of a cond gets its tensors so: each branch has no value for the other's."""
    outline = call.inputs[0].shape if len(call.inputs) == 1 else None
    return Items(None, outline, is_unwritten=not call.inputs)


def optional_value(need: Constraints, optional: Value) -> Any:
    """That of an iterator is an input, and its sizes are fresh."""
    return optional.items and optional.items.outline


def get_item(need: Constraints, list: Value) -> Any:
    if (outline := _items(list).outline) is None:
        raise Unsupported
    return outline


def gather(need: Constraints, list: Value, indices: Shape) -> Any:
    return ranked(indices) + get_item(need, list)


def stack(need: Constraints, list: Value, shape: Value, *, call: Call) -> Any:
    items = list.items or Items(None)
    if items.outline is None and shape.shape and call.algebra.floor:  # as a gradient states it
        is_size = [call.algebra.canonical(le(0, size)) is True for size in call.sizes(1)]
        return items.length, *(
            n if ok else None for n, ok in zip(call.sizes(1), is_size, strict=True)
        )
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
