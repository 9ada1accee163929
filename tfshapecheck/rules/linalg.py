"""Ops on matrices, which are the last two axes of a tensor."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    all_of,
    any_of,
    dim,
    eq,
    le,
    lt,
    maximum,
    minimum,
    rank,
    repeat,
    sub,
)
from tfshapecheck.core.sizes.vectors import flag, gather
from tfshapecheck.rules.common import (
    Contraction,
    Dims,
    at_least,
    axes_of,
    broadcast,
    head,
    insist,
    joined,
    known_size,
    must,
    rank_at_least,
    rank_is,
    rule,
    size_is,
    sizes_are,
    without,
)


def _matrices(need: Constraints, name: str, shape: Shape) -> tuple[Shape, Size, Size]:
    """The batch axes, the rows and the columns."""
    rank_at_least(need, name, shape, 2)
    return head(shape, -2), dim(shape, -2), dim(shape, -1)


def _squares(need: Constraints, name: str, shape: Shape) -> tuple[Shape, Size]:
    batch, rows, columns = _matrices(need, name, shape)
    size_is(need, name, shape, -1, rows, "be square in its last two axes")
    return batch, known_size(rows, columns)


def _operand(
    need: Constraints, name: str, shape: Shape, transpose: bool, adjoint: bool
) -> tuple[Shape, int, int]:
    """The batch axes, and which axes serve as the rows and the columns."""
    demand = f"not be set with adjoint_{name}"
    insist(need, not (transpose and adjoint), f"transpose_{name}", demand, "is")
    batch = _matrices(need, name, shape)[0]
    return (batch, -1, -2) if transpose or adjoint else (batch, -2, -1)


@rule
def matmul(
    need: Constraints,
    a: Shape,
    b: Shape,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Shape:
    a_batch, rows, a_inner = _operand(need, "a", a, transpose_a, adjoint_a)
    b_batch, b_inner, columns = _operand(need, "b", b, transpose_b, adjoint_b)
    size_is(need, "b", b, b_inner, dim(a, a_inner), "match the inner size of a")
    batch = broadcast(need, "b", b_batch, a_batch, "have batch axes that broadcast with those of a")
    return joined(batch, (dim(a, rows), dim(b, columns)))


@rule
def matvec(
    need: Constraints, a: Shape, b: Shape, transpose_a: bool = False, adjoint_a: bool = False
) -> Shape:
    a_batch, rows, inner = _operand(need, "a", a, transpose_a, adjoint_a)
    rank_at_least(need, "b", b, 1)
    size_is(need, "b", b, -1, dim(a, inner), "match the inner size of a")
    batch = broadcast(
        need, "b", head(b, -1), a_batch, "have batch axes that broadcast with those of a"
    )
    return joined(batch, (dim(a, rows),))


@rule
def tensordot(need: Constraints, a: Shape, b: Shape, axes: Contraction) -> Shape:
    if isinstance(axes, int):
        at_least(need, "axes", axes, 0)
        for name, shape in (("a", a), ("b", b)):
            facts = "is ", axes, f" and {name} has rank ", rank(shape)
            insist(need, le(axes, rank(shape)), "axes", f"not exceed the rank of {name}", *facts)
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    of_a, of_b = axes
    found = "names ", of_a, " and ", of_b
    insist(need, eq(rank(of_a), rank(of_b)), "axes", "name as many axes of a as of b", *found)
    free_a = without(a, axes_of(need, of_a, "a", rank(a), "axes"))
    free_b = without(b, axes_of(need, of_b, "b", rank(b), "axes"))
    with need.ours():
        sizes_are(need, "b", gather(b, of_b), gather(a, of_a), "match a along the contracted axes")
    return joined(free_a, free_b)


@rule
def cross(need: Constraints, a: Shape, b: Shape) -> Shape:
    rank_at_least(need, "a", a, 1)
    size_is(need, "a", a, -1, 3, "have a last size of 3")
    sizes_are(need, "b", b, a, "have the shape of a")
    return a


@rule
def trace(need: Constraints, x: Shape) -> Shape:
    return _matrices(need, "x", x)[0]


@rule
def diag_part(need: Constraints, input: Shape, k: Dims = (0,), padding_value: Shape = ()) -> Shape:
    batch, rows, columns = _matrices(need, "input", input)
    rank_is(need, "padding_value", padding_value, 0)
    low, high = dim(k, 0), dim(k, -1)
    is_band = all_of([le(1, rank(k)), le(rank(k), 2), le(low, high)])
    insist(need, is_band, "k", "be one diagonal, or the lowest and the highest", "is ", k)
    holds = all_of(
        any_of([eq(one, 0), all_of([lt(sub(0, rows), one), lt(one, columns)])])
        for one in (low, high)
    )
    facts = "is ", k, " and a matrix is ", (rows, columns)
    must(need, holds, "k", "name diagonals that input has", *facts)
    longest = minimum(add(rows, minimum(high, 0)), sub(columns, maximum(low, 0)))
    return joined(batch, repeat(add(sub(high, low), 1), flag(lt(low, high))), (longest,))


@rule
def band_part(need: Constraints, input: Shape) -> Shape:
    """A band may be wider than the matrix: XLA takes that, though the other kernels do not."""
    _matrices(need, "input", input)
    return input


@rule
def det(need: Constraints, input: Shape) -> Shape:
    return _squares(need, "input", input)[0]


@rule
def square_to_square(need: Constraints, input: Shape) -> Shape:
    _squares(need, "input", input)
    return input


@rule
def lu(need: Constraints, input: Shape) -> list[Shape]:
    batch, size = _squares(need, "input", input)
    return [input, joined(batch, (size,))]


@rule
def qr(need: Constraints, input: Shape, full_matrices: bool = False) -> list[Shape]:
    batch, rows, columns = _matrices(need, "input", input)
    inner = rows if full_matrices else minimum(rows, columns)
    return [joined(batch, (rows, inner)), joined(batch, (inner, columns))]


@rule
def solve(need: Constraints, matrix: Shape, rhs: Shape) -> Shape:
    batch, rhs_batch = _system(need, matrix, rhs)
    sizes_are(need, "rhs", rhs_batch, batch, "have the batch axes of matrix")
    return rhs


@rule
def triangular_solve(need: Constraints, matrix: Shape, rhs: Shape) -> Shape:
    batch, rhs_batch = _system(need, matrix, rhs)
    demand = "have batch axes that broadcast with those of matrix"
    return joined(broadcast(need, "rhs", rhs_batch, batch, demand), (dim(rhs, -2), dim(rhs, -1)))


def _system(need: Constraints, matrix: Shape, rhs: Shape) -> tuple[Shape, Shape]:
    batch, size = _squares(need, "matrix", matrix)
    rhs_batch = _matrices(need, "rhs", rhs)[0]
    size_is(need, "rhs", rhs, -2, size, "have as many rows as matrix")
    return batch, rhs_batch
