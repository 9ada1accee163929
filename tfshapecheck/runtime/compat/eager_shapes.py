"""The quickest ways to an eager tensor's shape, all of them private."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

_TENSOR = tf.__internal__.EagerTensor

# Unbound, since looking a method up on a tensor takes a third as long as the call.
read = _TENSOR._shape_tuple

# `.shape` keeps its answer, which is quicker to read again. {1} stands for `read`.
SOURCE = "{1}({0}) if (kept := {0}._tensor_shape) is None else kept._dims"


def of_each(items: Iterable[Any], other: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The shape of each item, from `other` if it is no eager tensor."""
    shapes = []
    for item in items:
        if type(item) is _TENSOR:
            shapes.append(read(item) if (kept := item._tensor_shape) is None else kept._dims)
        else:
            shapes.append(other(item))
    return tuple(shapes)
