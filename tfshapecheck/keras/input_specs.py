"""Keras's `InputSpec`, as specs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfshapecheck.keras.needs import Need, rank_of, spec_of, specs_with_sizes
from tfshapecheck.runtime.reading import nests


def needs(input_spec: Any, name: str, inputs: Any) -> Iterator[Need]:
    if not input_spec:
        return
    specs = tf.nest.flatten(input_spec)
    if isinstance(inputs, dict) and all(spec and spec.name in inputs for spec in specs):
        leaves = [(nests.Child(spec.name, False).path(name), inputs[spec.name]) for spec in specs]
    elif tf.nest.is_nested(inputs):
        leaves = [(f"{name}[{index}]", x) for index, x in enumerate(tf.nest.flatten(inputs))]
    else:
        leaves = [(name, inputs)]
    # Keras itself refuses another number of inputs, and another dtype.
    for (path, value), spec in zip(leaves, specs, strict=False):
        if spec is not None:
            ranks = spec.ndim, spec.min_ndim or 0, spec.max_ndim
            sizes = *enumerate(spec.shape or ()), *(spec.axes or {}).items()
            for text in _texts(rank_of(value), sizes, *ranks, spec.allow_last_axis_squeeze):
                yield Need(path, value, text)


@functools.lru_cache(maxsize=1024)
def _texts(
    rank: int | None,
    sizes_by_axis: tuple[tuple[int, int | None], ...],
    ndim: int | None,
    min_ndim: int,
    max_ndim: int | None,
    may_squeeze: bool,
) -> list[str]:
    sizes = {int(axis): size for axis, size in sizes_by_axis if size is not None}
    if may_squeeze:  # a last axis of 1 may be there or not
        shown = (ndim or 0) - 1 if rank is None else rank
        return specs_with_sizes({axis: n for axis, n in sizes.items() if axis < shown}, rank)
    if ndim is not None:
        return specs_with_sizes(sizes, ndim)
    if rank is not None and max_ndim is not None and rank > max_ndim:
        return specs_with_sizes(sizes, max_ndim)
    if rank is not None and rank >= min_ndim:
        return specs_with_sizes(sizes, rank)
    return [spec_of([*[None] * min_ndim, "..."]), *specs_with_sizes(sizes, None)]
