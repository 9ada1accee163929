"""Runs a check before an attribute is assigned, and so before Keras tracks the value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private


def watch(owner: type, check: Callable[[Any, str, Any], None]) -> Callable[[], None]:
    """Has `owner` call `check(instance, name, value)` first. Returns what undoes that."""
    own = vars(owner).get("__setattr__")

    @private.unconverted
    def __setattr__(instance: Any, name: str, value: Any) -> None:
        try:
            check(instance, name, value)
        except ValueError:
            if keras_objects.is_a(instance, "Layer"):
                compat.forget_new_weight(instance, value, name)
            raise
        if own is None:
            super(owner, instance).__setattr__(name, value)  # type: ignore[arg-type]
        else:
            own(instance, name, value)

    setattr(owner, "__setattr__", __setattr__)  # noqa: B010
    return lambda: (
        delattr(owner, "__setattr__") if own is None else setattr(owner, "__setattr__", own)
    )
