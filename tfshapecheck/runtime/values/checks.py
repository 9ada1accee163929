"""Checks numbers that are at hand, and leaves the others to a graph."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.errors import ShapeError, shape_error
from tfshapecheck.runtime.values import nodes, verdicts
from tfshapecheck.runtime.values.limits import Allowed, fitted, holder

_PLAIN_LIMITS = frozenset({int, float, type(None)})


def check(value: Any, allowed: Allowed, name: str, site: Callable[[], Site]) -> tf.Operation | None:
    """Raises if `value` is known and not allowed. Otherwise returns the op to wait for, if any."""
    if config.ACTIVE.get().level != "all":
        return None
    if isinstance(value, tf.RaggedTensor):
        value, name = value.flat_values, f"{name}.flat_values"
    elif isinstance(value, tf.SparseTensor | tf.IndexedSlices):
        value, name = value.values, f"{name}.values"
    allowed = allowed._replace(low=_limit(allowed.low), high=_limit(allowed.high))
    value = tf.convert_to_tensor(value) if tf.is_tensor(value) else value
    if private.THREAD.is_eager and passes(value, allowed):
        return None
    value = at_hand(value)
    dtype = tf.float64 if _is_python(value) else tf.as_dtype(value.dtype)
    if not (dtype.is_integer or dtype.is_floating or dtype.is_quantized):
        raise error(site(), f"{name} has dtype {dtype.name}, but a value check needs real numbers")
    if allowed.finite and not dtype.is_floating:
        return None
    if any(map(tf.is_tensor, (value, allowed.low, allowed.high))):
        return nodes.emit(tf.convert_to_tensor(value), allowed, name, site())
    with np.errstate(invalid="ignore"):
        if _is_python(value):
            good = np.asarray(allowed.hold_for(value, value), bool)
        else:
            wide = value.astype(np.float64 if dtype.is_floating else holder(dtype).as_numpy_dtype)
            good = np.asarray(fitted(allowed, dtype).hold_for(wide, wide))
    if good.all():
        return None
    index = [int(i) for i in np.unravel_index(np.argmin(good), good.shape)]
    wanted = "".join(map(str, allowed.words()))
    raise error(site(), f"{name}{index or ''} is {value[tuple(index)]!s}, but must be {wanted}")


def passes(value: Any, allowed: Allowed) -> bool:
    """Whether a dense value that is at hand certainly passes. This is the eager fast path."""
    if type(allowed.low) not in _PLAIN_LIMITS or type(allowed.high) not in _PLAIN_LIMITS:
        return False
    if type(value) not in (private.EagerTensor, np.ndarray, int, float):
        return False
    if (array := host_array(value)) is None:
        if not (value.dtype.is_floating or value.dtype.is_integer):
            return False
        limits = verdicts.operands(allowed, value.dtype)
        return bool(verdicts.holds(tf.stop_gradient(value), *limits))
    dtype = array.dtype
    if dtype.kind not in "iuf":
        if dtype != tf.bfloat16.as_numpy_dtype:
            return False
        array = array.astype(np.float32)
    if not array.size:
        return True
    extremes = array.min().item(), array.max().item()  # Python compares ints and floats exactly
    return bool(
        allowed.hold_for(*extremes) or fitted(allowed, tf.as_dtype(dtype)).hold_for(*extremes)
    )


def host_array(value: Any) -> Any:
    """A view of an eager value, or None if that would take a copy from a device."""
    if type(value) is not private.EagerTensor:
        return np.asarray(value)
    return private.array_of(value) if "CPU:" in value.backing_device else None


def at_hand(value: Any) -> Any:
    """`value` as an array, or as a tensor if only a run can tell."""
    leaves = tf.nest.flatten(value)
    if not any(map(tf.is_tensor, leaves)):
        array = np.asarray(value)
        # NumPy would round large ints that stand beside floats, or beside negative ones.
        is_rounded = array.dtype.kind == "f" and any(type(leaf) is int for leaf in leaves)
        return np.array(value, object) if is_rounded else array
    tensor = tf.convert_to_tensor(value)
    known = tf.get_static_value(tensor)
    if known is None and type(tensor) is private.EagerTensor:  # which a DTensor has in shards
        dtensor = importlib.import_module("tensorflow.experimental.dtensor")
        whole = dtensor.Layout.replicated(dtensor.fetch_layout(tensor).mesh, tensor.shape.rank)
        with tf.init_scope():
            known = dtensor.relayout(tensor, whole).numpy()
    return tensor if known is None else np.asarray(known)


def error(site: Site, text: str) -> ShapeError:
    """An error that needs no table of shapes."""
    return shape_error(site, [Constraint(False, (text,))])


def _limit(limit: Any) -> Any:
    if type(limit) in _PLAIN_LIMITS:
        return limit
    limit = at_hand(limit)
    return limit if tf.is_tensor(limit) else limit.item()


def _is_python(value: Any) -> bool:
    """Whether `value` is an array of Python's own numbers."""
    is_objects = isinstance(value, np.ndarray) and value.dtype == object
    return is_objects and all(isinstance(item, int | float) for item in value.flat)
