"""Lets `watch` hear of eager checks, at no cost to the shortcuts that they take otherwise."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from tfshapecheck.runtime.compat import private

_GRAPHS = private.GRAPHS
_LOCK = threading.Lock()
_listeners: dict[Callable[..., None], bool] = {}


def listen(listener: Callable[..., None], to_all: bool) -> None:
    """Without `to_all`, `listener` hears only of the checks that have no shortcut yet."""
    if _listeners.get(listener) is not to_all:
        with _LOCK:
            _listeners[listener] = to_all
            _close_shortcuts()


def stop(listener: Callable[..., None]) -> None:
    with _LOCK:
        _listeners.pop(listener, None)
        _close_shortcuts()


def tell(*check: Any) -> None:
    for listener in list(_listeners):
        listener(*check)


def _close_shortcuts() -> None:
    private.GRAPHS = private.NO_SHORTCUTS if any(_listeners.values()) else _GRAPHS
