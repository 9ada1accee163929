"""Recognises the objects of Keras 3 and of tf_keras, without importing either."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

_LIBRARIES = ("keras", "tf_keras")


@functools.lru_cache(maxsize=1024)
def stock_classes(kind: type) -> tuple[str, ...]:
    """The names of Keras's own classes among the ancestors of `kind`, nearest first."""
    return tuple(base.__name__ for base in kind.__mro__ if _package(base) in _LIBRARIES)


def is_a(value: Any, name: str) -> bool:
    return name in stock_classes(type(value))  # type: ignore[arg-type]


def is_placeholder(value: Any) -> bool:
    return is_a(value, "KerasTensor")


def is_stock(function: Any) -> bool:
    return _package(function) in _LIBRARIES


def is_legacy(value: Any) -> bool:
    """Whether a class or an instance comes from tf_keras."""
    kind = value if isinstance(value, type) else type(value)
    return any(_package(base) == "tf_keras" for base in kind.__mro__)


def library(value: Any) -> Any:
    """The module that an object of Keras comes from."""
    return sys.modules["tf_keras" if is_legacy(value) else "keras"]


def require_tensorflow(layer: Any, feature: str) -> None:
    if (backend := library(layer).backend.backend()) != "tensorflow":
        raise RuntimeError(
            f"{feature} needs Keras's TensorFlow back end, but Keras runs on {backend}."
            " Set KERAS_BACKEND=tensorflow before Keras is imported."
        )


def subject(name: str, owner: Any) -> str:
    """`name`, and for a layer's method, the layer's path through the calls that are running."""
    own_name = getattr(owner, "name", None) if is_a(owner, "Layer") else None
    if not isinstance(own_name, str):
        return name
    callers = {id(owner): owner}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "__call__" and is_a(
            layer := frame.f_locals.get("self"), "Layer"
        ):
            callers[id(layer)] = layer
    path = "/".join(layer.name for layer in reversed(callers.values()))
    if len(callers) == 1:  # not called by a model, but perhaps built by one
        path = getattr(owner, "path", None) or path
    return f"{name} in {path}"


def _package(definition: Any) -> str:
    return str(getattr(definition, "__module__", "")).partition(".")[0]
