"""What checks have established so far, and what still waits for a name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tfshapecheck.core.matching.bindings import Binding
from tfshapecheck.core.matching.constraints import Row, Words
from tfshapecheck.core.matching.patterns import (
    Axis,
    Comparison,
    Exactly,
    OneOr,
    Run,
    Variable,
    variables,
)
from tfshapecheck.core.sizes.terms import Condition, Shape, Size


@dataclass(frozen=True)
class Place:
    """One axis of a row, or a run of its axes."""

    row: Row
    position: Size
    value: Size | Shape
    label: Words

    @property
    def size(self) -> Size:
        assert not isinstance(self.value, tuple)
        return self.value


@dataclass(frozen=True)
class Stretch:
    """Axes of a pattern that share `row.shape[start:stop]` in a way not settled yet."""

    row: Row
    axes: tuple[Axis, ...]
    start: Size
    stop: Size


@dataclass(frozen=True)
class Use:
    """An axis that can be judged once its names are bound."""

    place: Place
    axis: Exactly | OneOr | Run


@dataclass(frozen=True)
class Bound:
    """A comparison, written on an axis or in `where`."""

    place: Place | None
    comparison: Comparison


Pending: TypeAlias = Stretch | Use | Bound


class Case(NamedTuple):
    """One way to choose among the alternatives of each `either` so far."""

    holds: Condition
    knowledge: Knowledge


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What earlier checks have established. Never changed: a check gives a new one."""

    names: Mapping[str, Binding] = field(default_factory=dict)
    # For a name that has only broadcast uses so far: what those broadcast to.
    loose: Mapping[str, Binding] = field(default_factory=dict)
    references: Mapping[str, Binding] = field(default_factory=dict)
    pending: tuple[Pending, ...] = ()
    rows: tuple[Row, ...] = ()
    # A constraint may be waiting for a value that was None, and then it holds.
    has_absent: bool = False
    cases: tuple[Case, ...] = ()  # if several may hold; `names` then only sums them up
    # Of the latest check's rows: those of alternatives that cannot hold, and that have rivals.
    ruled_out: frozenset[int] = frozenset()
    undecided: frozenset[int] = frozenset()

    def adds_to(self, earlier: Knowledge) -> bool:
        now, then = ((k.names, k.loose, k.pending, k.has_absent, k.cases) for k in (self, earlier))
        return now != then or not earlier.rows

    def unresolved(self) -> Variable | Run | None:
        """The first name that nothing has bound, or run of axes that nothing has settled."""
        for item in self.pending:
            if isinstance(item, Stretch):
                return next(axis for axis in reversed(item.axes) if isinstance(axis, Run))
        for item in self.pending:
            assert not isinstance(item, Stretch)
            for variable in variables(item.axis if isinstance(item, Use) else item.comparison):
                if variable.key not in self.names and variable.key not in self.references:
                    return variable
        return None


NOTHING = Knowledge()
