"""A function's contract, and a call of that function under it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

from tfshapecheck.core.report import Location, Site
from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.calls import checking, running
from tfshapecheck.runtime.calls.checking import Outcome
from tfshapecheck.runtime.calls.state import State, Unchecked, current_graph
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.eager.contracts import FastPathState
from tfshapecheck.runtime.graph import recording, tying
from tfshapecheck.spec.contract import Contract


class Guard:
    def __init__(
        self,
        name: str,
        location: Location | None,
        entry: Contract,
        leave: Contract | None,
        routed: Callable[[Any, Outcome], Any] | None = None,
    ) -> None:
        """`routed` gives the values to go on with, where a check could not be put in a graph."""
        self._routed = routed
        self.name = name
        self.location = location
        self.entry = entry
        self.leave = leave
        self.root = FastPathState()
        self.shortcuts = self.root.shortcuts

    def __reduce__(self) -> tuple[Any, ...]:
        return Guard, (self.name, self.location, self.entry, self.leave, self._routed)

    def call(
        self, function: Callable[..., Any], arguments: Sequence[Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """The general path, for a wrapper whose shortcut did not apply."""
        if not private.THREAD.is_eager:
            function = private.call_as_caller_would(function, depth=1)
        site = callers.once(functools.partial(self._site, arguments))
        state, entered = self.enter(arguments, site)
        if entered and entered.left_open and self._routed:
            args, kwargs = self._routed((args, kwargs), entered)
        op = entered and entered.op
        with tying.guarded_by(op):
            result = running.within(state, function, *args, **kwargs)
        return self.finish(state, arguments, result, op, site)

    def check(self, arguments: Sequence[Any]) -> Any:
        """Checks arguments that start no call. Returns the run-time check, if there is one."""
        if private.THREAD.is_eager and self.shortcuts[self.entry]((), *arguments):
            return None
        _, outcome = self.enter(arguments)
        return outcome and outcome.op

    def enter(
        self, arguments: Sequence[Any], site: Callable[[], Site] | None = None
    ) -> tuple[State, Outcome | None]:
        """Checks the arguments, and starts the call's state."""
        if not config.ACTIVE.get().on:
            return State(Unchecked(self.entry, arguments)), None
        state = State(self.root)
        site = site or callers.once(functools.partial(self._site, arguments))
        return state, checking.run(self.entry, arguments, state, site)

    def finish(
        self,
        state: State,
        arguments: Sequence[Any],
        result: Any,
        op: Any = None,
        site: Callable[[], Site] | None = None,
    ) -> Any:
        """Checks the result, and has its readers wait for the last run-time check."""
        containers: Container[int] = ()
        if self.leave is not None and config.ACTIVE.get().on:
            site = site or callers.once(functools.partial(self._site, arguments))
            left = checking.run(self.leave, (*arguments, result), state, site)
            op, containers = left.op or op, left.walk.containers
            if left.left_open and self._routed:
                result = self._routed(result, left)
        elif self.leave is None:
            recording.end_call(current_graph(), state)
        return result if op is None else tying.tied(result, op, containers)

    def _site(self, arguments: Sequence[Any]) -> Site:
        is_method = self.entry.parameters[:1] == ("self",)
        subject = keras_objects.subject(self.name, arguments[0] if is_method else None)
        return Site(subject, self.location, callers.here())
