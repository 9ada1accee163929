"""Raw ops whose arguments or demands differ from those of any function in TensorFlow's API."""

from __future__ import annotations

import functools
from typing import Any

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.core.sizes.terms import Shape, Size, add, dim, div, mul, sub
from tfshapecheck.rules import elementwise, linalg, nn, reductions, windows
from tfshapecheck.rules.calls import Call, Outline, ranked
from tfshapecheck.rules.common import (
    Axes,
    Axis,
    Dims,
    Paddings,
    Shapes,
    Sizes,
    from_left,
    head,
    joined,
    must,
    one_per_axis,
    rule,
    sizes_are,
    tail,
)
from tfshapecheck.rules.windows.geometry import Padding, Steps


def broadcast_all(need: Constraints, operands: Shapes) -> Shape:
    return functools.reduce(functools.partial(elementwise.binary, need), operands)


def reduce(need: Constraints, input: Shape, axes: Axes, keep_dims: bool) -> Shape:
    distinct = dict.fromkeys(from_left(axis, terms.rank(input)) for axis in ranked(axes))
    return reductions.reduce(need, input, tuple(distinct), keep_dims)


def filled(need: Constraints, dims: Dims, *, static: Outline) -> Shape:
    if static is not None and terms.rank(dims) != len(static):  # only the spatial sizes are given
        raise Unsupported
    return dims


def shapes_of(need: Constraints, inputs: Shapes) -> list[Shape]:
    return [(terms.rank(shape),) for shape in inputs]


def steps_between(need: Constraints, start: Size, limit: Size, delta: Size, *, call: Call) -> Shape:
    if not isinstance(delta, int) and call.algebra.canonical(terms.le(0, delta)) is not True:
        raise Unsupported
    return (terms.maximum(sub(0, div(sub(start, limit), delta)), 0),)


def unique(need: Constraints, x: Shape, *, found: Size) -> list[Shape]:
    return [(found,), x, (found,)]


def ensure_shape(need: Constraints, input: Shape, shape: Outline = None) -> Shape:
    if shape is not None and terms.rank(input) == len(shape):
        wanted = tuple(dim(input, i) if size is None else size for i, size in enumerate(shape))
        sizes_are(need, "input", input, wanted, "have the shape that is ensured")
    return input


def variable_gather(
    need: Constraints, indices: Shape, batch_dims: int = 0, *, static: Outline
) -> Any:
    """The variable's shape is not in the graph, but what is left of it shows in the result."""
    if batch_dims or static is None:
        raise Unsupported
    return *ranked(indices), *static[len(ranked(indices)) :]


def unsorted_segments(need: Constraints, data: Shape, segment_ids: Shape, count: Size) -> Shape:
    depth = terms.rank(segment_ids)
    sizes_are(need, "segment_ids", segment_ids, head(data, depth), "match the first axes of data")
    return joined((count,), tail(data, depth))


def select_rows(need: Constraints, condition: Shape, x: Shape, y: Shape) -> Shape:
    """The v1 `where`, whose condition may hold one flag for each row."""
    shape, depth = elementwise.add_n(need, (x, y)), len(ranked(condition))
    wanted = head(shape, depth) if depth < 2 else shape
    sizes_are(need, "condition", condition, wanted, "match x, or its rows")
    return shape


def reverse_sequence(need: Constraints, input: Shape, lengths: Shape, batch_dim: int) -> Shape:
    sizes_are(need, "seq_lengths", lengths, (dim(input, batch_dim),), "match the batch axis")
    return input


def real_fft(need: Constraints, input: Shape, fft_length: Sizes) -> Shape:
    *lengths, last = ranked(fft_length)
    bins = terms.minimum(add(div(last, 2), 1), mul(last, 2))  # none for a length of 0
    return joined(head(input, -len(lengths) - 1), (*lengths, bins))


def bitcast(need: Constraints, input: Shape, *, static: Any) -> Shape:
    return ranked(input)[: len(ranked(static))] + ranked(static)[len(ranked(input)) :]


def samples(need: Constraints, logits: Shape, count: Size) -> Shape:
    return dim(logits, 0), count


def cross_entropy(need: Constraints, logits: Shape, labels: Shape) -> list[Shape]:
    shape = elementwise.binary(need, logits, labels)
    return [head(shape, 1), shape]


def sparse_cross_entropy(need: Constraints, logits: Shape, labels: Shape) -> list[Shape]:
    return [nn.sparse_softmax_cross_entropy_with_logits(need, labels, logits), logits]


def batch_norm(need: Constraints, x: Shape, scale: Shape, data_format: str) -> list[Shape]:
    return [nn.bias_add(need, x, scale, data_format), scale, scale]


def _padding(padding: str, pads: tuple[int, ...]) -> Padding:
    return tuple(zip(pads[::2], pads[1::2], strict=True)) if padding == "EXPLICIT" else padding


def conv(
    need: Constraints,
    input: Shape,
    filters: Shape,
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...],
    explicit_paddings: tuple[int, ...] = (),
    *,
    call: Call,
    is_depthwise: bool = False,
) -> Shape:
    given = need, input, filters, strides, _padding(padding, explicit_paddings), data_format
    if is_depthwise and set(dilations) != {1}:  # which the kernel for CPUs ignores
        raise Unsupported
    if is_depthwise:
        result = windows.depthwise_conv2d(*given)
    else:
        result = windows.conv(*given, dilations, spatial=len(strides) - 2)
    if need.failed or call.algebra.floor:
        return result
    # In place of an empty result, oneDNN's kernels give one with the shape of the input.
    before, after = ranked(input), tuple(map(call.algebra.canonical, ranked(result)))
    is_empty = terms.any_of(terms.eq(size, 0) for size in before + after)
    static = call.outputs[0].shape or [None] * len(after)
    return tuple(
        terms.select(is_empty, call.algebra.atoms.fresh(), new) if new != old and not known else new
        for old, new, known in zip(before, after, static, strict=True)
    )


