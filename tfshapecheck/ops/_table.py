"""Every op: the function that does the work, and the rule that guards it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.core.errors import did_you_mean
from tfshapecheck.ops import _additions
from tfshapecheck.rules import (
    einsum,
    elementwise,
    indexing,
    layout,
    linalg,
    nn,
    reductions,
    slicing,
    windows,
)


class Entry(NamedTuple):
    function: Callable[..., Any]
    rule: Callable[..., Any]


def _with(rule: Callable[..., Any], paths: str, **fixed: Any) -> dict[str, Entry]:
    """Entries for the functions at these paths under `tf`, each named by its last word."""
    rule = functools.partial(rule, **fixed) if fixed else rule
    return {
        path.rpartition(".")[2]: Entry(operator.attrgetter(path)(tf), rule)
        for path in paths.split()
    }


def _namesakes(rules: Any, paths: str) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for path in paths.split():
        entries |= _with(getattr(rules, path.rpartition(".")[2]), path)
    return entries


_UNARY = """
    abs acos acosh asin asinh atan atanh cast cos cosh exp floor identity logical_not negative
    ones_like round sigmoid sign sin sinh sqrt square stop_gradient tan tanh zeros_like
    bitwise.invert
    math.angle math.ceil math.conj math.digamma math.erf math.erfc math.erfinv math.expm1 math.imag
    math.is_finite math.is_inf math.is_nan math.lgamma math.log math.log1p math.log_sigmoid
    math.real math.reciprocal math.rint math.rsqrt math.softplus
    nn.elu nn.gelu nn.leaky_relu nn.relu nn.relu6 nn.selu nn.softsign
"""
_BINARY = """
    add divide maximum minimum multiply pow subtract truediv logical_and logical_or
    equal greater greater_equal less less_equal not_equal
    math.atan2 math.divide_no_nan math.floordiv math.floormod math.logical_xor math.multiply_no_nan
    math.squared_difference math.xdivy math.xlog1py math.xlogy
    bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor bitwise.left_shift
    bitwise.right_shift
"""
_REDUCTIONS = """
    reduce_sum reduce_prod reduce_mean reduce_min reduce_max reduce_all reduce_any
    math.reduce_variance math.reduce_std reduce_logsumexp
"""
_SCATTERS = """
    tensor_scatter_nd_update tensor_scatter_nd_add tensor_scatter_nd_sub tensor_scatter_nd_min
    tensor_scatter_nd_max
"""
_LOSSES = """
    nn.sigmoid_cross_entropy_with_logits nn.weighted_cross_entropy_with_logits
    nn.softmax_cross_entropy_with_logits nn.sparse_softmax_cross_entropy_with_logits
"""

FAMILIES: dict[str, dict[str, Entry]] = {
    "Elementwise": {
        **_with(elementwise.unary, _UNARY),
        **_with(elementwise.binary, _BINARY),
        "almost_equal": Entry(_additions.almost_equal, elementwise.binary),
        **_namesakes(elementwise, "scalar_mul clip_by_value nn.silu add_n where"),
    },
    "Layout": {
        **_namesakes(
            layout, "reshape transpose reverse squeeze expand_dims fill pad tile broadcast_to"
        ),
        "unbroadcast": Entry(_additions.unbroadcast, layout.unbroadcast),
        **_namesakes(layout, "stack unstack concat split"),
        **_namesakes(slicing, "slice strided_slice"),
        **_namesakes(layout, "nn.depth_to_space nn.space_to_depth signal.frame"),
    },
    "Indexing": {
        **_namesakes(indexing, "gather gather_nd scatter_nd"),
        **_with(indexing.tensor_scatter_nd, _SCATTERS),
        **_namesakes(indexing, "boolean_mask one_hot math.top_k math.invert_permutation"),
        **_namesakes(indexing, "nn.embedding_lookup"),
    },
    "Reductions": {
        **_with(reductions.reduce, _REDUCTIONS),
        **_with(reductions.arg_extreme, "argmin argmax"),
        **_with(reductions.cumulative, "cumsum math.cumprod"),
        **_namesakes(reductions, "nn.moments"),
    },
    "Linear algebra": {
        **_namesakes(linalg, "matmul linalg.matvec tensordot"),
        **_namesakes(einsum, "einsum"),
        **_namesakes(
            linalg, "linalg.cross linalg.trace linalg.diag_part linalg.band_part linalg.det"
        ),
        **_with(linalg.square_to_square, "linalg.inv linalg.cholesky"),
        **_namesakes(linalg, "linalg.lu linalg.qr linalg.solve linalg.triangular_solve"),
    },
    "Neural nets": {
        **_namesakes(windows, "nn.conv1d"),
        **_with(windows.conv, "nn.conv2d", spatial=2),
        **_with(windows.conv, "nn.conv3d", spatial=3),
        **_with(windows.conv_transpose, "nn.conv1d_transpose", spatial=1),
        **_with(windows.conv_transpose, "nn.conv2d_transpose", spatial=2),
        **_with(windows.conv_transpose, "nn.conv3d_transpose", spatial=3),
        **_namesakes(windows, "nn.depthwise_conv2d nn.pool"),
        **_with(windows.window_pool, "nn.max_pool", is_max=True),
        **_with(windows.window_pool, "nn.max_pool1d", spatial=1, is_max=True),
        **_with(windows.window_pool, "nn.max_pool2d", spatial=2, is_max=True),
        **_with(windows.window_pool, "nn.max_pool3d", spatial=3, is_max=True),
        **_with(windows.window_pool, "nn.avg_pool"),
        **_with(windows.window_pool, "nn.avg_pool1d", spatial=1),
        **_with(windows.window_pool, "nn.avg_pool2d", spatial=2),
        **_with(windows.window_pool, "nn.avg_pool3d", spatial=3),
        **_with(windows.morphology, "nn.dilation2d"),
        **_namesakes(windows, "nn.erosion2d"),
        **_with(nn.softmax, "nn.softmax nn.log_softmax"),
        **_namesakes(nn, f"nn.bias_add nn.dropout image.resize {_LOSSES}"),
    },
}
OPS = {name: entry for family in FAMILIES.values() for name, entry in family.items()}


def unknown(name: str) -> str:
    return f"tfshapecheck.ops has no op {name!r}. {did_you_mean(name, OPS)}".strip()
