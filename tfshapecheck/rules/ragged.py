"""What the ops demand of ragged tensors, for which TensorFlow has implementations of its own.

These rules give no output shape. Each shape has a known rank, and `RAGGED` at a ragged axis.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.matching.constraints import RAGGED, Constraints, RowLengths
from tfshapecheck.core.sizes.terms import (
    Condition,
    Shape,
    Size,
    all_of,
    any_of,
    eq,
    le,
    ne,
    rank,
    repeat,
    same,
)
from tfshapecheck.rules import elementwise, indexing, layout, linalg, nn, reductions
from tfshapecheck.rules.common import (
    Parts,
    axes_of,
    axis_of,
    from_left,
    insist,
    must,
    rule,
    size_is,
)

Ranked: TypeAlias = tuple[Size, ...]


class RaggedShape(tuple[Size, ...]):
    lengths: Mapping[int, RowLengths]  # of the rows along each ragged axis
    flat: Ranked  # the shape of the flat values


def _lengths(shape: Ranked, axis: int) -> Shape:
    assert isinstance(shape, RaggedShape)
    return shape.lengths[axis % len(shape)]()


def _agree(a: Ranked, a_axis: int, b: Ranked, b_axis: int) -> Condition:
    """Whether two axes have rows of the same lengths, given that they have as many rows."""
    if a[a_axis] != RAGGED:
        return _agree(b, b_axis, a, a_axis) if b[b_axis] == RAGGED else eq(a[a_axis], b[b_axis])
    own = _lengths(a, a_axis)
    return same(own, _lengths(b, b_axis) if b[b_axis] == RAGGED else repeat(b[b_axis], rank(own)))


def _match(
    need: Constraints, name: str, shape: Ranked, other: Ranked, axes: range, demand: str
) -> None:
    for axis in axes:
        if RAGGED in (shape[axis], other[axis]):
            facts = "the rows along axis ", axis, " differ in length"
            must(need, _agree(shape, axis, other, axis), name, demand, *facts, axis=axis)
        else:
            size_is(need, name, shape, axis, other[axis], demand)
        if need.failed:
            return


def _same_rank(need: Constraints, name: str, shape: Ranked, other: Ranked, of: str) -> None:
    facts = "has rank ", len(shape), ", not ", len(other)
    insist(need, len(shape) == len(other), name, f"have the rank of {of}", *facts)


def _broadcast(need: Constraints, name: str, a: Ranked, b: Ranked, demand: str) -> None:
    """A ragged axis never stretches, even if each row has one element."""
    # For each of the two, whether an outer axis stretches, which repeats or drops its rows.
    repeats: list[Condition] = [False, False]
    for axis in range(-max(len(a), len(b)), 0):
        sizes = [shape[axis] if -axis <= len(shape) else 1 for shape in (a, b)]
        excused = any_of(
            repeats[side] if size == RAGGED else eq(size, 1) for side, size in enumerate(sizes)
        )
        if excused is not True:
            holds = any_of([excused, _agree(a, axis, b, axis)])
            facts = (
                ("the rows along its axis ", len(a) + axis, " differ in length")
                if RAGGED in sizes
                else (a, " and ", b, " do not broadcast")
            )
            if not must(need, holds, name, demand, *facts, axis=len(a) + axis):
                return
        repeats = [
            any_of([repeats[side], all_of([eq(sizes[side], 1), ne(sizes[1 - side], 1)])])
            for side in (0, 1)
        ]


def binary(need: Constraints, x: Ranked, y: Ranked) -> None:
    _broadcast(need, "y", y, x, "broadcast with x")


def sigmoid_cross_entropy(need: Constraints, labels: Ranked, logits: Ranked) -> None:
    _broadcast(need, "labels", labels, logits, "broadcast with logits")


@rule
def where(need: Constraints, condition: Ranked, x: Ranked | None, y: Ranked | None) -> None:
    if x is None or y is None:
        elementwise.where(need, condition, x, y)
        return
    binary(need, x, y)
    for name, shape in (("x", x), ("y", y)):
        _broadcast(need, "condition", condition, shape, f"broadcast with {name}")


@rule
def add_n(need: Constraints, inputs: tuple[Ranked, ...]) -> None:
    """A dense input is added to the flat values."""
    (_, first), *others = (one for one in enumerate(inputs) if isinstance(one[1], RaggedShape))
    for index, shape in others:
        _same_rank(need, f"inputs[{index}]", shape, first, "the others")
        _match(need, f"inputs[{index}]", shape, first, range(len(first)), "match the others")


def _join(need: Constraints, values: tuple[Ranked, ...], axis: Size, added: int) -> None:
    """From `axis` to the last ragged axis the values may differ, since the result is ragged."""
    ragged = [shape for shape in values if isinstance(shape, RaggedShape)]
    model = ragged[0]
    position = axis_of(need, axis, "the result", len(model) + added)
    if not isinstance(position, int):
        return  # TensorFlow asks for a constant
    inner = max(position, *(len(shape) - len(shape.flat) for shape in ragged)) + 1
    for index, shape in enumerate(values):
        name = f"values[{index}]"
        _same_rank(need, name, shape, model, "the others")
        if shape is not model:
            _match(need, name, shape, model, range(position), "match the others before axis")
            _match(need, name, shape, model, range(inner, len(model)), "match the others' elements")


@rule
def concat(need: Constraints, values: tuple[Ranked, ...], axis: Size) -> None:
    if len(values) > 1:
        _join(need, values, axis, added=0)


@rule
def stack(need: Constraints, values: tuple[Ranked, ...], axis: int) -> None:
    _join(need, values, axis, added=1)


@rule
def reverse(need: Constraints, tensor: Ranked, axis: Shape) -> None:
    axes_of(need, axis, "tensor", len(tensor), distinct=False)


@rule
def squeeze(need: Constraints, input: Ranked, axis: Shape | None) -> None:
    positions = axes_of(need, () if axis is None else axis, "input", len(input), distinct=False)
    for one in positions if isinstance(positions, tuple) else ():
        if isinstance(one, int):
            ones = (1,) * len(input)
            _match(need, "input", input, ones, range(one, one + 1), "have size 1 along axis")


@rule
def split(
    need: Constraints, value: Ranked, num_or_size_splits: Parts, axis: Size, num: int | None
) -> None:
    if num_or_size_splits == 1:
        return  # TensorFlow looks at nothing else
    position = axis_of(need, axis, "value", len(value))
    if isinstance(position, int):
        holds = value[position] != RAGGED
        insist(need, holds, "value", "not be ragged along axis", "axis is ", axis)
        layout.split(need, value, num_or_size_splits, axis, num)


@rule
def gather(
    need: Constraints, params: Ranked, indices: Ranked, axis: Size | None, batch_dims: int
) -> None:
    batch = from_left(batch_dims, len(indices)) if -len(indices) <= batch_dims else batch_dims
    assert isinstance(batch, int)
    shared = range(min(batch, len(params), len(indices)))
    _match(need, "indices", indices, params, shared, "have the batch axes of params")
    indexing.gather(need, params, params[: len(shared)] + indices[len(shared) :], axis, batch)


@rule
def gather_nd(
    need: Constraints, params: Ranked, indices: Ranked, batch_dims: int, **policy: str
) -> None:
    holds = bool(indices) and indices[-1] != RAGGED
    insist(need, holds, "indices", "end in an axis that is not ragged", "has shape ", indices)
    if not batch_dims and isinstance(indices[-1], int):  # TensorFlow takes no other
        indexing.indexed(need, "params", params, indices, *policy.values())


@rule
def matmul(need: Constraints, a: Ranked, b: Ranked, **flags: bool) -> None:
    """The batch axes do not broadcast."""
    insist(need, le(2, len(a)), "a", "have rank at least 2", "has rank ", len(a))
    _same_rank(need, "b", b, a, "a")
    _match(need, "b", b, a, range(len(a) - 2), "have the batch axes of a")
    a_inner = -2 if flags["transpose_a"] or flags["adjoint_a"] else -1
    b_inner = -1 if flags["transpose_b"] or flags["adjoint_b"] else -2
    demand = "match the inner size of a"
    if RAGGED not in (a[a_inner], b[b_inner]):
        size_is(need, "b", b, b_inner, a[a_inner], demand)
    elif a[a_inner] != b[b_inner] or a_inner == b_inner == -2:
        holds = _agree(a, a_inner, b, b_inner)
        must(need, holds, "b", demand, "the rows differ in length", axis=len(b) + b_inner)


def dropout(need: Constraints, x: Ranked, rate: Shape, noise_shape: Shape | None) -> None:
    must(need, noise_shape is None, "noise_shape", "be None if x is ragged", "is given")
    nn.dropout(need, x, rate)


def resize(need: Constraints, images: Ranked, size: Shape, preserve_aspect_ratio: bool) -> None:
    if must(need, len(images) == 4, "images", "have rank 4", "has rank ", len(images)):
        nn.resize(need, (1, 1, 1, 1), size)


class Variant(NamedTuple):
    """The rule for calls in which some of these `parameters` are ragged."""

    rule: Callable[..., Any]
    parameters: tuple[str, ...]


def _on_flat_values(dense: Callable[..., Any], name: str) -> Variant:
    def flattened(need: Constraints, **given: Any) -> None:
        dense(need, **given | {name: given[name].flat})

    return Variant(flattened, (name,))


# These compare no size that may be ragged, so the dense rule serves.
_UNCHANGED: dict[Callable[..., Any], str] = {
    elementwise.scalar_mul: "x",
    layout.expand_dims: "input",
    layout.tile: "input",
    indexing.one_hot: "indices",
    indexing.embedding_lookup: "ids",
    reductions.reduce: "input_tensor",
    reductions.cumulative: "x",
    nn.softmax: "logits",
}

VARIANTS: dict[Callable[..., Any], Variant] = {
    **{dense: Variant(dense, (name,)) for dense, name in _UNCHANGED.items()},
    elementwise.clip_by_value: _on_flat_values(elementwise.clip_by_value, "t"),
    elementwise.silu: _on_flat_values(elementwise.silu, "features"),
    layout.reshape: _on_flat_values(layout.reshape, "tensor"),
    elementwise.binary: Variant(binary, ("x", "y")),
    elementwise.where: Variant(where, ("condition", "x", "y")),
    elementwise.add_n: Variant(add_n, ("inputs",)),
    layout.concat: Variant(concat, ("values",)),
    layout.stack: Variant(stack, ("values",)),
    layout.reverse: Variant(reverse, ("tensor",)),
    layout.squeeze: Variant(squeeze, ("input",)),
    layout.split: Variant(split, ("value",)),
    indexing.gather: Variant(gather, ("params", "indices")),
    indexing.gather_nd: Variant(gather_nd, ("params", "indices")),
    linalg.matmul: Variant(matmul, ("a", "b")),
    nn.dropout: Variant(dropout, ("x",)),
    nn.resize: Variant(resize, ("images",)),
    nn.sigmoid_cross_entropy_with_logits: Variant(sigmoid_cross_entropy, ("labels", "logits")),
}