def pool(
    need: Constraints,
    input: Shape,
    ksize: tuple[int, ...],
    strides: Steps,
    padding: str,
    data_format: str,
    explicit_paddings: tuple[int, ...] = (),
) -> Shape:
    given = ksize, strides, _padding(padding, explicit_paddings), data_format
    return windows.window_pool(need, input, *given, spatial=len(ksize) - 2, is_max=True)


def patches(
    need: Constraints, images: Shape, ksizes: Any, strides: Steps, rates: Steps, padding: str
) -> Shape:
    (_, height, width, _), channels = ksizes, dim(images, -1)
    kernel = height, width, 1, 1
    space = windows.conv(
        need, (*terms.unpack(images, 3), 1), kernel, strides, padding, None, rates, spatial=2
    )
    return joined(head(space, 3), (mul(channels, height * width),))


def space_to_batch(need: Constraints, input: Shape, block: Axes, paddings: Paddings) -> Shape:
    (batch, *rest), block = ranked(input), ranked(block)
    padded = tuple(map(add, rest, map(add, *map(ranked, paddings))))
    is_whole = vectors.each("mod", padded, block)
    sizes_are(need, "input", is_whole, (0,) * len(block), "leave no remainder in its blocks")
    return mul(batch, vectors.product(block)), *map(div, padded, block), *rest[len(block) :]


def batch_to_space(need: Constraints, input: Shape, block: Axes, crops: Paddings) -> Shape:
    (batch, *rest), block = ranked(input), ranked(block)
    space = map(sub, map(mul, rest, block), map(add, *map(ranked, crops)))
    return div(batch, vectors.product(block)), *space, *rest[len(block) :]


def diagonal_matrix(
    need: Constraints, diagonal: Shape, k: Axes, rows: Axis, columns: Axis
) -> Shape:
    offsets: Any = ranked(k)
    if (len(offsets), rows, columns) != (1, -1, -1):
        raise Unsupported
    return joined(head(diagonal, -1), (add(dim(diagonal, -1), abs(offsets[0])),) * 2)


def set_diagonal(need: Constraints, input: Shape, diagonal: Shape, k: Axes) -> Shape:
    wanted = linalg.diag_part(need, input, k)
    if not need.failed:
        sizes_are(need, "diagonal", diagonal, wanted, "fit the input")
    return input


def svd(need: Constraints, input: Shape, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, rows, columns = head(input, -2), dim(input, -2), dim(input, -1)
    least = terms.minimum(rows, columns)
    u, v = (joined(batch, (n, n if full_matrices else least)) for n in (rows, columns))
    return [joined(batch, (least,)), u, v][: 3 if compute_uv else 1]


def eigenvalues(need: Constraints, input: Shape, compute_v: bool) -> list[Shape]:
    return [head(linalg.square_to_square(need, input), -1), input][: 1 + compute_v]


def as_stated(need: Constraints, *, static: Outline) -> Any:
    """For an op whose result matters for its numbers."""
    return static


def zeros_like(need: Constraints, x: Shape, *, call: Call) -> Any:
    return call.inputs[0].items or x


def update_block(need: Constraints, input: Shape, update: Shape) -> Shape:
    _holds_block(need, "update", input, update)
    return input


def take_block(need: Constraints, input: Shape, sizes: Sizes) -> Shape:
    _holds_block(need, "size_indices", input, sizes)
    return sizes


@rule
def _holds_block(need: Constraints, name: str, input: Shape, block: Shape) -> None:
    block = one_per_axis(need, name, block, "input", input)
    facts = "is ", block, " and input has shape ", input
    must(need, vectors.all_le(block, input), name, "fit in input", *facts)


def variable_gather_nd(need: Constraints, indices: Shape, *, static: Outline) -> Any:
    return variable_gather(need, head(indices, -1), static=static)


def variable_scatter(
    need: Constraints, indices: Shape, updates: Shape, *, is_nd: bool = False
) -> list[Shape]:
    rows = ranked(indices)[: -1 if is_nd else None]
    if ranked(updates) and rows:
        found = ranked(updates)[: len(rows)]
        sizes_are(need, "updates", found, rows, "have one slice for each index")
    return []


def look_up(need: Constraints, keys: Shape, default: Shape, *, static: Any) -> Shape:
    """A table whose keys or values are vectors drops an axis, or adds one."""
    if default != () or len(ranked(static)) != terms.rank(keys):
        raise Unsupported
    return keys


def channels(need: Constraints, x: Shape, data_format: str) -> Shape:
    return (dim(x, 1 if data_format == "NCHW" else -1),)


def without_padding(need: Constraints, input: Shape, paddings: Paddings) -> Shape:
    return vectors.each("sub", input, vectors.each("add", *paddings))


def pool_and_places(
    need: Constraints, input: Shape, ksize: tuple[int, ...], strides: Steps, padding: str
) -> list[Shape]:
    return [pool(need, input, ksize, strides, padding, "NHWC")] * 2


def pool_by_inputs(
    need: Constraints, input: Shape, ksize: Steps, strides: Steps, padding: str, data_format: str
) -> Shape:
    return pool(need, input, ksize, strides, padding, data_format)  # type: ignore[arg-type]


def like_first(need: Constraints, x: Shape, *, call: Call) -> list[Shape]:
    return [x] * len(call.outputs)


def offsets(need: Constraints, shapes: Shapes) -> list[Shape]:
    return list(shapes)
