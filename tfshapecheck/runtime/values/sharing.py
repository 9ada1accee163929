"""Graph code that is traced once in a process, however many checks use it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import value_nodes


def can_share() -> bool:
    """Making a function starts the runtime, which a v1 program may have yet to configure."""
    return bool(tf.compat.v1.get_default_graph().building_function or value_nodes.has_started())


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)` as one node. An argument is a tensor, or else a plain constant."""
    if not can_share():
        return function(*arguments)
    specs = [
        tf.TensorSpec(None, one.dtype) if isinstance(one, tf.Tensor) else one for one in arguments
    ]
    if not value_nodes.is_registered(_traced(function, *specs)):  # the runtime has been reset
        _traced.cache_clear()
    return _traced(function, *specs)(*arguments)


@functools.lru_cache(maxsize=256)
def _traced(function: Callable[..., Any], *specs: Any) -> Any:
    # In a graph of its own, so that it neither keeps the caller's alive nor takes its devices.
    with tf.Graph().as_default():
        return tf.function(function, autograph=False).get_concrete_function(*specs)
