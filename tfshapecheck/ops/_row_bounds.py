"""The bounds on indices into a ragged tensor, where each row has its own length.

TensorFlow indexes the flat values, so an index past the end of a row reads from the next row.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfshapecheck.core.matching.constraints import RAGGED, Range


def are_needed(one: Range) -> bool:
    return RAGGED in one.high if isinstance(one.high, tuple) else one.high == RAGGED


def of(one: Range, arguments: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    """Bounds that broadcast to the flat values of the indices of `gather` or `gather_nd`."""
    params, indices = arguments["params"], arguments["indices"]
    if not isinstance(indices, tf.RaggedTensor):
        indices = tf.convert_to_tensor(indices, dtype_hint=tf.int64)
    if isinstance(one.high, tuple):
        return _for_paths(params, tf.cast(_flat(indices), tf.int64))
    batch = given["batch_dims"] + indices.shape.rank * (given["batch_dims"] < 0)
    axis = batch if given["axis"] is None else given["axis"] % params.shape.rank
    lengths = tf.cast(params.row_lengths(axis), tf.int64)
    if not batch:
        return tf.reduce_min(lengths)
    shortest = tf.reduce_min(lengths, list(range(batch, axis))) if axis > batch else lengths
    return _for_batches(_flat(shortest), indices, batch)


def _flat(value: Any) -> Any:
    return value.flat_values if isinstance(value, tf.RaggedTensor) else value


def _for_batches(bounds: Any, indices: Any, batch: int) -> Any:
    """Spreads the bound of each member of the batch over its indices."""
    inner = [1] * (indices.shape.rank - batch)
    if not isinstance(indices, tf.RaggedTensor):
        return tf.reshape(bounds, [*tf.unstack(tf.shape(indices)[:batch]), *inner])
    members = tf.zeros_like(indices, tf.int64).merge_dims(0, batch - 1)
    spread = members + tf.reshape(bounds, [-1, *inner])
    return tf.reshape(_flat(spread), tf.shape(indices.flat_values))


def _for_paths(params: tf.RaggedTensor, paths: Any) -> Any:
    """Follows each path down. After its first bad index, its bounds mean nothing."""
    row, *steps = tf.unstack(paths, axis=-1)
    zeros = tf.zeros_like(row)
    bounds = [zeros + params.nrows(tf.int64)]
    for step, splits in zip(steps, params.nested_row_splits, strict=False):
        row = tf.clip_by_value(row, 0, tf.shape(splits, tf.int64)[0] - 1)
        splits = tf.pad(tf.cast(splits, tf.int64), [[0, 1]])
        start = tf.gather(splits, row)
        bounds.append(tf.gather(splits, row + 1) - start)
        row = start + step
    inner = tf.shape(params.flat_values, tf.int64)
    bounds += [zeros + inner[axis] for axis in range(1, len(steps) - params.ragged_rank + 1)]
    return tf.stack(bounds, axis=-1)
