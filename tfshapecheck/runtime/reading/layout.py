"""What a check consists of, apart from its tensors, and the evaluator's verdict on it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfshapecheck.core.matching.choices import Choice, solve
from tfshapecheck.core.matching.constraints import Constraints, Row, RowLengths
from tfshapecheck.core.matching.knowledge import Knowledge
from tfshapecheck.core.matching.patterns import Comparison, Pattern
from tfshapecheck.core.programs.program import Compiled, compile_checks

_MOST_SLOTS_CACHED = 64


class Leaf(NamedTuple):
    name: str
    pattern: Pattern
    slot: int


@dataclass
class Verdict:
    knowledge: Knowledge
    need: Constraints
    _compiled: dict[Any, Compiled] = field(default_factory=dict)

    @functools.cached_property
    def conditions(self) -> tuple[Any, ...]:
        return tuple(one.condition for one in self.need.deferred)

    def compiled(self, subject: str, positions: tuple[int, ...]) -> Compiled:
        """The program for some of the deferred constraints."""
        if (subject, positions) not in self._compiled:
            chosen = [self.need.deferred[position] for position in positions]
            self._compiled[subject, positions] = compile_checks(
                subject, chosen, self.knowledge.rows
            )
        return self._compiled[subject, positions]


@dataclass
class Layout:
    """Shapes and given sizes are left as numbered slots."""

    where: tuple[Comparison, ...]
    leaves: list[Leaf] = field(default_factory=list)
    given: dict[str, int] = field(default_factory=dict)
    has_absent: bool = False
    ragged: dict[int, Mapping[int, RowLengths]] = field(default_factory=dict)  # by slot
    choices: list[Choice] = field(default_factory=list)  # which number their rows as `leaves`

    def solve(self, earlier: Knowledge, need: Constraints, slots: Sequence[Any]) -> Knowledge:
        rows = {
            index: Row(name, pattern, slots[slot], self.ragged.get(slot, {}))
            for index, (name, pattern, slot) in enumerate(self.leaves)
        }
        given = {key: slots[slot] for key, slot in self.given.items()}
        return solve(earlier, need, rows, self.choices, self.where, given, self.has_absent)

    def judge(self, earlier: Knowledge, need: Constraints, slots: Sequence[Any]) -> Verdict:
        """`solve`, remembered: the blocks of a model are traced on the same shapes many times."""
        # Ragged rows hold tensors, which no cache may.
        is_ragged = self.ragged or any(row.ragged for row in earlier.rows)
        is_unusual = is_ragged or self.choices or need.failed or need.deferred
        if is_unusual or len(slots) > _MOST_SLOTS_CACHED:
            return Verdict(self.solve(earlier, need, slots), need)
        parts = tuple(self.leaves), tuple(self.given.items()), self.has_absent
        return _judge(self.where, *parts, earlier, tuple(slots))


@functools.lru_cache(maxsize=512)
def _judge(
    where: tuple[Comparison, ...],
    leaves: tuple[Leaf, ...],
    given: tuple[tuple[str, int], ...],
    has_absent: bool,
    earlier: Knowledge,
    slots: tuple[Any, ...],
) -> Verdict:
    need = Constraints()
    return Verdict(
        Layout(where, list(leaves), dict(given), has_absent).solve(earlier, need, slots), need
    )
