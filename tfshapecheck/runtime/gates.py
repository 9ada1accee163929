"""Makes XLA refuse to compile a broken contract, since it drops every Assert.

A gate slices a constant, by an amount that is out of range exactly when the condition is false.
XLA tests that range wherever it knows the sizes, and lets it pass where they depend on data.
In a plain graph Grappler removes the gates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfshapecheck.core import terms
from tfshapecheck.core.encoding import utf8
from tfshapecheck.core.program import Program
from tfshapecheck.runtime.definitions import BOOL, INT32, INT64, node_of, output
from tfshapecheck.runtime.lowering import Lowering
from tfshapecheck.runtime.origins import Origin

_WIDEST = 2**31 - 1  # XLA's bounds on dynamic sizes are int32
_AXES_APART = 8

_Cut = tuple[str, str, str]  # a tensor, and the start and the size of a slice of it


class Gates:
    """The gates of one program. Without `origins`, XLA is out of the question and it has none."""

    def __init__(
        self, program: Program, origins: Sequence[Origin] | None, place: str, lowering: Lowering
    ) -> None:
        self._program, self._place = program, place
        self._lowering, self._out = lowering, lowering.out
        self._origins: list[Origin] = []  # of each step
        for op, args in program.steps:
            if op in terms.INPUTS:
                found = [origins[args[0]] if origins else Origin.EXAMPLE]
            else:
                found = [] if op == "const" else [self._origins[arg] for arg in args]
            self._origins.append(max(found, default=Origin.SHAPES))

    def add(self, last: str, only: Origin | None = None) -> str:
        """Adds the gates after the node `last`, and returns the node that is now last."""
        program = self._program
        gates: list[str] = []
        for check in program.checks:
            words = "".join(piece if isinstance(piece, str) else "?" for piece in check.message)
            says = utf8(
                "; ".join(filter(None, [f"{program.subject}: {words}", self._place]))
            ).decode()
            # One gate each, since a size that depends on data disables its whole slice. They run in
            # order, so that the error is the one that the other modes give first.
            for condition in program.conditions([check]):
                origin = self._origins[condition]
                if origin is Origin.EXAMPLE or only not in (None, origin):
                    continue
                if origin is Origin.SHAPES and (cut := self._cut_that_shows_sizes(condition)):
                    last = node_of(self._slice(*cut, name="gate", says=says, after=[last]))
                for holds in self._parts(condition):
                    cut = self._cut(holds, origin)
                    gates.append(self._slice(*cut, name="gate", says=says, after=[last]))
                    last = node_of(gates[-1])
        return self._keep(gates) if gates else last

    def _keep(self, gates: Sequence[str]) -> str:
        """XLA prunes what no stateful op waits for, and its MLIR bridge what no such op reads.

        Of the three, only Grappler sees that this Assert's condition is true whatever it reads.
        """
        true = self._out.constant(True, BOOL)
        read = self._lowering.every(self._lowering.concat(*gates, of=BOOL))
        condition = self._out.apply("LogicalOr", read, true, of=None)
        return self._out.node("Assert", condition, true, types={"T": [BOOL]})

    def _cut(self, holds: str, origin: Origin) -> _Cut:
        """Takes one element: the MLIR bridge may fold a slice that takes none, unchecked."""
        out = self._out
        zero, one = (out.constant((n,), INT32) for n in (0, 1))
        item = out.constant((True,), BOOL)
        if origin is Origin.SHAPES:
            return (
                item,
                out.apply("SelectV2", holds, zero, out.constant((-1,), INT32), of=INT32),
                one,
            )
        # XLA would recompile for each value that a slice's start is computed from. This op asks
        # for no constant, yet has a result of static size whenever it is given one.
        side = out.apply("SelectV2", holds, zero, one, of=INT32)
        return out.apply("DynamicPartition", item, side, of=BOOL, num_partitions=2), zero, one

    def _cut_that_shows_sizes(self, condition: int) -> _Cut | None:
        """For an equality: cuts to the smaller size, then asks for the larger."""
        out, steps = self._out, self._program.steps
        has_excuses = steps[condition].op == "any"
        options = steps[condition].args if has_excuses else [condition]
        equalities = [steps[option].args for option in options if steps[option].op == "eq"]
        if not equalities:
            return None
        # Of `n == t or n == 1`, the first says more.
        sides = min(equalities, key=lambda sides: steps[sides[1]].op == "const")
        sizes = [self._slice_size(side) for side in sides]
        smaller, larger = (out.apply(pick, *sizes, of=INT32) for pick in ("Minimum", "Maximum"))
        if has_excuses:
            holds = self._lowering.tensor(condition)
            larger = out.apply("SelectV2", holds, smaller, larger, of=INT32)
        start, empty = out.constant((0, 0), INT32), out.constant((), BOOL, shape=(0, _WIDEST))
        return self._slice(empty, start, smaller), start, larger

    def _slice_size(self, step: int) -> str:
        out, (op, args) = self._out, self._program.steps[step]
        if op == "const":
            return out.constant((0, min(max(args[0], 0), _WIDEST)), INT32)
        width = out.apply("Minimum", self._lowering.tensor(step), out.constant(_WIDEST))
        width = out.apply("Cast", width, of=None, types={"SrcT": INT64, "DstT": INT32})
        size = out.apply("Pack", out.constant(0, INT32), width, of=INT32, N=2)
        return out.apply("Maximum", size, out.constant(0, INT32), of=INT32)

    def _parts(self, condition: int) -> list[str]:
        """The condition; of two shapes also the rank and each axis, in case one depends on data."""
        parts = [self._lowering.tensor(condition)]
        if condition in self._lowering.agreements:
            lengths, entries = self._lowering.agreements[condition]
            parts += [lengths, *self._last_entries(entries)]
        return parts

    def _last_entries(self, flags: str) -> list[str]:
        """A fixed number of scalars from a vector of any length, and True for those it lacks."""
        out = self._out
        padding, axis = out.constant((True,) * _AXES_APART, BOOL), out.constant(0, INT32)
        padded = out.apply("ConcatV2", padding, flags, axis, of=BOOL, N=2)
        bounds = [out.constant((n,), INT32) for n in (-_AXES_APART, 0, 1)]
        last = out.apply(
            "StridedSlice", padded, *bounds, of=BOOL, types={"Index": INT32}, end_mask=1
        )
        node = out.node("Unpack", last, types={"T": BOOL}, num=_AXES_APART)
        return [output(node, "Unpack", index) for index in range(_AXES_APART)]

    def _slice(self, *cut: str, **options: Any) -> str:
        return self._out.apply("Slice", *cut, of=BOOL, types={"Index": INT32}, **options)
