"""Which axes of its inputs an op hands on, lines up and uses up.

No table says this. The op's own rule is applied to a different symbol for each axis, and the
symbols are then read off its result and its demands.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.rules.calls import Call, Static, Value
from tfshapecheck.rules.registry import RAW_OPS

Slot: TypeAlias = tuple[int, int]  # an input, and one of its axes


class Descent(NamedTuple):
    """What the size of an output's axis is computed from."""

    slots: tuple[Slot, ...]
    is_exact: bool  # it is those axes, lined up


class Flow(NamedTuple):
    outputs: tuple[tuple[Descent, ...] | None, ...] = ()
    meetings: tuple[tuple[Slot, Slot], ...] = ()
    used_up: tuple[Slot, ...] = ()  # reduced, contracted or indexed


def flow(op: str, call: Call) -> Flow:
    inputs = tuple(
        (
            None if one.shape is None else len(one.shape),
            one.numbers and tuple(n if isinstance(n, int) else None for n in one.numbers),
        )
        for one in call.inputs
    )
    ranks = tuple(None if one.shape is None else len(one.shape) for one in call.outputs)
    return _probed(op, inputs, ranks, tuple(call.attrs.items()))


@functools.lru_cache(maxsize=2048)
def _probed(op: str, inputs: Any, ranks: Any, attrs: Any) -> Flow:
    algebra, slots, values = Algebra(floor=2), {}, []
    for index, (rank, numbers) in enumerate(inputs):
        shape = tuple(algebra.atoms.fresh() for _ in range(rank or 0))
        slots.update({poly.as_atom(size): (index, axis) for axis, size in enumerate(shape)})
        numbers = numbers and tuple(algebra.atoms.fresh() if n is None else n for n in numbers)
        values.append(Value(None if rank is None else shape, numbers))
    statics = [Static(None if rank is None else (None,) * rank) for rank in ranks]
    call = Call(algebra, values, statics, dict(attrs).get)
    try:
        found = RAW_OPS[op].apply(call)
        shapes = [
            tuple(map(algebra.canonical, one)) if type(one) is tuple else None
            for one in (found if isinstance(found, list) else [found])
        ]
        pairs = [
            (slots.get(poly.as_atom(a)), slots.get(poly.as_atom(b)))
            for one in call.need.deferred
            for a, b in _equalities(algebra.canonical(one.condition))
        ]
    except Unsupported:
        return Flow()
    if call.need.failed:
        return Flow()
    meetings = tuple(dict.fromkeys((min(a, b), max(a, b)) for a, b in pairs if a and b))

    def descent(size: Any) -> Descent:
        own = [slots[n] for n in sorted(algebra.atoms.symbols(size)) if n in slots]
        is_exact = poly.as_atom(size) in slots
        return Descent(_lined_up(own, meetings) if is_exact else tuple(own), is_exact)

    outputs = tuple(None if one is None else tuple(map(descent, one)) for one in shapes)
    kept = {slot for one in (outputs and outputs[0]) or () for slot in one.slots}
    return Flow(outputs, meetings, tuple(slot for slot in slots.values() if slot not in kept))


def _equalities(condition: Any) -> Iterator[Sequence[Any]]:
    if isinstance(condition, Term) and condition.op == "eq":
        yield condition.args
    elif isinstance(condition, Term) and condition.op in ("all", "any"):
        for part in condition.args:
            yield from _equalities(part)


def _lined_up(slots: Sequence[Slot], meetings: Sequence[tuple[Slot, Slot]]) -> tuple[Slot, ...]:
    found = set(slots)
    for _ in meetings:
        found |= {slot for pair in meetings if found.intersection(pair) for slot in pair}
    return tuple(sorted(found))
