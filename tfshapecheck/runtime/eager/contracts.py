"""Shortcuts for contracts. Each leads from one state of the fast path to the next."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.programs import pycode
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Shape, Size
from tfshapecheck.runtime.eager.source import GuardSource
from tfshapecheck.runtime.reading.layout import Layout
from tfshapecheck.runtime.reading.observe import Observer
from tfshapecheck.runtime.reading.walk import Repeat, Walk
from tfshapecheck.runtime.values import value_specs
from tfshapecheck.spec.contract import Contract

# Past these limits nothing more is compiled, which bounds memory and the time of a miss.
_MOST_LAYOUTS = 8  # of one contract in one state
_MOST_STATES = 16  # in a row
_MOST_SHORTCUTS = 256  # under one root
_MOST_SLOTS = 1024  # in one shortcut
# Past these, a container's length is taken to vary, and its items go through a loop.
_MOST_EXACT_LAYOUTS, _MOST_EXACT_SLOTS = 2, 128

Slots = tuple[Any, ...]
Passed = tuple["FastPathState", Slots]


class Shortcuts(dict[Contract, Callable[..., Any]]):
    """A shortcut takes the slots so far and a check's arguments. It gives the next state and its
    slots, or True after a last check, or None if it cannot tell."""

    def __missing__(self, contract: Contract) -> Callable[..., Any]:
        return _cannot_tell


def _cannot_tell(*_: Any) -> None:
    return None


@dataclass
class Family:
    """What the states under one root share."""

    budget: int = _MOST_SHORTCUTS
    on_learning: Callable[[], None] = _cannot_tell


class FastPathState:
    """The layouts of the checks that have passed so far. Their shapes and sizes are the slots."""

    def __init__(self, earlier: FastPathState | None = None) -> None:
        self.shortcuts = Shortcuts()
        self.learned: dict[Contract, list[tuple[GuardSource, FastPathState]]] = {}
        self.family: Family = earlier.family if earlier else Family()
        self.slot_count = 0
        self._symbolic = NOTHING
        self._history: tuple[tuple[int, Layout], ...] = ()
        self._readers: dict[str, Callable[[Slots], Size | Shape | None]] = {}

    @property
    def slots_source(self) -> str:
        return f"({''.join(f'v{index}, ' for index in range(self.slot_count))})"

    def knowledge(self, slots: Slots) -> Knowledge:
        """What the evaluator would have known after the same checks."""
        knowledge = NOTHING
        for first_slot, layout in self._history:
            knowledge = layout.solve(knowledge, Constraints(), slots[first_slot:])
        return knowledge

    def read(self, key: str, slots: Slots) -> Size | Shape | None:
        """The value of a name, or None if only the evaluator can tell."""
        if key not in self._readers:
            binding = self._symbolic.names.get(key)
            if binding is None or binding.defined is not True or self._symbolic.cases:
                return None
            source = GuardSource()
            source.lines.append(f"return {source.expression(binding.value)}")
            self._readers[key] = self._define([], source.lines, "None", {})
        return self._readers[key](slots)

    def learn(self, contract: Contract, walk: Walk, slots: Slots) -> Passed | None:
        """Compiles a check that has just passed, and returns what its shortcut would."""
        layouts = len(self.learned.get(contract, ()))
        is_full = layouts >= _MOST_LAYOUTS or len(self._history) >= _MOST_STATES
        if is_full or self.family.budget <= 0 or not walk.guards.is_sufficient:
            return None
        self.family.budget -= 1
        varies = layouts >= _MOST_EXACT_LAYOUTS or len(walk.slots) > _MOST_EXACT_SLOTS
        with contextlib.suppress(SpecError):  # without sizes, an `either` may be left too open
            if walk.containers and (varies or contract.is_of_an_item):
                sample = self._walk(contract, walk.arguments, samples=True)
                if sample.repeats and (following := self._compile(contract, sample, slots)):
                    return following
            return self._compile(contract, walk, slots)
        return None

    def _walk(self, contract: Contract, arguments: Sequence[Any], samples: bool = False) -> Walk:
        return Walk(contract, arguments, Observer(Constraints()), self.slot_count, samples=samples)

    def _compile(self, contract: Contract, walk: Walk, slots: Slots) -> Passed | None:
        if len(walk.slots) > _MOST_SLOTS:
            return None
        unknowns: list[Any] = [
            terms.vector(index) if isinstance(value, tuple) else terms.scalar(index)
            for index, value in enumerate(walk.slots, self.slot_count)
        ]
        need, source, following = Constraints(), walk.guards, self
        # One shortcut for each rank, which is what tells most alternatives apart.
        for leaf, matched in zip(walk.layout.leaves, walk.matched, strict=True):
            if matched.either:
                whole, rank = unknowns[leaf.slot], len(walk.slots[leaf.slot])  # type: ignore[arg-type]
                source.require(terms.term("eq", terms.rank(whole), rank))
                unknowns[leaf.slot] = terms.unpack(whole, rank)
        symbolic = walk.layout.solve(self._symbolic, need, unknowns)
        if need.failed:
            return None
        source.expect_all(need.deferred)
        for named, allowed in value_specs.wanted(walk, symbolic):
            source.expect_values(value_specs.passes, named.source, *allowed)
        if symbolic.adds_to(self._symbolic):
            following, slots = FastPathState(self), (*slots, *walk.slots)
            following.slot_count, following._symbolic = len(slots), symbolic
            following._history = (*self._history, (self.slot_count, walk.layout))
        arguments = [f"a{index}" for index in range(len(contract.parameters))]
        all_slots = following.slots_source
        for repeat in walk.repeats:
            if not (loop := following._learn_items(contract, walk.arguments, repeat, slots)):
                return None
            source.expect(source.call(loop, repeat.items.source, all_slots, *arguments))
        all_slots = "slots" if following is self else all_slots
        result = "True" if contract.last else f"{source.constant(following)}, {all_slots}"
        earlier = f"earlier(slots, {', '.join(arguments)})"
        names = {**source.constants, "earlier": self.shortcuts[contract]}
        body = [*source.lines, f"return {result}"]
        self.shortcuts[contract] = self._define(arguments, body, earlier, names)
        self.learned.setdefault(contract, []).append((source, following))
        self.family.on_learning()
        return following, slots

    def _learn_items(
        self, whole: Contract, arguments: Sequence[Any], repeat: Repeat, slots: Slots
    ) -> Callable[..., bool] | None:
        """A test of any number of items like these, unless one could add to what is known."""
        contract = whole.of_an_item(repeat.node)

        def loop(items: Iterable[Any], *leading: Any) -> bool:
            for passed in map(functools.partial(self.shortcuts[contract], *leading), items):
                if passed is None or passed[0] is not self:
                    return False
            return True

        for item in repeat.items.value:
            if not loop([item], slots, *arguments):
                passed = self.learn(contract, self._walk(contract, (*arguments, item)), slots)
                if passed is None or passed[0] is not self:
                    return None
        return loop

    def _define(self, arguments: list[str], body: list[str], otherwise: str, names: Any) -> Any:
        unpacking = [f"{self.slots_source} = slots"] if self.slot_count else []
        return pycode.define(["slots", *arguments], [*unpacking, *body], otherwise, names)
