"""Finds the variables that hold a running program's tensors, and so their names."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.analysis.watching.inputs import Held
from tfshapecheck.core.report import Location
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import keras_objects, private

_KERAS = ("keras.", "tf_keras.")
_MOST_ITEMS = 16  # a longer container holds weights or a data set, not the inputs of one step


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def users_frame(frame: FrameType | None) -> FrameType | None:
    own = (
        f for f in frames(frame) if callers.is_users_frame(f.f_code.co_filename, f.f_code.co_name)
    )
    return next(own, None)


def location(frame: FrameType | None) -> Location | None:
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


def variables(frame: FrameType) -> Mapping[str, Any]:
    """Those of the frame, and the globals that its code reads."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals)
    found = {name: frame.f_globals[name] for name in code.co_names if name in frame.f_globals}
    # Before Python 3.13 a frame keeps the dict that it has given out, and `locals()` gives it too.
    if not ("locals" in code.co_names and _calls_locals(code)):
        snapshot = frame.f_locals
        found = {**snapshot, **{k: one for k, one in found.items() if k not in snapshot}}
        if type(snapshot) is dict and sys.getrefcount(snapshot) <= 3:  # no debugger has it
            snapshot.clear()
    return found


@functools.lru_cache(maxsize=256)
def _calls_locals(code: CodeType) -> bool:
    """By its plain name: the asserts that pytest rewrites call it too, and keep nothing."""
    loads = (one for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL")
    return any(one.argval == "locals" for one in loads)


def held(frame: FrameType) -> Iterator[Held]:
    """Each eager tensor and array of rank 1 or more, with the expression that gives it."""
    named = list(variables(frame).items())
    for name, value in itertools.chain(named, *itertools.starmap(_items, named)):
        is_array = type(value) is np.ndarray and value.dtype.kind in "biufc"
        if (is_array or type(value) is private.EagerTensor) and value.ndim:
            yield Held(name, value)


def _items(name: str, value: Any) -> list[tuple[str, Any]]:
    kind = type(value)  # `isinstance` would run the code of a lazy proxy
    if kind is dict and len(value) <= _MOST_ITEMS:
        return [(f"{name}[{key!r}]", one) for key, one in value.items() if type(key) in (str, int)]
    if (kind is list or issubclass(kind, tuple)) and len(value) <= _MOST_ITEMS:
        return [(f"{name}[{index}]", one) for index, one in enumerate(value)]
    return []


def holder(value: Any, held: Sequence[Held]) -> Held | None:
    """What holds an op's operand, or the array that it was converted from."""
    arrays = (one for one in held if type(one.value) is np.ndarray and _is_copy(value, one.value))
    return next(itertools.chain((one for one in held if one.value is value), arrays), None)


def _is_copy(tensor: Any, array: Any) -> bool:
    """Whether `tensor` seems to be `array`, converted."""
    if tuple(tensor.shape) != array.shape or not array.size:
        return False
    copy = tensor if isinstance(tensor, np.ndarray) else private.array_of(tensor)
    ends = [0, array.size // 2, -1]
    with np.errstate(all="ignore"):
        is_cast = np.can_cast(array.dtype, copy.dtype, "same_kind")
        return is_cast and np.array_equal(copy.flat[ends], array.flat[ends].astype(copy.dtype))


def is_in_keras(frame: FrameType | None, user: FrameType | None) -> bool:
    """Whether Keras has a frame between these two."""
    between = itertools.takewhile(lambda one: one is not user, frames(frame))
    return any(one.f_globals.get("__name__", "").startswith(_KERAS) for one in between)


def keras_arguments(frame: FrameType | None) -> tuple[list[Any], list[Any]]:
    """The inputs of the outermost running model, and all tensors given to the outermost layer."""
    calls = [one for one in frames(frame) if one.f_code.co_name == "__call__"]
    given: list[Any] = []
    for names in map(variables, reversed(calls)):
        if keras_objects.is_a(names.get("self"), "Layer") and "args" in names:
            own = [*names["args"], *names.get("kwargs", {}).values()]
            given = given or _with_axes(own)
            if keras_objects.is_a(names["self"], "Model"):
                return _with_axes(own[:1]), given
    return [], given


def _with_axes(nest: Any) -> list[Any]:
    return [one for one in tf.nest.flatten(nest) if type(one) is private.EagerTensor and one.ndim]
