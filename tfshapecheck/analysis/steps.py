"""One op as the kinds of finding see it, and the hints that it gives its results."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfshapecheck.analysis import flows, regrouping
from tfshapecheck.analysis.axes import (
    MOST_FACTORS,
    MOST_ROOTS,
    Axis,
    Batch,
    Factor,
    Hints,
    Source,
    Unit,
    batch_of,
    hints_of,
    is_flat,
    is_unit,
    plain,
    resized,
)
from tfshapecheck.analysis.flows import Descent, Flow, Slot
from tfshapecheck.analysis.report import Finding, title
from tfshapecheck.core.sizes.terms import Size, Term
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules import (
    einsum,
    elementwise,
    indexing,
    kernels,
    layout,
    linalg,
    reductions,
    slicing,
)
from tfshapecheck.rules.calls import Call, Value
from tfshapecheck.rules.registry import RAW_OPS

if TYPE_CHECKING:
    from tfshapecheck.analysis.judging import Judge

BROADCASTS = (elementwise.binary, kernels.broadcast_all)
ELEMENTWISE = (*BROADCASTS, elementwise.unary, elementwise.add_n, kernels.select_rows)
CONTRACTIONS = (linalg.matmul, einsum.einsum)
REDUCTIONS = (kernels.reduce, reductions.arg_extreme)
SLICES = (slicing.slice, slicing.strided_slice)
MOVES = (
    *(layout.reshape, layout.transpose, layout.squeeze, layout.expand_dims),
    *(layout.tile, layout.broadcast_to, kernels.ensure_shape, *SLICES),
)

_SIZED = (layout.fill, layout.tile, layout.broadcast_to, kernels.filled, kernels.steps_between)
_KERAS_LAYERS = os.path.join("keras", "src", "layers", "")


class Step:
    def __init__(
        self,
        judge: Judge,
        node: Node,
        call: Call | None,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
    ) -> None:
        self.judge, self.node, self.inputs, self.outputs = judge, node, inputs, outputs
        rule: Any = RAW_OPS[node.type].rule if call else None
        self.rule = getattr(rule, "func", rule)
        self.arguments = call.arguments if call else {}
        self.flow = flows.flow(node.type, call) if call and inputs else Flow()
        self.operands = list(map(hints_of, inputs))
        self.is_move = self.rule in MOVES or node.type == "Cast"
        self.roots = frozenset[int]().union(*(one.roots for one in self.operands))
        if len(self.roots) > MOST_ROOTS:
            self.roots = frozenset(sorted(self.roots)[-MOST_ROOTS:])
        self.results = list(map(self._result, range(len(outputs))))

    def axis(self, slot: Slot) -> Axis:
        return self.operands[slot[0]].axes[slot[1]]

    def add_note(self, note: Any) -> None:
        """Leaves a suspicion on the first result."""
        if note is not None and self.results and not self.results[0].note(type(note)):
            self.results[0] = self.results[0]._replace(notes=(*self.results[0].notes, note))

    def note(self, kind: type[Any]) -> Any:
        """The first of this type that an operand has."""
        return next((one.note(kind) for one in self.operands if one.notes and one.note(kind)), None)

    def are_kin(self, a: Factor, b: Factor, least: Batch = Batch.SHARED) -> bool:
        """Whether two factors count the same things."""
        if a.source is None or b.source is None:
            return False
        if a.source is b.source or min(a.batch, b.batch) >= least:
            return True
        canonical = self.judge.facts.canonical
        is_symbol = a.is_input and b.is_input and isinstance(canonical(a.whole), Term)
        return is_symbol and canonical(a.whole) == canonical(b.whole)

    @functools.cached_property
    def subject(self) -> str:
        """Such as "AddV2 of (b, 1) and (b,)"."""
        shapes = " and ".join(map(self.judge.text, self._shown))
        return f"{title(self.node)} of {shapes or 'sizes'}"

    def finding(self, kind: str, message: str, fix: str | None, severity: str = "") -> Finding:
        details = self.judge.origins(self._shown)
        return Finding(kind, message, self.node.line, details, fix, severity)

    def report(self, kind: str, message: str, fix: str, severity: str = "") -> None:
        self.judge.report_once(self.finding(kind, message, fix, severity))

    @functools.cached_property
    def groups(self) -> list[regrouping.Group]:
        """Of a reshape."""
        shapes = self.inputs[0].shape, self.outputs[0].shape if self.outputs else None
        if shapes[0] is None or shapes[1] is None:
            return []
        return regrouping.groups(self.judge.facts, self.operands[0].axes, shapes[1])

    @functools.cached_property
    def is_in_a_keras_layer(self) -> bool:
        return any(_KERAS_LAYERS in file for file in self.node.library_files())

    @property
    def _shown(self) -> list[Value]:
        shown = zip(self.inputs, self.operands, strict=True)
        is_data = self.rule in BROADCASTS and any(one.shape for one in self.inputs)
        return [value for value, hints in shown if value.numbers is None or hints.roots or is_data]

    def _result(self, index: int) -> Hints:
        shape, known = self.outputs[index].shape or (), self.flow.outputs
        descents = known[index] if index < len(known) else None
        axes: Sequence[Axis | None]
        if self.rule is layout.reshape:
            axes = self._reshaped(shape)
        elif self.rule in (layout.tile, layout.broadcast_to):
            axes = self._repeated(shape)
        elif self.rule is layout.squeeze and not self.arguments.get("axis"):
            axes = [axis for axis in self.operands[0].axes if not is_unit(axis)]
        else:
            axes = list(map(self._descended, descents or (), shape))
        axes = axes if len(axes) == len(shape) else [None] * len(shape)
        first = self.operands[0] if self.operands else Hints()
        is_shifted = first.made_by == "Range" and self.node.type in ("AddV2", "Sub")
        is_shifted = is_shifted and not self.operands[1].axes  # these are still positions
        is_same = self.is_move and (self.rule not in SLICES or self._keeps_all(shape))
        return Hints(
            tuple(map(self._completed, axes, shape)),
            self.roots,
            first.made_by if self.is_move or is_shifted else self.node.type,
            first.stem if is_same else object(),
            self.rule in (*CONTRACTIONS, *REDUCTIONS) or any(o.is_summary for o in self.operands),
        )

    def _keeps_all(self, shape: Sequence[Size]) -> bool:
        old = self.inputs[0].shape or ()
        return [size for size in old if size != 1] == [size for size in shape if size != 1]

    def _descended(self, descent: Descent, size: Size) -> Axis | None:
        if not descent.slots:
            return None
        slot = max(descent.slots, key=self._weight) if descent.slots[1:] else descent.slots[0]
        axis, operand = self.axis(slot), self.operands[slot[0]]
        if size == 1 and is_unit(axis):
            return self._unit(axis, operand)
        if not descent.is_exact and size != self.inputs[slot[0]].shape[slot[1]]:  # type: ignore[index]
            return self._cut_or_joined(descent, axis, size)
        if not self.is_move and any(one.is_constant or one.mark for one in axis):
            is_kept = self.rule in ELEMENTWISE and all(is_flat(self.axis(s)) for s in descent.slots)
            axis = tuple(
                one._replace(is_constant=one.is_constant and is_kept, mark=None) for one in axis
            )
        return resized(axis, size)

    def _cut_or_joined(self, descent: Descent, axis: Axis, size: Size) -> Axis | None:
        """It counts the same things as before, but not as many."""
        if size == 1 or is_unit(axis):
            return None
        canonical, count = self.judge.facts.canonical, len(descent.slots)
        lengths = {canonical(self.inputs[index].shape[at]) for index, at in descent.slots}  # type: ignore[index]
        if self.rule is layout.concat and batch_of(axis) and len(lengths) == 1:
            return (Factor(None, count, count), *axis)[-MOST_FACTORS:]
        if axis[1:] and canonical(regrouping.size_of(axis[1:])) == size:
            return axis[1:]
        return plain(size, axis[0].source) if len(axis) == 1 and axis[0].source else None

    def _weight(self, slot: Slot) -> Any:
        """Of axes that are lined up, the one that says most gives the result its factors."""
        axis, has_data = self.axis(slot), bool(self.operands[slot[0]].roots)
        if is_unit(axis):
            return False, has_data, axis[0].unit
        known = [one for one in axis if one.source and not one.source.is_guess]
        return True, bool(known), not is_flat(axis), any(one.is_input for one in known), len(known)

    def _unit(self, axis: Axis, operand: Hints) -> Axis:
        """An axis of size 1 that is handed on."""
        if self.is_move or self.rule in ELEMENTWISE or not self.roots:
            return axis
        if not operand.roots:
            return plain(1, self._source(Unit.COLUMN))
        is_weight = operand.made_by is None and axis[0].unit is Unit.COLUMN
        if self.rule in CONTRACTIONS and not is_weight:  # such as a sequence of one step
            return plain(1, self._source(Unit.INCIDENTAL))
        return axis

    def _reshaped(self, shape: Sequence[Size]) -> list[Axis | None]:
        dealt = iter([axis for group in self.groups for axis in group.axes])
        old, canonical = self.operands[0].axes, self.judge.facts.canonical
        found = [None if canonical(size) == 1 else next(dealt, None) for size in shape]
        if found and (rows := found[0]) and rows[1:] and rows[0].batch and rows != old[0]:
            found[0] = (rows[0]._replace(merged_at=self.node.line), *rows[1:])
        # The axes of size 1 stay what they were, if they keep their places from either end.
        for at, size in enumerate(shape):
            for was in (at - len(shape), at) if size == 1 else ():
                if not found[at] and -len(old) <= was < len(old) and is_unit(old[was]):
                    found[at] = old[was]
        return found

    def _repeated(self, shape: Sequence[Size]) -> list[Axis | None]:
        old = self.operands[0].axes
        old = (plain(1),) * (len(shape) - len(old)) + old
        found: list[Axis | None] = []
        for at, (axis, size) in enumerate(zip(old, shape, strict=False)):
            copies = self.arguments["multiples"][at] if self.rule is layout.tile else 1
            if is_unit(axis) and size != 1:
                found.append((self._made(size)[0]._replace(is_constant=True),))
            elif copies != 1:
                found.append(
                    (Factor(None, copies, copies, is_constant=True), *axis)[-MOST_FACTORS:]
                )
            else:
                found.append(resized(axis, size))
        return found

    def _completed(self, axis: Axis | None, size: Size) -> Axis:
        if axis is None:
            return self._made(size)
        if not self.roots or size == 1 or any(one.source for one in axis):
            return axis
        is_own = isinstance(size, int) and self._has_a_weight()
        source = self._source() if is_own else self._made(size)[0].source
        return (Factor(source, size, size, is_constant=is_flat(axis)),)

    def _made(self, size: Size) -> Axis:
        if size == 1:
            return plain(1, self._source(self._new_unit()) if self.roots else None)
        # Tracing may have read the number from the static shape of an input.
        is_guessed = self.roots or self.rule in _SIZED or isinstance(size, Term)
        source = self.judge.source_of(size) if is_guessed else None
        return plain(size, source or (self._source() if self.roots else None))

    def _has_a_weight(self) -> bool:
        """Its sizes are its own, unlike those of a constant that is shaped like the examples."""
        if self.rule in ELEMENTWISE or self.rule is indexing.gather or self.is_move:
            return False
        return not any(
            batch_of(self.axis(slot))
            for pair in self.flow.meetings
            for slot in pair
            if not all(self.operands[index].roots for index, _ in pair)
        )

    def _new_unit(self) -> Unit:
        if self.rule is kernels.reduce:
            return Unit.KEPT
        if self.rule in (*SLICES, layout.split) and not self.arguments.get("new_axis_mask"):
            return Unit.SLICED
        if not self.is_move and self.rule not in (layout.stack, *_SIZED):
            return Unit.INCIDENTAL
        return Unit.LIBRARY if self.is_in_a_keras_layer else Unit.ASKED

    def _source(self, unit: Unit = Unit.ASKED) -> Source:
        return Source(self.node.type, self.node.line, unit=unit)
