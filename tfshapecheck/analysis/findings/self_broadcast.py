"""A size that spreads against itself, as in `[b] - [b, 1]`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfshapecheck.analysis.report import Finding, title
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Size, Term
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import SizeTuple, Value

if TYPE_CHECKING:
    from tfshapecheck.analysis.judging import Judge

_LAYOUTS = ("BroadcastTo", "ExpandDims", "Fill", "Pack", "Reshape", "Transpose")
# The sizes that these give owe nothing to a new axis in their input.
_CONTRACTIONS = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum")


class SelfBroadcasts:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._outer_products: dict[Size, list[Node]] = {}

    def look(self, node: Node, operands: Sequence[Value]) -> None:
        shapes = [one.shape for one in operands if one.shape and not one.hints]
        for long, short in itertools.permutations(shapes, 2):
            if len(long) > len(short) and (size := self._doubled(long, short)) is not None:
                text = self._judge.naming().text
                message = (
                    f"{title(node)} of {text(long)} and {text(short)}: {text(size)} broadcasts"
                    f" against itself, to {text(terms.broadcast(long, short))}"
                )
                self._judge.report(Finding.at(node, "self-broadcast", message), node)
                self._outer_products.setdefault(size, []).append(node)

    def allow(self, shape: SizeTuple) -> None:
        """A contract that asks for a size twice shows that it was doubled on purpose."""
        sizes = list(map(self._judge.facts.canonical, shape)) if self._outer_products else []
        for size in sizes:
            for node in self._outer_products.pop(size, ()) if sizes.count(size) > 1 else ():
                self._judge.findings.pop(node, None)

    def _doubled(self, long: SizeTuple, short: SizeTuple) -> Size | None:
        """The size that each operand spreads along another axis."""
        padded, canonical = (1,) * (len(long) - len(short)) + short, self._judge.facts.canonical
        pairs = list(zip(map(canonical, long), map(canonical, padded), strict=True))
        spread = {a for a, b in pairs if b == 1 and isinstance(a, Term)}
        return next((b for a, b in pairs if a == 1 and b in spread), None)


def with_new_axes(node: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> Sequence[Value]:
    """Hints at each result that has an axis of size 1 because the caller asked for it."""
    if not any(1 in (one.shape or ()) for one in outputs):
        return outputs
    is_new = node.type not in _CONTRACTIONS and any(one.hints for one in inputs)
    if node.type in ("StridedSlice", "Slice"):
        before, after = ((one[0].shape or ()).count(1) for one in (inputs, outputs))
        is_new |= bool(node.attr("new_axis_mask")) or after > before
    is_new |= bool(node.attr("keep_dims")) or node.type in _LAYOUTS
    return [one._replace(hints=is_new) for one in outputs]
