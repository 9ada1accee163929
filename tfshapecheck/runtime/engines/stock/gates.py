"""Makes XLA refuse to compile a broken contract, since it drops every Assert.

A gate slices a constant, by an amount that is out of range exactly when the condition is false.
XLA tests that range wherever it knows the sizes, and lets it pass where they depend on data.
In a plain graph Grappler removes the gates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfshapecheck.core.programs.encoding import utf8
from tfshapecheck.core.programs.program import Program
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime.engines.stock.lowering import Lowering
from tfshapecheck.runtime.graph.definitions import BOOL, INT32, INT64, Definition, node_of, output
from tfshapecheck.runtime.graph.origins import Origin

_WIDEST = 2**31 - 1  # XLA's bounds on dynamic sizes are int32
_AXES_APART = 16

_Cut = tuple[str, str, str]  # a tensor, and the start and the size of a slice of it


def add_gates(
    program: Program,
    origins: Sequence[Origin] | None,
    place: str,
    lowering: Lowering,
    last: str,
    only: Origin | None = None,
) -> str:
    """Adds gates after the node `last`, and returns the node that is now last.

    `origins` are those of the inputs, or None if XLA will never compile this. `only` leaves out the
    conditions of any other origin.
    """
    if origins is None:
        return last
    out, steps = lowering.out, program.steps
    of_step: list[Origin] = []
    for op, args in steps:
        if op in terms.INPUTS:
            of_step.append(origins[args[0]])
        else:
            of_step.append(max((of_step[a] for a in args if op != "const"), default=Origin.SHAPES))
    gates: list[str] = []
    for check in program.checks:
        words = "".join(piece if isinstance(piece, str) else "?" for piece in check.message)
        says = utf8("; ".join(filter(None, [f"{program.subject}: {words}", place]))).decode()
        # One gate each, since a size that depends on data disables its whole slice. They run in
        # order, so that the error is the one that the other modes give first.
        for condition in program.conditions([check]):
            if (origin := of_step[condition]) is Origin.EXAMPLE or only not in (None, origin):
                continue
            if origin is Origin.SHAPES and (cut := _cut_with_sizes(program, condition, lowering)):
                last = node_of(_slice(out, *cut, name="gate", says=says, after=[last]))
            parts = [lowering.tensor(condition)]
            if condition in lowering.agreements:
                # The rank and each axis apart too, in case one size among them depends on data.
                lengths, entries = lowering.agreements[condition]
                parts += [lengths, *_last_entries(out, entries)]
            for cut in [_cut(out, part, origin) for part in parts]:
                gates.append(_slice(out, *cut, name="gate", says=says, after=[last]))
                last = node_of(gates[-1])
    if not gates:
        return last
    # XLA prunes what no stateful op waits for, and its MLIR bridge what no such op reads. Of the
    # three, only Grappler sees that this Assert's condition is true whatever it reads.
    true, read = out.constant(True, BOOL), lowering.every(lowering.concat(*gates, of=BOOL))
    always = out.apply("LogicalOr", read, true, of=None)
    return out.node("Assert", always, true, types={"T": [BOOL]})


def _cut_with_sizes(program: Program, condition: int, lowering: Lowering) -> _Cut | None:
    """For an equality: cuts to the smaller size, then asks for the larger. The error shows both."""
    out, steps = lowering.out, program.steps
    has_excuses = steps[condition].op == "any"
    options = steps[condition].args if has_excuses else [condition]
    equalities = [steps[option].args for option in options if steps[option].op == "eq"]
    if not equalities:
        return None
    # Of `n == t or n == 1`, the first says more.
    sides = min(equalities, key=lambda sides: steps[sides[1]].op == "const")
    sizes = [_slice_size(out, lowering.tensor(side), steps[side].op == "dim") for side in sides]
    smaller, larger = (out.apply(pick, *sizes, of=INT32) for pick in ("Minimum", "Maximum"))
    if has_excuses:
        larger = out.apply("SelectV2", lowering.tensor(condition), smaller, larger, of=INT32)
    start, empty = out.constant((0, 0), INT32), out.constant((), BOOL, shape=(0, _WIDEST))
    return _slice(out, empty, start, smaller), start, larger


def _cut(out: Definition, holds: str, origin: Origin) -> _Cut:
    """A tensor, a start and a size of 1: the MLIR bridge may fold an empty slice, unchecked."""
    zero, one = (out.constant((n,), INT32) for n in (0, 1))
    item = out.constant((True,), BOOL)
    if origin is Origin.SHAPES:
        return item, out.apply("SelectV2", holds, zero, out.constant((-1,), INT32), of=INT32), one
    # XLA would recompile for each value that a slice's start is computed from. This op asks for no
    # constant, yet has a result of static size whenever it is given one.
    side = out.apply("SelectV2", holds, zero, one, of=INT32)
    return out.apply("DynamicPartition", item, side, of=BOOL, num_partitions=2), zero, one


def _slice_size(out: Definition, width: str, is_of_an_axis: bool) -> str:
    width = out.apply("Minimum", width, out.constant(_WIDEST))
    if not is_of_an_axis:  # a size of -1 would take all there is
        width = out.apply("Maximum", width, out.constant(0))
    width = out.apply("Cast", width, of=None, types={"SrcT": INT64, "DstT": INT32})
    return out.apply("Pack", out.constant(0, INT32), width, of=INT32, N=2)


def _last_entries(out: Definition, flags: str) -> list[str]:
    """A fixed number of scalars from a vector of any length, and True for those that it lacks."""
    padding, axis = out.constant((True,) * _AXES_APART, BOOL), out.constant(0, INT32)
    padded = out.apply("ConcatV2", padding, flags, axis, of=BOOL, N=2)
    bounds = [out.constant((n,), INT32) for n in (-_AXES_APART, 0, 1)]
    last = out.apply("StridedSlice", padded, *bounds, of=BOOL, types={"Index": INT32}, end_mask=1)
    node = out.node("Unpack", last, types={"T": BOOL}, num=_AXES_APART)
    return [output(node, "Unpack", index) for index in range(_AXES_APART)]


def _slice(out: Definition, *cut: str, **options: Any) -> str:
    return out.apply("Slice", *cut, of=BOOL, types={"Index": INT32}, **options)
