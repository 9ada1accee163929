"""Raw ops on ragged and sparse tensors, and others whose results have sizes from the data."""

from __future__ import annotations

from typing import Any

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.core.sizes.terms import Shape, Size, add, dim, sub
from tfshapecheck.rules import kernels, layout, linalg
from tfshapecheck.rules.calls import Call, Value, ranked
from tfshapecheck.rules.common import Axes, Shapes, Sizes, head, joined, sizes_are, spliced, tail


def from_data(need: Constraints, *, call: Call) -> list[Any]:
    return [
        one.shape and tuple(call.found() if size is None else size for size in one.shape)
        for one in call.outputs
    ]


def partition(need: Constraints, data: Shape, partitions: Shape, *, call: Call) -> list[Shape]:
    depth = terms.rank(partitions)
    sizes_are(need, "partitions", partitions, head(data, depth), "match the first axes of data")
    return [joined((call.found(),), tail(data, depth)) for _ in call.outputs]


def stitch(need: Constraints, parts: Shapes, *, call: Call) -> Shape:
    """`parts` has the indices, and then the data."""
    count = len(parts) // 2
    for at, (indices, data) in enumerate(zip(parts[:count], parts[count:], strict=True)):
        wanted = head(data, terms.rank(indices))
        sizes_are(need, f"indices[{at}]", indices, wanted, "match the first axes of its data")
    listed = [one.numbers for one in call.inputs[:count]]
    places: Any = [place for one in listed for place in ((None,) if one is None else one)]
    is_known = all(type(place) is int for place in places)
    rows = max(places, default=-1) + 1 if is_known else call.found()
    return joined((rows,), tail(parts[count], terms.rank(parts[0])))


def unique_along(need: Constraints, x: Shape, axis: Axes, *, found: Size) -> list[Shape]:
    (at,) = ranked(axis)[:1] or (0,)
    position = terms.select(terms.lt(at, 0), add(at, terms.rank(x)), at)
    return [spliced(x, position, (found,)), (dim(x, at),), (found,)]


def difference(need: Constraints, *, call: Call) -> list[Shape]:
    try:
        return [(len(kept(call, 0)),)] * 2
    except Unsupported:
        return [(call.found(),)] * 2


def kept(call: Call, output: int, *_: Any) -> list[int]:
    """The numbers of the first input that the second lacks, or their positions."""
    pairs = [(n, at) for at, n in enumerate(call.integers(0)) if n not in call.integers(1)]
    return [pair[output] for pair in pairs]


def bins(need: Constraints, input: Shape, size: Size) -> Shape:
    return *ranked(input)[:-1], size


def sparse_bins(need: Constraints, dense_shape: Sizes, size: Size) -> Shape:
    return bins(need, dense_shape, size)


def suppression(
    need: Constraints, boxes: Shape, scores: Shape, most: Size, is_padded: bool, *, call: Call
) -> list[Shape]:
    sizes_are(need, "boxes", boxes, joined(scores, (4,)), "have four sides for each score")
    return [(most if is_padded else call.found(),)] * (len(call.outputs) - 1)


def parsed(need: Constraints, serialized: Shape, *, call: Call) -> list[Any]:
    """The sparse features come first, in three parts each. The dense ones follow."""
    shapes, start = from_data(need, call=call), 3 * call.attr("num_sparse")
    for at in range(start, start + len(call.attr("dense_shapes"))):
        shapes[at] = shapes[at] and ranked(serialized) + shapes[at][len(ranked(serialized)) :]
    return shapes


def characters(need: Constraints, input: Shape, *, found: Size) -> list[Shape]:
    return [(add(vectors.product(input), 1),), (found,), (found,)]


def words_shape(call: Call, output: int, _: Any) -> Any:
    """The numbers in the dense shape of strings that are split."""
    return (dim(call.shape(0), 0), call.found()) if output == 2 else None


def ragged_range(need: Constraints, bounds: Shapes, *, found: Size) -> list[Shape]:
    rows = next((one[0] for one in map(ranked, bounds) if one), 1)
    return [(add(rows, 1),), (found,)]


def ragged_gather(
    need: Constraints, splits: Shapes, values: Shape, indices: Shape, *, call: Call
) -> list[Any]:
    shapes = from_data(need, call=call)
    shapes[-1] = joined((call.found(),), tail(values, 1))
    if ranked(indices):
        shapes[0] = (add(dim(indices, 0), 1),)
    return shapes


def ragged_to_dense(
    need: Constraints, shape: Value, values: Shape, types: tuple[str, ...], *, call: Call
) -> Shape:
    """`shape` has -1 for each size that is left to the data, or is one -1 for all."""
    has_count = types[0] == "FIRST_DIM_SIZE"
    rows = call.size(3) if has_count else sub(dim(call.shape(3), 0), 1)
    natural = rows, *(call.found() for _ in types[has_count:]), *ranked(values)[1:]
    given = call.sizes(0) if ranked(shape.shape) else (-1,) * len(natural)
    pairs = zip(given, natural, strict=False)
    return tuple(terms.select(terms.lt(size, 0), other, size) for size, other in pairs)


def ragged_to_sparse(need: Constraints, splits: Shapes, values: Shape) -> list[Shape]:
    count, rank = vectors.product(values), add(len(splits), terms.rank(values))
    return [(count, rank), (count,), (rank,)]


def bounding_shape(call: Call, output: int, _: Any) -> Any:
    """The numbers in the last result of `ragged_to_sparse`."""
    *splits, values = map(call.shape, range(len(call.inputs)))
    rows = sub(dim(splits[0], 0), 1)
    return (rows, *(call.found() for _ in splits), *ranked(values)[1:]) if output == 2 else None


def reshaped(call: Call, output: int, _: Any) -> Any:
    """The numbers in the new shape of a sparse tensor, where none of the old ones may be 0."""
    if output and (call.algebra.floor or -1 not in call.integers(2)):
        return layout.reshape(Constraints(), call.sizes(1), call.sizes(2))
    return None


def sparse_matmul(need: Constraints, a: Sizes, b: Shape, adjoint_a: bool, adjoint_b: bool) -> Shape:
    return linalg.matmul(need, a, b, adjoint_a, adjoint_b)


def sparse_reduce(need: Constraints, shape: Sizes, axes: Axes, keep_dims: bool) -> Shape:
    return kernels.reduce(need, shape, axes, keep_dims)
