"""The facts, names and findings of one run, to which ops are fed one at a time."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from tfshapecheck.analysis import axes, contracts
from tfshapecheck.analysis.axes import Batch, Hints, Source, Unit
from tfshapecheck.analysis.demands import Demands
from tfshapecheck.analysis.findings import (
    coincidence,
    mixes_examples,
    no_effect,
    scramble,
    self_broadcast,
    squeeze,
)
from tfshapecheck.analysis.judging import Judge, Scope
from tfshapecheck.analysis.report import LineShape
from tfshapecheck.analysis.steps import SLICES, Step
from tfshapecheck.core.report import Location
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.facts import Applied, Facts
from tfshapecheck.inference.graphs import Node
from tfshapecheck.inference.records import Record
from tfshapecheck.rules import kernels
from tfshapecheck.rules.calls import Element, Static, Value
from tfshapecheck.rules.registry import IDENTITIES, RAW_OPS, SHAPE_READS

_KINDS = (scramble, self_broadcast, coincidence, no_effect, mixes_examples, squeeze)
_UNSHOWN = ("Const", "Identity", "Placeholder", "ReadVariableOp")
DATASET_READS = (
    "IteratorGetNext",
    "IteratorGetNextSync",
    "OptionalGetValue",
    "MultiDeviceIteratorGetNextFromShard",
)


class _Suspicions(Facts):
    common_hints = staticmethod(axes.common)


class Stream(Judge):
    """`batch` is the name of the batch axis, if it has an unusual one."""

    def __init__(self, batch: str | None = None) -> None:
        super().__init__(_Suspicions(floor=1), batch)
        self.demands = Demands(self)
        self.requires = self.demands.requires
        self.unfollowed: dict[object, str] = {}  # the type of each op
        self.on_op: Callable[[Node, Sequence[Value], Applied], None] | None = None
        self._shown: dict[Location, tuple[str, Value, Facts, tuple[Scope, ...]]] = {}
        self._roots = itertools.count()

    def inputs(
        self,
        tensors: Sequence[tuple[Static, str]],
        is_batched: bool = False,
        at: Location | None = None,
    ) -> list[Value]:
        """Tensors that were not seen before, with their labels. `is_batched` is about axis 0."""
        shapes = [static.shape or () for static, _ in tensors]
        batches = [Batch.DECLARED] * len(shapes) if is_batched else _guessed_batches(shapes)
        rows = (
            self.facts.atoms.fresh() if is_batched else None
        )  # the same for all that leave it open
        return [
            self._input(*one, batch, rows, at) for one, batch in zip(tensors, batches, strict=True)
        ]

    def _input(
        self, static: Static, label: str, batch: Batch, rows: Term | None, at: Location | None
    ) -> Value:
        shape, found = static.shape or (), []
        for axis, known in enumerate(shape):
            size = rows if known is None and not axis else known
            size = self.facts.atoms.fresh() if size is None else size
            is_column = 0 < axis == len(shape) - 1 and static.element is not Element.INTEGER
            source = Source(f"axis {axis} of {label}", at, f"{label}[{axis}]", len(shape), axis)
            source.unit = Unit.COLUMN if is_column else Unit.INCIDENTAL
            is_batch = source.label == self.batch
            source.batch = Batch.DECLARED if is_batch else Batch.NO if axis else batch
            self.introduce(size, source)
            found.append(axes.plain(size, source))
        hints = Hints(tuple(found), frozenset([next(self._roots)]), stem=object())
        sizes = None if static.shape is None else tuple(axis[0].size for axis in found)
        return self.facts.completed(Value(sizes, hints=hints), static)

    def parameter(self, static: Static) -> Value:
        """A weight or a constant, whose axes are plain numbers."""
        return self.facts.unknown(static)

    def apply(
        self, node: Node, inputs: Sequence[Value], is_running: bool = True, is_guarded: bool = False
    ) -> Sequence[Value]:
        """Follows an op that calls no function, and reports what is wrong with it.

        An op that is pruned can neither fail nor vouch for anything. `is_guarded` says that
        `sc.ops` has checked this op, and that XLA compiles it.
        """
        if node.type in DATASET_READS:
            labelled = [(one, f"element{index}") for index, one in enumerate(node.outputs)]
            # A batched dataset leaves the size of its last batch open; any other gets a guess.
            is_batched = all(one.shape and one.shape[0] is None for one in node.outputs)
            return self.inputs(labelled, is_batched, node.line)
        if self.scopes and self.scopes[0].function is None:
            self.places[None] = node
        applied = self.facts.apply(node, inputs)
        outputs, call, is_followed = applied
        if self.on_op:
            self.on_op(node, inputs, applied)
        if node.type in IDENTITIES or node.type in SHAPE_READS or not inputs:
            return outputs
        is_followed |= squeeze.drops_every_unit(node)
        outputs = self._supposed(node, inputs, applied)
        if not is_followed and not _undoes_a_broadcast(node):
            self.unfollowed[id(node)] = node.type
        has_demands = call and (call.need.failed or call.need.deferred)
        if not has_demands and not _has_axes_to_follow(inputs, outputs):
            return outputs
        step = Step(self, node, call, inputs, outputs)
        if is_running and (not has_demands or self.demands.hold(step, call, is_guarded)):  # type: ignore[arg-type]
            for kind in _KINDS if outputs else ():
                kind.look(step)
        outputs = [v._replace(hints=h) for v, h in zip(outputs, step.results, strict=True)]
        self.show(node, outputs)
        return outputs

    def _supposed(self, node: Node, inputs: Sequence[Value], applied: Applied) -> Sequence[Value]:
        """The results of the few ops whose shapes are easier to suspect than to prove."""
        outputs, call, _ = applied
        rule = RAW_OPS[node.type].rule if call and outputs else None
        if squeeze.drops_every_unit(node):
            return squeeze.supposed(inputs, outputs)
        if rule in SLICES:
            return [self.demands.with_single_rows(node, outputs[0])]
        if call and rule is kernels.cross_entropy:
            # TensorFlow's static shape overlooks that one row of labels broadcasts.
            both = terms.broadcast(call.shape(0), call.shape(1))
            if isinstance(both, tuple):
                return [outputs[0]._replace(shape=both[:1]), *outputs[1:]]
        return outputs

    def check(self, record: Record, values: Sequence[Value | None]) -> None:
        """Takes in a contract that is checked eagerly, with a value for each of its rows."""
        contracts.apply_eagerly(self, record, values)

    def finish(self, results: Sequence[Value]) -> None:
        """Reports the suspicions that were waiting for the next use of these tensors."""
        for hints in filter(None, (one.hints for one in results)):
            for note in hints.notes:
                if finding := getattr(note, "at_the_end", None):
                    self.report_once(finding)

    def show(self, node: Node, outputs: Sequence[Value]) -> None:
        is_shown = outputs and outputs[0].shape and outputs[0].numbers is None
        if is_shown and node.type not in _UNSHOWN and (line := node.line):
            self._shown[line] = node.type, outputs[0], self.facts, self.scopes

    def line_shapes(self) -> tuple[LineShape, ...]:
        naming = functools.cache(self.naming)
        return tuple(
            LineShape(line, op, self.text(value, naming(scopes, facts), False))
            for line, (op, value, facts, scopes) in self._shown.items()
        )


def _guessed_batches(shapes: Sequence[tuple[int | None, ...]]) -> list[Batch]:
    """The batch is the leading axis that at least half of the inputs share with the first."""
    ranked = [shape for shape in shapes if shape]
    alike = [shape for shape in ranked if shape[0] == ranked[0][0]]

    def guess(shape: tuple[int | None, ...]) -> Batch:
        if shape not in alike or 2 * len(alike) < len(ranked):
            return Batch.NO
        # Any two unknown sizes look alike, so there the next axes must agree as well.
        peers = [one for one in alike if shape[0] or one[: len(shape)] == shape[: len(one)]]
        is_image = len(shape) == 3 and (shape[-1] in (1, 3) or shape[0] == 3)
        alone = Batch.LIKELY if len(shape) > 2 and not is_image else Batch.GUESSED
        return Batch.SHARED if len(peers) > 1 else alone

    return list(map(guess, shapes))


def _has_axes_to_follow(inputs: Sequence[Value], outputs: Sequence[Value]) -> bool:
    """Arithmetic on sizes has none."""
    if any(one.hints for one in inputs):
        return True
    has_a_symbol = any(isinstance(size, Term) for one in outputs for size in one.shape or ())
    return has_a_symbol or any(one.shape and not one.follows_sizes for one in outputs)


def _undoes_a_broadcast(node: Node) -> bool:
    """A gradient sums over axes that only a run can tell, and then restores a known shape."""
    source = node.inputs[1][0] if node.type == "Sum" else node
    return source.type == "BroadcastGradientArgs"
