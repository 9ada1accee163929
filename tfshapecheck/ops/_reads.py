"""Reads shapes in a way that Grappler cannot fold.

Grappler takes for granted what an op's shape function demands. If `b` is [3, 3] and `cross(a, b)`
follows, it replaces `Shape(a)` by [3, 3], and the check passes whatever `a` is. A view with a new
axis has sizes that Grappler does not link to the original's, and copies nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import config
from tfshapecheck.runtime.sources import Contents, ShapeOf, Source


def unfoldable(sources: Sequence[Source]) -> list[Source]:
    return [_unfoldable(source) for source in sources]


def _unfoldable(source: Source) -> Source:
    # The native op is given the tensor itself.
    if isinstance(source, ShapeOf) and config.ACTIVE.get().engine == "stock":
        shape = tf.raw_ops.Shape(input=_slice(source.tensor, new_axis_mask=1), out_type=tf.int64)
        return ShapeOf(source.tensor, read=_slice(shape, end_mask=1))
    if isinstance(source, Contents) and not source.tensor.shape.is_fully_defined():
        return Contents(tf.reshape(_slice(source.tensor, new_axis_mask=1), [-1]))
    return source


def _slice(tensor: Any, **masks: int) -> Any:
    """`tensor[None]` or `tensor[1:]`, as the mask says."""
    one = tf.constant([1])
    return tf.raw_ops.StridedSlice(input=tensor, begin=one, end=one, strides=one, **masks)
