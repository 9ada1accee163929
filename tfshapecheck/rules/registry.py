"""Every op that has a rule: its functions in `sc.ops`, and its raw ops in a graph.

A raw op's rule must give the result's shape whenever the op runs, for sizes 0 and 1 too, since
checks are dropped on the strength of it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.rules import (
    contents,
    einsum,
    elementwise,
    indexing,
    kernels,
    layout,
    linalg,
    lists,
    nn,
    reductions,
    slicing,
    uneven,
    windows,
)
from tfshapecheck.rules.calls import Element
from tfshapecheck.rules.contents import each, moved, of_shape, unchanged, whole
from tfshapecheck.rules.raw import Contents, RawOp, Rule
from tfshapecheck.rules.signatures import signature


class Function(NamedTuple):
    path: str  # under `tf`
    rule: Rule
    family: str  # its heading in the manual


FUNCTIONS: dict[str, Function] = {}  # by their names in `sc.ops`
RAW_OPS: dict[str, RawOp] = {}  # by their types


def _add(
    family: str,
    rule: Rule,
    paths: str = "",
    raw: str = "",
    numbers: Contents | Mapping[str, Contents] | None = None,
    *,
    lax: bool = False,
    kernel: Rule | None = None,
    **fixed: Any,
) -> None:
    """Registers `rule`, with its keywords `fixed`.

    `paths` are functions under `tf`. `raw` lists op types, and may end in `:` and their binding.
    `numbers` follows what small results hold; as a dict, it adds op types. `kernel` is the raw ops'
    rule, if they need one of their own.
    """
    rule = functools.partial(rule, **fixed) if fixed else rule
    for path in paths.split():
        FUNCTIONS[path.rpartition(".")[2]] = Function(path, rule, family)
    types, colon, binding = raw.partition(":")
    if isinstance(numbers, Mapping):
        by_type = dict.fromkeys(types.split()) | dict(numbers)
    else:
        by_type = dict.fromkeys(types.split(), numbers)
    for name, follow in by_type.items():
        RAW_OPS[name] = RawOp(kernel or rule, binding if colon else None, follow, lax)


def _negated(a: terms.Size) -> terms.Size:
    return terms.sub(0, a)


def _folded(function: Any) -> Contents:
    return whole(functools.partial(functools.reduce, function))


_FLAG = Element.FLAG
_MASKS = "begin_mask= end_mask= ellipsis_mask= new_axis_mask= shrink_axis_mask="
_WINDOW = "strides= padding= data_format= explicit_paddings="

# fmt: off
op = functools.partial(_add, "Elementwise")
op(elementwise.unary, """
    abs acos acosh asin asinh atan atanh cast cos cosh exp floor identity logical_not negative
    ones_like round sigmoid sign sin sinh sqrt square stop_gradient tan tanh zeros_like
    bitwise.invert
    math.angle math.ceil math.conj math.digamma math.erf math.erfc math.erfinv math.expm1 math.imag
    math.is_finite math.is_inf math.is_nan math.lgamma math.log math.log1p math.log_sigmoid
    math.real math.reciprocal math.rint math.rsqrt math.softplus
    nn.elu nn.gelu nn.leaky_relu nn.relu nn.relu6 nn.selu nn.softsign
    """, """
    Acos Acosh AdjustContrastv2 AdjustHue AdjustSaturation Angle AsString Asin Asinh Atan Atanh
    BesselI0e BesselI1e Bucketize Ceil CheckNumerics CheckNumericsV2 ComplexAbs Conj Cos Cosh
    DeepCopy Digamma Elu Erf Erfc Erfinv Exp Expm1 FFT FFT2D FFT3D FakeQuantWithMinMaxArgs
    FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel Floor HSVToRGB IFFT IFFT2D IFFT3D Imag
    Inv Invert IsFinite IsInf IsNan LRN LeakyRelu Lgamma Log Log1p MaxPool3DGrad MaxPoolGrad Ndtri
    QuantizeAndDequantizeV2 QuantizeAndDequantizeV4 RGBToHSV RandomShuffle Real Reciprocal
    RegexFullMatch RegexReplace Relu Relu6 Rint Roll Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip
    StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Tan Tanh
    TensorStridedSliceUpdate
    BesselI0 BesselI1 BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
    CollectiveReduce CollectiveReduceV2 Dawsn DecodeBase64 Dequantize DrawBoundingBoxesV2
    EncodeBase64 Expint FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient FresnelCos
    FresnelSin GuaranteeConst InplaceAdd InplaceSub InplaceUpdate LRNGrad MaxPoolGradV2
    MaxPoolGradWithArgmax NcclAllReduce PopulationCount QuantizeAndDequantizeV3 Spence
    StatelessShuffle StringToHashBucket UnicodeScript UnicodeTranscode XlaSharding
    """, {
    "Abs": each(lambda a: terms.maximum(a, _negated(a))),
    "Cast": contents.cast,
    "LogicalNot": each(terms.negate, _FLAG),
    "Neg": each(_negated),
    "OnesLike": each(lambda _: 1),
    "Square": each(lambda a: terms.mul(a, a)),
})
op(kernels.zeros_like, "", "ZerosLike", each(lambda _: 0))
op(kernels.like_first, "", "DecodeCSV IsotonicRegression")
op(elementwise.binary, """
    add divide maximum minimum multiply pow subtract truediv logical_and logical_or
    equal greater greater_equal less less_equal not_equal
    math.atan2 math.divide_no_nan math.floordiv math.floormod math.logical_xor math.multiply_no_nan
    math.squared_difference math.xdivy math.xlog1py math.xlogy
    bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor bitwise.left_shift
    bitwise.right_shift almost_equal
    """, """
    Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Igamma Igammac LeftShift Mod MulNoNan
    Polygamma Pow RealDiv RightShift SquaredDifference TruncateDiv TruncateMod Xdivy Xlog1py Xlogy
    Zeta EluGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad
    SoftplusGrad SoftsignGrad SqrtGrad TanhGrad IgammaGradA InvGrad NextAfter RandomGammaGrad
    """, {
    "Add": each(terms.add),
    "AddV2": each(terms.add),
    "FloorDiv": each(terms.div),
    "FloorMod": each(terms.mod),
    "Greater": each(lambda a, b: terms.lt(b, a)),
    "GreaterEqual": each(lambda a, b: terms.le(b, a)),
    "Less": each(terms.lt),
    "LessEqual": each(terms.le),
    "LogicalAnd": each(lambda *both: terms.all_of(both), _FLAG),
    "LogicalOr": each(lambda *both: terms.any_of(both), _FLAG),
    "Maximum": each(terms.maximum),
    "Minimum": each(terms.minimum),
    "Mul": each(terms.mul),
    "Sub": each(terms.sub),
})
# On shapes that do not broadcast, `==` gives one False.
op(elementwise.binary, "", "", {"Equal": each(terms.eq), "NotEqual": each(terms.ne)}, lax=True)
op(elementwise.scalar_mul, "scalar_mul")
op(elementwise.clip_by_value, "clip_by_value", "ClipByValue", kernel=kernels.broadcast_all)
op(elementwise.silu, "nn.silu")
op(elementwise.add_n, "add_n", "AddN AccumulateNV2 ApproximateEqual", lax=True)
op(elementwise.where, "where", "Where")
op(kernels.broadcast_all, "", "SelectV2", contents.select)
op(kernels.broadcast_all, "", "Betainc StringJoin Substr")
op(kernels.select_rows, "", "Select", contents.select, lax=True)
op(kernels.bitcast, "", "Bitcast")

op = functools.partial(_add, "Layout")
op(layout.reshape, "reshape", "Reshape", unchanged)
op(layout.transpose, "transpose", "Transpose ConjugateTranspose: a perm",
   moved(lambda array, call: np.transpose(array(0), call.integers(1))))
op(layout.reverse, "reverse", "ReverseV2",
   moved(lambda array, call: np.flip(array(0), call.integers(1))))
op(layout.squeeze, "squeeze", "Squeeze: input axis=squeeze_dims", unchanged)
op(layout.expand_dims, "expand_dims", "ExpandDims", unchanged)
op(layout.fill, "fill", "Fill", contents.fill)
op(layout.pad, "pad", "Pad PadV2 MirrorPad: tensor paddings mode=")
op(layout.tile, "tile", "Tile", moved(lambda array, call: np.tile(array(0), call.integers(1))))
op(layout.broadcast_to, "broadcast_to", "BroadcastTo")
op(layout.unbroadcast, "unbroadcast")
op(layout.stack, "stack", "Pack: values axis=",
   moved(lambda array, call: np.stack([*map(array, range(len(call.inputs)))], call.attr("axis"))))
op(layout.unstack, "unstack", "Unpack: value num= axis=",
   moved(lambda array, call: list(np.moveaxis(array(0), call.attr("axis"), 0))))
op(layout.concat, "concat", "ConcatV2", moved(lambda array, call: np.concatenate(
    [*map(array, range(len(call.inputs) - 1))], call.integer(-1))))
op(layout.split, "split", "SplitV: value num_or_size_splits axis")
op(layout.split, "", "Split: axis value num_or_size_splits=num_split",
   moved(lambda array, call: np.split(array(1), call.attr("num_split"), call.integer(0))))
op(slicing.slice, "slice", "Slice", contents.block)
op(slicing.strided_slice, "strided_slice", f"StridedSlice: input_ begin end strides {_MASKS}",
   contents.strided)
op(layout.depth_to_space, "nn.depth_to_space", "DepthToSpace: input block_size= data_format=")
op(layout.space_to_depth, "nn.space_to_depth", "SpaceToDepth: input block_size= data_format=")
op(layout.frame, "signal.frame")
op(kernels.space_to_batch, "", "SpaceToBatchND")
op(kernels.batch_to_space, "", "BatchToSpaceND")
op(kernels.ensure_shape, "", "EnsureShape: input shape=", unchanged)
op(kernels.reverse_sequence, "", "ReverseSequence: input lengths batch_dim=", lax=True)
op(kernels.update_block, "", "XlaDynamicUpdateSlice")
op(kernels.take_block, "", "XlaDynamicSlice: input _ sizes")
op(kernels.without_padding, "", "MirrorPadGrad")
op(kernels.offsets, "", "ConcatOffset: _ shapes", contents.offsets)
op(kernels.shapes_of, "", "Shape ShapeN", of_shape(tuple))
op(kernels.steps_between, "", "Range", contents.steps)
op(kernels.filled, "", """
    Empty RandomStandardNormal RandomUniform RandomUniformInt StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformIntV2
    StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 TruncatedNormal
    AvgPool3DGrad AvgPoolGrad Conv2DBackpropInput Conv3DBackpropInputV2
    DepthwiseConv2dNativeBackpropInput StridedSliceGrad ParameterizedTruncatedNormal
    StatelessParameterizedTruncatedNormal StatelessRandomBinomial StatelessRandomGammaV2
    StatelessRandomGammaV3 StatelessRandomPoisson StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 StatelessRandomUniformInt
    """)
op(kernels.as_stated, "", "BroadcastGradientArgs FakeParam PlaceholderWithDefault", {
    "BroadcastArgs": lambda call, *_: terms.broadcast(call.sizes(0), call.sizes(1)),
    "Const": contents.constant,
    "Rank": of_shape(len),
    "Size": of_shape(vectors.product),
    "TensorListLength": lists.length,
})

op = functools.partial(_add, "Indexing")
op(indexing.gather, "gather", "GatherV2: params indices axis batch_dims=", contents.gathered,
   lax=True)
op(indexing.gather_nd, "gather_nd", "GatherNd")
op(indexing.scatter_nd, "scatter_nd", "ScatterNd")
op(indexing.tensor_scatter_nd, """
    tensor_scatter_nd_update tensor_scatter_nd_add tensor_scatter_nd_sub tensor_scatter_nd_min
    tensor_scatter_nd_max
    """, "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin")
op(indexing.boolean_mask, "boolean_mask")
op(indexing.one_hot, "one_hot", "OneHot: indices depth axis=")
op(indexing.top_k, "math.top_k", "TopKV2: input k")
op(indexing.invert_permutation, "math.invert_permutation", "InvertPermutation",
   lambda call, *_: np.argsort(call.integers(0)).tolist())
op(indexing.embedding_lookup, "nn.embedding_lookup")
op(kernels.variable_gather, "", "ResourceGather: _ indices batch_dims=")
op(kernels.variable_gather_nd, "", "ResourceGatherNd: _ indices")
op(kernels.variable_scatter, "", """
    ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul
    ResourceScatterSub ResourceScatterUpdate: _ indices updates""")
op(kernels.variable_scatter, "", """
    ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
    ResourceScatterNdUpdate: _ indices updates""", is_nd=True)
op(kernels.look_up, "", "LookupTableFindV2: _ keys default")
op(kernels.unique, "", "Unique UniqueWithCounts")
op(kernels.unsorted_segments, "", """
    UnsortedSegmentJoin UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum
    """)
op(kernels.samples, "", "Multinomial StatelessMultinomial")
op(lists.from_tensor, "", "TensorListFromTensor")
op(lists.reserve, "", "TensorListReserve")
op(lists.set_item, "", "TensorListSetItem: list _ item resizes=resize_if_index_out_of_bounds")
op(lists.get_item, "", "TensorListGetItem")
op(lists.gather, "", "TensorListGather")
op(lists.stack, "", "TensorListStack")
op(lists.empty, "", "EmptyTensorList")
op(lists.push, "", "TensorListPushBack")
op(lists.pop, "", "TensorListPopBack")
op(lists.resize, "", "TensorListResize")
op(lists.scatter, "", "TensorListScatter TensorListScatterV2")
op(lists.scatter_into, "", "TensorListScatterIntoExistingList")
op(lists.split, "", "TensorListSplit: tensor _ lengths")
op(lists.concat, "", "TensorListConcat TensorListConcatV2")
op(lists.optional, "", "OptionalFromValue OptionalNone")
op(lists.optional_value, "", "OptionalGetValue")
op(uneven.partition, "", "DynamicPartition")
op(uneven.stitch, "", "DynamicStitch ParallelDynamicStitch", contents.stitched)
op(uneven.unique_along, "", "UniqueV2 UniqueWithCountsV2")
op(uneven.difference, "", "ListDiff", uneven.kept)
op(uneven.bins, "", "DenseBincount")
op(uneven.sparse_bins, "", "SparseBincount: _ _ dense_shape size")
op(uneven.suppression, "", """
    NonMaxSuppressionV4 NonMaxSuppressionV5: boxes scores most is_padded=pad_to_max_output_size
    """)
op(uneven.parsed, "", "ParseExampleV2")
op(uneven.characters, "", "UnicodeDecode UnicodeDecodeWithOffsets")
op(uneven.ragged_range, "", "RaggedRange")
op(uneven.ragged_gather, "", "RaggedGather")
op(uneven.ragged_to_dense, "", "RaggedTensorToTensor: shape values types=row_partition_types")
op(uneven.ragged_to_sparse, "", "RaggedTensorToSparse", uneven.bounding_shape)
op(uneven.sparse_matmul, "", "SparseTensorDenseMatMul: _ _ a b adjoint_a= adjoint_b=")
op(uneven.sparse_reduce, "", "SparseReduceMax SparseReduceSum: _ _ shape axes keep_dims=")
op(signature("n _; ; r -> n r; r"), "", "SparseReshape", uneven.reshaped)
op(signature("b -> ? 2; ?; 2"), "", "StringSplit StringSplitV2", uneven.words_shape)
op(uneven.from_data, "", """
    CTCBeamSearchDecoder DecodeAndCropJpeg DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng
    DecodeWav DeserializeManySparse DeserializeSparse EditDistance LookupTableExportV2 MatchingFiles
    ParseSequenceExampleV2 ParseTensor RaggedCross RaggedFillEmptyRows RaggedTensorFromVariant
    SetSize SparseSplit
    """)

op = functools.partial(_add, "Reductions")
op(reductions.reduce, """
    reduce_sum reduce_prod reduce_mean reduce_min reduce_max reduce_all reduce_any
    math.reduce_variance math.reduce_std reduce_logsumexp
    """, "EuclideanNorm Mean: input axes keep_dims=", {
    "All": whole(terms.all_of, _FLAG),
    "Any": whole(terms.any_of, _FLAG),
    "Max": _folded(terms.maximum),
    "Min": _folded(terms.minimum),
    "Prod": whole(vectors.product),
    "Sum": whole(vectors.total),
}, kernel=kernels.reduce)
op(kernels.reduce, "", "ReduceJoin: input axes keep_dims=")
op(reductions.arg_extreme, "argmin argmax", "ArgMax ArgMin: input axis")
op(reductions.cumulative, "cumsum math.cumprod", "Cumprod Cumsum CumulativeLogsumexp: x axis")
op(reductions.moments, "nn.moments")

op = functools.partial(_add, "Linear algebra")
op(linalg.matmul, "matmul", "MatMul: a b transpose_a= transpose_b=")
op(linalg.matmul, "",
   "BatchMatMul BatchMatMulV2 BatchMatMulV3: a b transpose_a=adj_x transpose_b=adj_y")
op(linalg.matvec, "linalg.matvec")
op(linalg.tensordot, "tensordot")
op(einsum.einsum, "einsum", "Einsum: inputs equation=", lax=True)
op(linalg.cross, "linalg.cross", "Cross", lax=True)
op(linalg.trace, "linalg.trace")
op(linalg.diag_part, "linalg.diag_part", "MatrixDiagPartV3: input k")
op(linalg.band_part, "linalg.band_part", "MatrixBandPart")
op(linalg.det, "linalg.det", "MatrixDeterminant")
op(linalg.square_to_square, "linalg.inv linalg.cholesky",
   "Cholesky MatrixInverse MatrixSquareRoot", lax=True)
op(linalg.lu, "linalg.lu", "Lu", lax=True)
op(linalg.qr, "linalg.qr", "Qr: input full_matrices=")
op(linalg.solve, "linalg.solve", "MatrixSolve", lax=True)
op(linalg.triangular_solve, "linalg.triangular_solve", "MatrixTriangularSolve", lax=True)
op(kernels.diagonal_matrix, "", "MatrixDiagV3")
op(kernels.set_diagonal, "", "MatrixSetDiagV3")
op(kernels.svd, "", "Svd: input compute_uv= full_matrices=")
op(kernels.eigenvalues, "", "Eig SelfAdjointEigV2: input compute_v=", lax=True)
op(kernels.real_fft, "", "RFFT RFFT2D RFFT3D")

op = functools.partial(_add, "Neural nets")
op(windows.conv1d, "nn.conv1d")
for n in (2, 3):
    op(windows.conv, f"nn.conv{n}d", f"Conv{n}D: input filters dilations= {_WINDOW}",
       kernel=kernels.conv, spatial=n)
for n in (1, 2, 3):
    op(windows.conv_transpose, f"nn.conv{n}d_transpose", spatial=n)
op(windows.depthwise_conv2d, "nn.depthwise_conv2d",
   f"DepthwiseConv2dNative: input filters dilations= {_WINDOW}",
   kernel=functools.partial(kernels.conv, is_depthwise=True))
op(windows.pool, "nn.pool")
for kind in ("max", "avg"):
    op(windows.window_pool, f"nn.{kind}_pool",
       f"{kind.title()}Pool {kind.title()}Pool3D: input ksize= {_WINDOW}",
       kernel=kernels.pool, is_max=kind == "max")
    for n in (1, 2, 3):
        op(windows.window_pool, f"nn.{kind}_pool{n}d", spatial=n, is_max=kind == "max")
op(windows.morphology, "nn.dilation2d",
   "Dilation2D: input filters strides= padding= dilations=rates")
op(windows.erosion2d, "nn.erosion2d")
op(nn.softmax, "nn.softmax nn.log_softmax", "Softmax LogSoftmax")
op(nn.bias_add, "nn.bias_add", "BiasAdd: value bias data_format=", lax=True)
op(kernels.channels, "", "BiasAddGrad: x data_format=")
op(kernels.pool_and_places, "", "MaxPoolWithArgmax: input ksize= strides= padding=")
op(kernels.pool_by_inputs, "", "MaxPoolV2: input ksize strides padding= data_format=")
op(nn.dropout, "nn.dropout")
op(nn.resize, "image.resize",
   "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate")
op(nn.sigmoid_cross_entropy_with_logits, "nn.sigmoid_cross_entropy_with_logits")
op(nn.weighted_cross_entropy_with_logits, "nn.weighted_cross_entropy_with_logits")
op(nn.softmax_cross_entropy_with_logits, "nn.softmax_cross_entropy_with_logits",
   "SoftmaxCrossEntropyWithLogits", kernel=kernels.cross_entropy)
op(nn.sparse_softmax_cross_entropy_with_logits, "nn.sparse_softmax_cross_entropy_with_logits",
   "SparseSoftmaxCrossEntropyWithLogits", kernel=kernels.sparse_cross_entropy, lax=True)
op(kernels.batch_norm, "",
   "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3: x scale data_format=", lax=True)
op(kernels.patches, "", "ExtractImagePatches: images ksizes= strides= rates= padding=")

for types, text in {
    "CropAndResize": "_ _ _ c; n 4; n -> n @3 c",
    "Diag": "*s -> *s *s",
    "ExtractGlimpse ExtractGlimpseV2": "b _ _ c; 2; b 2 -> b @1 c",
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3": "*s; *s; c -> *s; c; c",
    "ImageProjectiveTransformV2 ImageProjectiveTransformV3": "b _ _ c; #b 8 -> b @2 c",
    "InTopKV2": "b _; b -> b",
    "IRFFT": "*b _ -> *b @1",
    "IRFFT2D": "*b _ _ -> *b @1",
    "LogMatrixDeterminant": "*b n n -> *b; *b",
    "LowerBound UpperBound": "b _; b n -> b n",
    "MatrixSolveLs": "*b m n; *b m k -> *b n k",
    "NonMaxSuppressionV2 NonMaxSuppressionV3": "n 4; n -> ?",
    "RandomGamma RandomPoissonV2": "_; *s -> @0 *s",
    "ResizeBilinearGrad ResizeBicubicGrad": "b _ _ c; b h w c -> b h w c",
    "ResizeNearestNeighborGrad": "b _ _ c -> b @1 c",
    "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum": "n *s; n -> ? *s",
    "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum": "_ *s; n; n -> ? *s",
    "Bincount Conv2DBackpropFilter Conv3DBackpropFilterV2 SparseToDense": "-> @1",
    "DepthwiseConv2dNativeBackpropFilter": "-> @1",
    "HistogramFixedWidth LinSpace StatefulRandomBinomial StatefulStandardNormalV2": "-> @2",
    "StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt StatefulUniformInt": "-> @2",
    "CropAndResizeGradImage": "-> @3",
    "Dilation2DBackpropInput": "-> $0",
    "Dilation2DBackpropFilter ScaleAndTranslateGrad SparseSoftmax TridiagonalSolve": "-> $1",
    "SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul": "-> $1",
    "CropAndResizeGradBoxes": "-> $2",
    "SparseTensorDenseAdd TridiagonalMatMul": "-> $3",
    "SparseReorder": "-> $0; $1",
    "ComputeAccidentalHits": "-> ?; ?; ?",
    "NonMaxSuppression NonMaxSuppressionWithOverlaps": "-> ?",
    "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation": "-> ? _; ?",
    "SparseAdd SparseConcat SparseCross SparseCrossHashed SparseCrossV2": "-> ? _; ?",
    "SparseReduceMaxSparse SparseReduceSumSparse SparseSlice": "-> ? _; ?",
    "SparseSparseMaximum SparseSparseMinimum": "-> ? _; ?",
    "FixedUnigramCandidateSampler LogUniformCandidateSampler UniformCandidateSampler": "-> _; $0",
    "CombinedNonMaxSuppression": "b _ _ 4; b _ _ -> b ? 4; b ?; b ?; b",
    "CTCGreedyDecoder": "_ b _; b -> ? 2; ?; 2; b 1",
    "CTCLoss CTCLossV2": "t b c; ; ; b -> b; t b c",
    "CudnnRNN CudnnRNNV2 CudnnRNNV3": "t b _ -> t b _; $1",
    "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3": "-> $0; $1",
    "DecodePaddedRaw DecodeRaw": "-> $0 ?",
    "IRFFT3D": "*b _ _ _ -> *b @1",
    "NthElement": "*b _ -> *b",
    "RaggedBincount": "n -> n-1 @2",
    "SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2": "n *s; n -> @2 *s",
    "SparseAddGrad": "; m _; n _ -> m; n",
    "SparseFillEmptyRows": "n r -> ? r; ?; _; n",
    "SparseFillEmptyRowsGrad": "-> $0",
    "SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGrad": "_ *s -> @3 *s",
    "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2": "_ *s -> ? *s; ?",
    "SparseSegmentMeanWithNumSegments SparseSegmentSumWithNumSegments": "_ *s; n; n -> @3 *s",
    "SparseSegmentSqrtNWithNumSegments": "_ *s; n; n -> @3 *s",
    "StringNGrams": "-> ?; $1",
    "UnicodeEncode": "; n -> n-1",
    "UnravelIndex": "; r -> r $0",
}.items():
    op(signature(text), "", types, lax=True)
# fmt: on

# These hand on all that is known of each input.
IDENTITIES = frozenset({"Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"})
SHAPE_READS = frozenset({"Rank", "Shape", "ShapeN", "Size"})
