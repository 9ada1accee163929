"""Decides when ops are worth following.

New code gets attention, and keeps it until the program has repeated itself. Single ops cannot be
skipped for having been seen: new code further on needs to know the tensors that they make.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any

_PATIENCE = 2000  # ops in a row with nothing new
_ROUNDS = 2  # training steps with nothing new, as told by the updates of one variable
_CALL = 500  # a function's call counts as so many ops
_MOST_SPELLS = 4  # of attention, in which new shapes at an old site count as new
_MOST_KEYS = 1 << 16

# The code of the user's innermost frame by its id, its instruction, the op's type, and a shape.
Key = tuple[int, int, Any, Any]


class Attention:
    def __init__(self) -> None:
        self.routine: set[Key] = set()  # what needs no look at all; empty while attention lasts
        self.is_paid = True
        self._seen: set[Key] = set()
        self._spells: dict[
            Hashable, set[int]
        ] = {}  # by site and rank: those that showed it a new shape
        self._codes: dict[int, object] = {}  # kept, so that no other code gets their ids
        self._spell = self._repeated = 0
        self._updated = collections.Counter[int | None]()

    def notice(self, key: Key, code: object) -> bool:
        """Takes note of an op, and tells whether it is new."""
        if key in self._seen:
            return False
        if len(self._seen) >= _MOST_KEYS:
            self._seen, self._spells, self._codes = set(), {}, {}
        spells = self._spells.setdefault((*key[:3], len(key[3] or ())), set())
        if len(spells) >= _MOST_SPELLS:
            return False
        if not (spells and self.is_paid):
            self.wake()
        spells.add(self._spell)
        self._seen.add(key)
        self._codes[key[0]] = code
        return True

    def wake(self) -> None:
        self.is_paid, self.routine, self._repeated = True, set(), 0
        self._updated.clear()

    def count(self, is_call: bool, updated: int | None) -> None:
        """Counts an op that has been followed. `updated` stands for a variable that it has set."""
        self._repeated += _CALL if is_call else 1
        if updated is not None:
            self._updated[updated] += 1
        if self._updated[updated] > _ROUNDS or self._repeated > _PATIENCE:
            self.is_paid, self.routine = False, self._seen
            self._spell += 1
