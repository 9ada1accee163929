"""Ops that take indices, or give them."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints, Range
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    all_of,
    any_of,
    dim,
    le,
    lt,
    ne,
    negate,
    part,
    rank,
    sub,
)
from tfshapecheck.core.sizes.vectors import total, with_length
from tfshapecheck.rules.common import (
    UNKNOWN,
    Axis,
    Shards,
    Sizes,
    at_least,
    axis_of,
    ceil_div,
    from_left,
    head,
    insist,
    is_empty,
    joined,
    must,
    rank_at_least,
    rank_is,
    rule,
    sizes_are,
    spliced,
    tail,
)


@rule
def gather(
    need: Constraints, params: Shape, indices: Shape, axis: Axis | None = None, batch_dims: int = 0
) -> Shape:
    rank_at_least(need, "params", params, 1)
    facts = "is ", batch_dims, " and indices has rank ", rank(indices)
    demand = "not exceed the rank of indices"
    insist(need, le(abs(batch_dims), rank(indices)), "batch_dims", demand, *facts)
    axis = batch_dims if axis is None else axis
    position, batch = (
        axis_of(need, axis, "params", rank(params)),
        from_left(batch_dims, rank(indices)),
    )
    if batch_dims:
        early = "is ", axis, " and batch_dims is ", batch_dims
        with need.ours():
            insist(need, le(batch, position), "axis", "come after the batch axes", *early)
        _same_batch(need, params, indices, batch)
    need.ranges.append(Range("indices", 0, dim(params, axis)))
    return spliced(params, position, tail(indices, batch))


def _same_batch(need: Constraints, params: Shape, indices: Shape, count: Size) -> None:
    sizes_are(
        need, "indices", head(indices, count), head(params, count), "have the batch axes of params"
    )


@rule
def gather_nd(
    need: Constraints,
    params: Shape,
    indices: Shape,
    batch_dims: int = 0,
    bad_indices_policy: str = "",
) -> Shape:
    at_least(need, "batch_dims", batch_dims, 0)
    for name, shape in (("params", params), ("indices", indices)):
        facts = "has rank ", rank(shape), " and batch_dims is ", batch_dims
        insist(need, lt(batch_dims, rank(shape)), name, "have an axis after the batch axes", *facts)
    if batch_dims:
        with need.ours():
            _same_batch(need, params, indices, batch_dims)
    block = indexed(need, "params", tail(params, batch_dims), indices, bad_indices_policy)
    holds = any_of([negate(is_empty(params)), is_empty(head(indices, -1))])
    must(need, holds, "params", "not be empty, unless nothing is gathered", "has shape ", params)
    return joined(head(indices, -1), block)


def indexed(need: Constraints, of: str, shape: Shape, indices: Shape, policy: str = "") -> Shape:
    """The shape of what one row of `indices` picks out of `shape`."""
    depth = dim(indices, -1)
    facts = "each row indexes ", depth, " of ", rank(shape)
    insist(need, le(depth, rank(shape)), "indices", f"index no more axes than {of} has", *facts)
    if policy != "IGNORE":
        need.ranges.append(Range("indices", 0, with_length(head(shape, depth), depth)))
    return tail(shape, depth)


@rule
def scatter_nd(
    need: Constraints, indices: Shape, updates: Shape, shape: Sizes, bad_indices_policy: str = ""
) -> Shape:
    at_least(need, "shape", shape, 0)
    return _scatter(need, "shape", shape, indices, updates, bad_indices_policy)


@rule
def tensor_scatter_nd(
    need: Constraints, tensor: Shape, indices: Shape, updates: Shape, bad_indices_policy: str = ""
) -> Shape:
    return _scatter(need, "tensor", tensor, indices, updates, bad_indices_policy)


def _scatter(
    need: Constraints, name: str, shape: Shape, indices: Shape, updates: Shape, policy: str
) -> Shape:
    insist(need, le(1, rank(shape)), name, "have an axis", "has none")
    rank_at_least(need, "indices", indices, 1)
    rank_at_least(need, "updates", updates, 1)
    empty = [is_empty(one) for one in (indices, updates, shape)]
    holds = any_of([all_of(empty[:2]), all_of(map(negate, empty))])
    facts = "the shapes are ", indices, ", ", updates, " and ", shape
    demand = f"be empty along with updates, or else neither they nor {name} may be"
    must(need, holds, "indices", demand, *facts)
    wanted = joined(head(indices, -1), indexed(need, name, shape, indices, policy))
    sizes_are(
        need, "updates", updates, wanted, "have one slice of the result for each row of indices"
    )
    return shape


@rule
def boolean_mask(
    need: Constraints,
    tensor: Shape,
    mask: Shape,
    axis: Axis | None = None,
    *,
    found: Size = UNKNOWN,
) -> Shape:
    rank_at_least(need, "mask", mask, 1)
    axis = 0 if axis is None else axis
    position = axis_of(need, axis, "tensor", rank(tensor))
    stop = add(position, rank(mask))
    holds = ne(add(axis, rank(mask)), 0)
    must(need, holds, "axis", "not be negative if mask reaches the last axis", "is ", axis)
    with need.ours():
        sizes_are(need, "mask", mask, part(tensor, position, stop), "match tensor from axis on")
    return joined(head(tensor, position), (found,), tail(tensor, stop))


@rule
def one_hot(
    need: Constraints,
    indices: Shape,
    depth: Size,
    on_value: Shape | None = None,
    off_value: Shape | None = None,
    axis: int | None = None,
) -> Shape:
    at_least(need, "depth", depth, 0)
    for name, value in (("on_value", on_value), ("off_value", off_value)):
        if value is not None:
            rank_is(need, name, value, 0)
    axis = -1 if axis is None else axis
    at_least(need, "axis", axis, -1)
    position = axis_of(need, axis, "the result", add(rank(indices), 1))
    need.ranges.append(Range("indices", -1, depth))  # -1 is the documented way to get no class
    return spliced(indices, position, (depth,), removed=0)


@rule
def top_k(need: Constraints, input: Shape, k: Size = 1) -> list[Shape]:
    rank_at_least(need, "input", input, 1)
    at_least(need, "k", k, 0)
    facts = "is ", k, " and that size is ", dim(input, -1)
    must(need, le(k, dim(input, -1)), "k", "not exceed the last size of input", *facts)
    return [joined(head(input, -1), (k,))] * 2


@rule
def invert_permutation(need: Constraints, x: Shape) -> Shape:
    (count,) = rank_is(need, "x", x, 1)
    need.ranges.append(Range("x", 0, count, distinct=True))
    return (count,)


@rule
def embedding_lookup(need: Constraints, params: Shards, ids: Shape) -> Shape:
    insist(need, bool(params), "params", "hold a tensor", "is empty")
    row = tail(params[0], 1)
    for index, shard in enumerate(params):
        name = f"params[{index}]" if len(params) > 1 else "params"
        rank_at_least(need, name, shard, 1)
        if index:
            sizes_are(need, name, tail(shard, 1), row, "have the row shape of params[0]")
    counts = tuple(dim(shard, 0) for shard in params)
    rows = total(counts)
    even = tuple(ceil_div(sub(rows, index), len(params)) for index in range(len(params)))
    if len(params) > 1:
        with need.ours():
            sizes_are(
                need, "params", counts, even, "share the rows evenly, with any extra ones first"
            )
    need.ranges.append(Range("ids", 0, rows))
    return joined(ids, row)
