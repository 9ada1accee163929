"""Conditions on dtypes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.spec.tree import Computed, Spec

# For each plain Python type, from the widest: the kinds of numpy dtype that it converts to.
_CONVERTS_TO = {str: "O", bytes: "O", complex: "c", float: "fcV", int: "iufcV", bool: "b"}


def require_dtypes(specs: Iterable[Spec | Computed]) -> None:
    """Refuses a spec whose dtype TensorFlow does not know."""
    for spec in specs:
        for dtype in (isinstance(spec, Spec) and spec.dtypes) or ():
            try:
                tf.as_dtype(dtype)
            except TypeError:
                raise SpecError(f"{dtype!r} is not a dtype. Write one such as tf.int32.") from None


def mismatch(value: Any, wanted: Sequence[Any]) -> str | None:
    """What is wrong with the dtype of `value`. Plain Python need only convert to a wanted one."""
    found, dtypes = dtype_of(value), [tf.as_dtype(dtype) for dtype in wanted]
    if isinstance(found, tf.DType):
        name, matches = found.name, found in dtypes
    elif found is None:
        name, matches = "unknown", isinstance(value, Sequence)  # an empty list has any dtype
    else:
        name = f"Python {found.__name__}"
        matches = any(np.dtype(d.as_numpy_dtype).kind in _CONVERTS_TO[found] for d in dtypes)
    names = " or ".join(dtype.name for dtype in dtypes)
    return None if matches else f"has dtype {name}, but must have {names}"


def dtype_of(value: Any) -> Any:
    """A `tf.DType`, or for plain Python values the widest of their types, or None."""
    if isinstance(value, list | tuple | range):
        found = set(map(dtype_of, value))
        typed = [one for one in found if isinstance(one, tf.DType)]
        return next(iter(typed + [one for one in _CONVERTS_TO if one in found]), None)
    if hasattr(value, "dtype"):
        return tf.as_dtype(value.dtype).base_dtype
    return next((one for one in reversed(_CONVERTS_TO) if isinstance(value, one)), None)
