"""A function's contract, and a call of that function under it."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tfshapecheck.core.report import Location, Site
from tfshapecheck.runtime import callers, checking, config, private, tying
from tfshapecheck.runtime.checking import State, Unchecked
from tfshapecheck.runtime.shortcuts import Stage
from tfshapecheck.spec.contract import Contract

# The state of the innermost checked call.
CURRENT: contextvars.ContextVar[State] = contextvars.ContextVar("tfshapecheck.scope")


class Guard:
    def __init__(
        self, name: str, location: Location | None, entry: Contract, leave: Contract | None
    ) -> None:
        self.name = name
        self.location = location
        self.entry = entry
        self.leave = leave
        self.root = Stage()
        self.shortcuts = self.root.shortcuts
        self.unchecked = Unchecked(entry, {leave: lambda *_: True})

    def __reduce__(self) -> tuple[Any, ...]:
        return Guard, (self.name, self.location, self.entry, self.leave)

    def call(
        self, function: Callable[..., Any], arguments: Sequence[Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """The general path, for a wrapper whose shortcut did not apply."""
        if not private.THREAD.is_eager:
            function = private.call_as_caller_would(function, depth=1)
        site = functools.cache(self._site)
        state, op = self.enter(arguments, site)
        token = CURRENT.set(state)
        try:
            with tying.guarded_by(op):
                result = function(*args, **kwargs)
        finally:
            CURRENT.reset(token)
        return self.finish(state, arguments, result, op, site)

    def enter(
        self, arguments: Sequence[Any], site: Callable[[], Site] | None = None
    ) -> tuple[State, Any]:
        """Checks the arguments. Returns the call's state, and its run-time check if it has one."""
        if not config.ACTIVE.get().on:
            return [self.unchecked, arguments], None
        state = [self.root, ()]
        return state, checking.run(self.entry, arguments, state, site or self._site).op

    def finish(
        self,
        state: State,
        arguments: Sequence[Any],
        result: Any,
        op: Any = None,
        site: Callable[[], Site] | None = None,
    ) -> Any:
        """Checks the result, and ties it to the last run-time check."""
        containers: Any = ()
        if self.leave is not None and config.ACTIVE.get().on:
            outcome = checking.run(self.leave, (*arguments, result), state, site or self._site)
            op, containers = outcome.op or op, outcome.containers
        return result if op is None else tying.tied(result, op, containers)

    def _site(self) -> Site:
        return Site(self.name, self.location, callers.here())
