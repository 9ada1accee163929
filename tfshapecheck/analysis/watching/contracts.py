"""Hands eager checks to the stream, so that contracts lend it their names."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable

from tfshapecheck.analysis.stream import Stream
from tfshapecheck.analysis.watching import holders
from tfshapecheck.analysis.watching.inputs import Held
from tfshapecheck.analysis.watching.tensors import Tensors
from tfshapecheck.core.report import Site
from tfshapecheck.inference.records import Kind
from tfshapecheck.runtime.calls import checking, running
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph import recording
from tfshapecheck.spec.contract import Contract

_HOLD_A_STATE = running.within.__code__, checking.run.__code__


class Contracts:
    def __init__(self, stream: Stream, tensors: Tensors) -> None:
        self._stream, self._tensors = stream, tensors
        self._numbers = itertools.count(1)
        self._scopes: dict[int, tuple[int, State]] = {}  # by its id: a state, and its first record
        self._calls: list[int] = []  # the states of the checked calls that have not ended

    @property
    def is_in_a_call(self) -> bool:
        return bool(self._calls)

    def take(
        self, contract: Contract, state: State, outcome: checking.Outcome, site: Callable[[], Site]
    ) -> None:
        self.end_finished_calls()
        number, walk, where = next(self._numbers), outcome.walk, site()
        scope, _ = self._scopes.setdefault(id(state), (number, state))
        given = {key: walk.slots[slot] for key, slot in walk.layout.given.items()}
        record = recording.described(("", number, scope), contract, outcome, where, given)
        if record.kind is Kind.ENTRY:
            self._calls.append(id(state))
        elif record.kind is Kind.RESULT:
            if id(state) not in self._calls:  # it began before we looked
                return
            self._calls.remove(id(state))
        named = [Held(one.named.name, one.named.value) for one in walk.matched]
        eager = [one for one in named if type(one.value) is private.EagerTensor]
        if record.kind is Kind.ENTRY:
            new = [one for one in eager if self._tensors.is_new(one.value)]
            self._tensors.adopt(new, self._tensors.rows_of(new), where.called_from)
        read = self._tensors.read([tensor for _, tensor in eager])
        values = {name: known.value for (name, _), known in zip(eager, read, strict=True)}
        self._stream.check(record, [values.get(name) for name, _ in named])

    def end_finished_calls(self) -> None:
        """A call with no `returns`, or one that has raised, does not say that it is over."""
        if self._calls:
            frames = (one for one in holders.frames(sys._getframe()) if one.f_code in _HOLD_A_STATE)
            going_on = {id(holders.variables(frame).get("state")) for frame in frames}
            for state in [one for one in reversed(self._calls) if one not in going_on]:
                self._calls.remove(state)
                place = "", next(self._numbers), self._scopes.pop(state)[0]
                self._stream.check(recording.ending(place), [])
