"""Ops that move elements without looking at them."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    all_of,
    any_of,
    dim,
    div,
    eq,
    le,
    mod,
    mul,
    ne,
    rank,
    select,
    sub,
)
from tfshapecheck.core.sizes.vectors import (
    all_le,
    choose,
    compress,
    counts,
    each,
    every,
    gather,
    iota,
    product,
    total,
    with_length,
)
from tfshapecheck.rules.common import (
    Axes,
    Axis,
    AxisList,
    Dims,
    Paddings,
    Parts,
    Shapes,
    Sizes,
    all_alike,
    at_least,
    axes_of,
    axis_of,
    best_known,
    ceil_div,
    fits,
    insist,
    must,
    one_of,
    one_per_axis,
    rank_at_least,
    rank_is,
    rule,
    size_is,
    spliced,
)


@rule
def reshape(need: Constraints, tensor: Shape, shape: Dims) -> Shape:
    holes = _holes(need, "shape", shape)
    elements, given = product(tensor), product(shape)
    divides = all_of([terms.lt(given, 0), eq(mod(elements, given), 0)])
    is_possible = _may_divide(shape, elements) and _may_divide(tensor, given)
    facts = "is ", shape, " and tensor has ", elements, " elements"
    demand = "hold as many elements as tensor"
    must(need, is_possible and any_of([eq(given, elements), divides]), "shape", demand, *facts)
    # Beside a 0, TensorFlow infers the -1 from the sizes that are not 0.
    beside_0 = div(product(each("max", tensor, 1)), product(each("max", shape, 1)))
    return choose(holes, select(eq(given, 0), beside_0, div(elements, sub(0, given))), shape)


def _may_divide(sizes: Shape, count: Size) -> bool:
    """Whether the product of `sizes` may be `count`, going by those that are known."""
    if isinstance(sizes, tuple) and isinstance(count, int) and count > 0:
        return mod(count, product(tuple(n for n in sizes if isinstance(n, int)))) == 0
    return True


def _holes(need: Constraints, name: str, sizes: Shape) -> Shape:
    """Flags the size that is left to be inferred."""
    at_least(need, name, sizes, -1)
    holes = each("eq", sizes, -1)
    insist(need, le(total(holes), 1), name, "hold -1 at most once", "is ", sizes)
    return holes


@rule
def transpose(need: Constraints, a: Shape, perm: AxisList | None = None) -> Shape:
    if perm is None:
        return gather(a, each("sub", -1, iota(rank(a))))
    perm = one_per_axis(need, "perm", perm, "a", a)
    axes_of(need, perm, "a", rank(perm), "perm")
    return gather(a, perm)


@rule
def reverse(need: Constraints, tensor: Shape, axis: AxisList) -> Shape:
    axes_of(need, axis, "tensor", rank(tensor))
    return tensor


@rule
def squeeze(need: Constraints, input: Shape, axis: Axes | None = None) -> Shape:
    if axis is None or axis == ():
        return compress(input, each("sub", input, 1))
    positions = axes_of(need, axis, "input", rank(input), distinct=False)
    sizes = gather(input, axis)
    facts = "has ", sizes, " along ", axis
    must(need, every(each("eq", sizes, 1)), "input", "have size 1 along axis", *facts)
    return compress(input, each("eq", counts(positions, rank(input)), 0))


@rule
def expand_dims(need: Constraints, input: Shape, axis: Axes) -> Shape:
    insist(need, eq(rank(axis), 1), "axis", "be one axis", "is ", axis)
    position = axis_of(need, dim(axis, 0), "the result", add(rank(input), 1))
    return spliced(input, position, (1,), removed=0)


@rule
def fill(need: Constraints, dims: Dims, value: Shape = ()) -> Shape:
    at_least(need, "dims", dims, 0)
    is_one = any_of([eq(rank(value), 0), terms.same(value, (1,))])
    must(need, is_one, "value", "be one number", "has shape ", value)
    return dims


@rule
def pad(
    need: Constraints,
    tensor: Shape,
    paddings: Paddings,
    mode: str = "CONSTANT",
    constant_values: Shape = (),
) -> Shape:
    mode = str(mode).upper()
    one_of(need, "mode", mode, ("CONSTANT", "REFLECT", "SYMMETRIC"))
    before = one_per_axis(need, "paddings", paddings[0], "tensor", tensor)
    after = with_length(paddings[1], rank(before))
    facts = "adds ", before, " before and ", after, " after"
    must(need, all_of([all_le(0, before), all_le(0, after)]), "paddings", "not be negative", *facts)
    if mode == "CONSTANT":
        rank_is(need, "constant_values", constant_values, 0)
    else:
        most = each("sub", tensor, int(mode == "REFLECT"))
        limit = "be below" if mode == "REFLECT" else "not exceed"
        holds = all_of([all_le(before, most), all_le(after, most)])
        must(need, holds, "paddings", f"{limit} the sizes of tensor in mode {mode}", *facts)
    return each("add", each("add", before, after), tensor)


@rule
def tile(need: Constraints, input: Shape, multiples: Sizes) -> Shape:
    multiples = one_per_axis(need, "multiples", multiples, "input", input)
    at_least(need, "multiples", multiples, 0)
    return each("mul", multiples, input)


@rule
def broadcast_to(need: Constraints, input: Shape, shape: Sizes) -> Shape:
    at_least(need, "shape", shape, 0)
    fits(need, "input", input, shape, "shape")
    return shape


@rule
def unbroadcast(need: Constraints, input: Shape, shape: Sizes) -> Shape:
    at_least(need, "shape", shape, 0)
    fits(need, "shape", shape, input, "input")
    return shape


@rule
def stack(need: Constraints, values: Shapes, axis: int = 0) -> Shape:
    if not values and axis == 0:
        return (0,)
    shape = all_alike(need, "values", values)
    position = axis_of(need, axis, "the result", add(rank(shape), 1))
    return spliced(shape, position, (len(values),), removed=0)


@rule
def unstack(need: Constraints, value: Shape, num: int | None = None, axis: int = 0) -> list[Shape]:
    """Gives one shape for all outputs if their number is unknown."""
    position = axis_of(need, axis, "value", rank(value))
    if num is not None:
        at_least(need, "num", num, 0)
        size_is(need, "value", value, axis, num, "have size num along axis")
    count = dim(value, axis) if num is None else num
    return [spliced(value, position, ())] * (count if isinstance(count, int) else 1)


@rule
def concat(need: Constraints, values: Shapes, axis: Axis) -> Shape:
    insist(need, bool(values), "values", "hold a tensor", "is empty")
    common, *others = values
    if not others:
        return common
    count = next((len(shape) for shape in values if isinstance(shape, tuple)), rank(common))
    position = axis_of(need, axis, "values", count)
    for index, shape in enumerate(values):
        facts = "has rank ", rank(shape), ", not ", count
        insist(
            need, eq(rank(shape), count), f"values[{index}]", "have the rank of the others", *facts
        )
    common, along = with_length(common, count), each("eq", iota(count), position)
    for index, shape in enumerate(others, 1):
        holds = every(choose(along, 1, each("eq", common, shape)))
        unlike = "has shape ", shape, " beside ", common, " and axis is ", axis
        must(need, holds, f"values[{index}]", "match those before it except along axis", *unlike)
        common = best_known(common, shape)
    return spliced(common, position, (total(tuple(dim(shape, axis) for shape in values)),))


@rule
def split(
    need: Constraints,
    value: Shape,
    num_or_size_splits: Parts,
    axis: Axis = 0,
    num: int | None = None,
) -> list[Shape]:
    name, parts = "num_or_size_splits", num_or_size_splits
    position, size = axis_of(need, axis, "value", rank(value)), dim(value, axis)
    facts = "is ", parts, " and that size is ", size
    if isinstance(parts, int):
        at_least(need, name, parts, 1)
        must(need, eq(mod(size, parts), 0), name, "divide the size of value along axis", *facts)
        return [spliced(value, position, (div(size, parts),))] * parts
    insist(need, ne(rank(parts), 0), name, "hold a size", "is empty")
    if num is not None:
        insist(
            need, eq(rank(parts), num), name, "hold num sizes", "is ", parts, " and num is ", num
        )
        parts = with_length(parts, num)
    holes = _holes(need, name, parts)
    left = sub(size, add(total(parts), total(holes)))
    holds = any_of([eq(left, 0), all_of([eq(total(holes), 1), le(0, left)])])
    must(need, holds, name, "add up to the size of value along axis", *facts)
    sizes = choose(holes, left, parts)
    return [spliced(value, position, (one,)) for one in sizes] if isinstance(sizes, tuple) else []


@rule
def depth_to_space(
    need: Constraints, input: Shape, block_size: int, data_format: str = "NHWC"
) -> Shape:
    (height, width, depth), rest = _blocks(need, input, block_size, data_format)
    area = block_size * block_size
    facts = "has ", depth, " and block_size is ", block_size
    must(
        need, eq(mod(depth, area), 0), "input", "have a multiple of block_size**2 channels", *facts
    )
    return _image(
        input, data_format, mul(height, block_size), mul(width, block_size), div(depth, area), rest
    )


@rule
def space_to_depth(
    need: Constraints, input: Shape, block_size: int, data_format: str = "NHWC"
) -> Shape:
    (height, width, depth), rest = _blocks(need, input, block_size, data_format)
    holds = all_of(eq(mod(size, block_size), 0) for size in (height, width))
    facts = "has ", (height, width), " and block_size is ", block_size
    must(need, holds, "input", "have a height and a width that block_size divides", *facts)
    area = block_size * block_size
    return _image(
        input, data_format, div(height, block_size), div(width, block_size), mul(depth, area), rest
    )


def _blocks(
    need: Constraints, input: Shape, block_size: int, data_format: str
) -> tuple[tuple[Size, Size, Size], tuple[Size, ...]]:
    """Height, width and channels; and the axis that the format NCHW_VECT_C adds."""
    one_of(need, "data_format", data_format, ("NHWC", "NCHW", "NCHW_VECT_C"))
    at_least(need, "block_size", block_size, 2)
    _, a, b, c, *rest = rank_is(need, "input", input, 5 if data_format == "NCHW_VECT_C" else 4)
    return ((a, b, c) if data_format == "NHWC" else (b, c, a)), tuple(rest)


def _image(
    input: Shape, data_format: str, height: Size, width: Size, depth: Size, rest: tuple[Size, ...]
) -> Shape:
    inner = (height, width, depth) if data_format == "NHWC" else (depth, height, width)
    return dim(input, 0), *inner, *rest


@rule
def frame(
    need: Constraints,
    signal: Shape,
    frame_length: Size,
    frame_step: Size,
    pad_end: bool = False,
    pad_value: Shape = (),
    axis: Axis = -1,
) -> Shape:
    rank_at_least(need, "signal", signal, 1)
    position, samples = axis_of(need, axis, "signal", rank(signal)), dim(signal, axis)
    at_least(need, "frame_length", frame_length, 0)
    at_least(need, "frame_step", frame_step, 1)
    if pad_end:
        rank_is(need, "pad_value", pad_value, 0)
        count = ceil_div(samples, frame_step)
    else:
        count = terms.maximum(0, add(div(sub(samples, frame_length), frame_step), 1))
    return spliced(signal, position, (count, frame_length))
