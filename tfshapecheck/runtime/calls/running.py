"""Finds the innermost checked call on the stack.

The call's frame holds its state, so no other thread or task can see that, and nothing is left
behind. An eager call makes no state until it is asked: it pays nothing for `Scope.current()`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from tfshapecheck.runtime.callers import WRAPPER_NAME
from tfshapecheck.runtime.calls.state import State, Unchecked


def within(state: State, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `function` from a frame that holds the state."""
    return function(*args, **kwargs)


def innermost() -> State | None:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is within.__code__:
            return frame.f_locals["state"]  # type: ignore[no-any-return]
        if frame.f_code.co_name == WRAPPER_NAME and ".opened" in (variables := frame.f_locals):
            opened: list[State] = variables[".opened"]
            opened[:] = opened or [_opened(frame.f_globals["guard"], variables)]
            return opened[0]
    return None


def _opened(guard: Any, variables: Mapping[str, Any]) -> State:
    """The state of a call, from the variables of its wrapper."""
    if ".unchecked" in variables:
        return State(Unchecked(guard.entry, variables[".unchecked"]))
    path = variables[".path"]
    if ".slots" in variables:
        return State(path, variables[".slots"])
    return State(path, tuple([variables[f".v{index}"] for index in range(path.slot_count)]))
