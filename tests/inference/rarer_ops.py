"""Calls of the raw ops that no random chain has."""
# ruff: noqa: E501

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from tests.inference.test_soundness import size


def gradient(function):
    def of(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tf.convert_to_tensor(tape.gradient(y, x))

    return of


def gram(x):
    return tf.matmul(x, x, transpose_b=True) + tf.eye(size(x, 1))


def image(x):
    return x[..., None] * tf.ones(3)


def zeros(x, axis):
    return tf.zeros([size(x, axis)], tf.int32)


def boxes(x):
    return tf.ones([size(x, 1), 4])


def rows(x):
    return tf.reduce_sum(x, 2)


def ints(x):
    return tf.cast(x, tf.int32)


def ragged(x):
    return tf.RaggedTensor.from_tensor(x, tf.range(size(x, 0)))


def sparse(x):
    return tf.sparse.from_dense(x)


def array(x):
    return tf.TensorArray(x.dtype, size(x, 0), infer_shape=False)


def nms(x):
    limits = {"max_output_size": size(x, 0), "iou_threshold": 0.5, "score_threshold": 0.0}
    return {"boxes": boxes(x), "scores": tf.ones([size(x, 1)]), **limits}


TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
VARIABLE = tf.Variable(tf.ones([3, 2]))

# Each takes a tensor of rank 3.
RARER_OPS = {
    "split shape": lambda x: tf.ones(tf.split(tf.shape(x), 3)[1]),
    "broadcast shapes": lambda x: tf.ones(tf.broadcast_dynamic_shape(tf.shape(x), [1])),
    "bitcast": lambda x: [tf.bitcast(tf.bitcast(x, tf.uint8), tf.int32), tf.bitcast(x, tf.int16)],
    "svd": lambda x: [tf.linalg.svd(x), tf.linalg.svd(x, True), tf.linalg.svd(x, False, False)],
    "eigh": lambda x: [tf.linalg.eigh(gram(x)), tf.linalg.eigvalsh(gram(x)), tf.linalg.eig(gram(x))],
    "lu": lambda x: [tf.linalg.lu(gram(x)), tf.linalg.slogdet(gram(x))],
    "least squares": lambda x: tf.linalg.lstsq(x, gram(x), fast=False),
    "diagonals": lambda x: [tf.linalg.tensor_diag(x[0]), tf.linalg.set_diag(gram(x), x[..., 0])],
    "fft": lambda x: [f := tf.signal.rfft(x), tf.signal.irfft(f, tf.shape(x)[2:])],
    "fft2d": lambda x: [f := tf.signal.rfft2d(x), tf.signal.irfft2d(f, tf.shape(x)[1:])],
    "patches": lambda x: [
        tf.image.extract_patches(image(x), [1, 2, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], padding)
        for padding in ("SAME", "VALID")
    ],
    "crops": lambda x: tf.image.crop_and_resize(image(x), boxes(x), zeros(x, 1), [2, size(x, 2)]),
    "glimpse": lambda x: tf.image.extract_glimpse(image(x), tf.shape(x)[1:], tf.ones([size(x, 0), 2])),
    "warp": lambda x: tf.raw_ops.ImageProjectiveTransformV2(
        images=image(x), transforms=tf.ones([1, 8]), output_shape=tf.shape(x)[:2], interpolation="NEAREST"
    ),
    "colours": lambda x: tf.image.adjust_contrast(tf.image.rgb_to_hsv(image(x)), 2),
    "search": lambda x: tf.searchsorted(x[:, 0], x[..., 0]),
    "gamma": lambda x: [tf.random.gamma([2], x, x[0]), tf.random.poisson(tf.shape(x)[:1], x)],
    "segments": lambda x: [
        tf.math.segment_sum(x, zeros(x, 0))[0], tf.sparse.segment_sum(x, zeros(x, 1), zeros(x, 1))[0]
    ],
    "suppression": lambda x: tf.image.non_max_suppression(boxes(x), x[0, :, 0], 2)[0],
    "broadcast gradient": gradient(lambda x: x * x[0]),
    "transpose gradient": gradient(lambda x: tf.transpose(x, [1, 2, 0])),
    "pool gradient": gradient(lambda x: tf.nn.max_pool2d(x[..., None], 2, 2, "SAME")),
    "resize gradient": gradient(
        lambda x: [tf.image.resize(x, [2, 2], how) for how in ("bilinear", "bicubic", "nearest")]
    ),
    "batch norm gradient": gradient(
        lambda x: tf.compat.v1.nn.fused_batch_norm(x[..., None], [1.0], [1.0])[0]
    ),
    "dynamic slices": lambda x: [
        xla.dynamic_update_slice(x, x[:, :1], [0, size(x, 0), 0]), xla.dynamic_slice(x, [0, 1, 0], tf.shape(x[:, 1:]))
    ],
    "partition": lambda x: tf.dynamic_partition(x, tf.range(size(x, 0)) % 2, 2),
    "partition of cells": lambda x: tf.dynamic_partition(x, ints(x)[:, :, 0], 2),
    "stitch": lambda x: tf.dynamic_stitch([tf.range(size(x, 0)), zeros(x, 0)], [x, x]),
    "stitched shape": lambda x: tf.ones(tf.dynamic_stitch([[0, 1, 2], [1]], [tf.shape(x), [2]])),
    "unique": lambda x: [tf.raw_ops.UniqueWithCountsV2(x=x, axis=[axis]) for axis in (0, -1)],
    "padded suppression": lambda x: [
        tf.raw_ops.NonMaxSuppressionV4(**nms(x), pad_to_max_output_size=is_padded) for is_padded in (True, False)
    ],
    "soft suppression": lambda x: [
        tf.raw_ops.NonMaxSuppressionV5(**nms(x), soft_nms_sigma=0.5, pad_to_max_output_size=is_padded)
        for is_padded in (True, False)
    ],
    "other suppressions": lambda x: [
        tf.image.non_max_suppression_overlaps(gram(x)[0], tf.ones([size(x, 1)]), 2),
        tf.image.combined_non_max_suppression(x[..., None] * tf.ones(4), x, 2, size(x, 1) + 1, pad_per_class=True),
    ],
    "counted segments": lambda x: [
        tf.sparse.segment_mean(x, zeros(x, 1), zeros(x, 1), size(x, 2)), tf.math.unsorted_segment_max(x, ints(x), size(x, 1)),
    ],
    "sorted segments": lambda x: tf.raw_ops.SegmentSumV2(data=x, segment_ids=zeros(x, 0), num_segments=size(x, 1)),
    "segment gradients": lambda x: [
        gradient(lambda x, s=is_sparse: tf.sparse.segment_sum(x, zeros(x, 1), zeros(x, 1), sparse_gradient=s))(x)
        for is_sparse in (False, True)
    ],
    "bins": lambda x: [
        tf.raw_ops.Bincount(arr=ints(x), size=size(x, 0), weights=[]),
        *(tf.raw_ops.DenseBincount(input=y, size=size(x, 2), weights=[]) for y in (zeros(x, 0), ints(rows(x)))),
    ],
    "ragged and sparse bins": lambda x: [
        tf.math.bincount(ints(ragged(rows(x))), axis=-1), tf.math.bincount(ints(sparse(rows(x))), axis=-1)
    ],
    "histogram": lambda x: [tf.histogram_fixed_width(x, [0.0, 2.0], size(x, 1)), tf.raw_ops.LinSpace(start=0.0, stop=1.0, num=size(x, 0))],
    "ragged to dense": lambda x: [
        ragged(x).to_tensor(), ragged(x).to_tensor(shape=[None, 2, None]), ragged(x).to_tensor(shape=tf.shape(x) - [1, 2, 0]),
        tf.RaggedTensor.from_value_rowids(x, zeros(x, 0), size(x, 1) + 1).to_tensor(),
    ],
    "ragged to sparse": lambda x: [s := ragged(x).to_sparse(), tf.sparse.to_dense(s)],
    "ragged range": lambda x: [tf.ragged.range(zeros(x, 0) + 2), tf.ragged.range(size(x, 1))],
    "ragged gather": lambda x: [tf.gather(ragged(x), zeros(x, 1)), tf.gather(ragged(x), ints(rows(x)) * 0)],
    "ragged arithmetic": lambda x: [tf.reduce_mean(ragged(x) * 2, 1), tf.concat([ragged(x)] * 2, 1), ragged(x)[:, :2]],
    "sparse products": lambda x: [
        tf.sparse.sparse_dense_matmul(sparse(rows(x)), rows(x), adjoint_a=a, adjoint_b=not a) for a in (True, False)
    ],
    "sparse sums": lambda x: [tf.sparse.reduce_sum(sparse(x), 1), tf.sparse.reduce_max(sparse(x), -1, True), tf.sparse.reduce_sum(sparse(x))],
    "sparse arithmetic": lambda x: [
        s := sparse(x), tf.sparse.add(s, s), tf.sparse.add(s, x), s * x, tf.sparse.maximum(s, s), tf.sparse.softmax(s)
    ],
    "sparse layout": lambda x: [
        s := sparse(x), tf.sparse.transpose(s), tf.sparse.concat(0, [s, s]), tf.sparse.slice(s, [0, 0, 0], [1, 1, 2]),
        tf.sparse.to_dense(tf.sparse.reshape(s, [size(x, 1), size(x, 0) * size(x, 2)])),
    ],
    "sparse rows": lambda x: tf.sparse.fill_empty_rows(sparse(rows(x)), 1.0),
    "sets": lambda x: [tf.sets.union(ints(x), ints(x)), tf.raw_ops.ListDiff(x=zeros(x, 0), y=[1])],
    "array scatter": lambda x: [array(x).scatter(tf.range(size(x, 0)), x).stack(), array(x).unstack(x).size()],
    "array split": lambda x: array(x).split(x, tf.ones([size(x, 0)], tf.int64)).concat(),
    "optional": lambda x: [tf.experimental.Optional.from_value(y).get_value() for y in (x, (x, rows(x)))],
    "joined strings": lambda x: [
        s := tf.strings.as_string(x), tf.strings.join([s, "a"]), tf.strings.reduce_join(s, 1), tf.strings.substr(s, 0, 1),
        tf.strings.unsorted_segment_join(s, zeros(x, 0), size(x, 1) + 1),
    ],
    "split strings": lambda x: [
        s := tf.strings.split(tf.strings.as_string(zeros(x, 0))), s.to_tensor(), tf.strings.ngrams(s, 2),
    ],
    "characters": lambda x: [
        c := tf.strings.unicode_decode(tf.strings.as_string(zeros(x, 0)), "UTF-8"), tf.strings.unicode_encode(c, "UTF-8"),
    ],
    "decoding": lambda x: [
        s := tf.strings.as_string(x), tf.io.decode_raw(s, tf.uint8), tf.io.decode_csv(s, [0.0]), tf.io.encode_base64(s)
    ],
    "examples": lambda x: tf.io.parse_example(tf.fill([size(x, 0)], ""), {
        "a": tf.io.VarLenFeature(tf.int64), "b": tf.io.FixedLenFeature([2], tf.int64, [0, 0]),
        "c": tf.io.FixedLenSequenceFeature([], tf.int64, True),
    }),
    "table": lambda x: TABLE.lookup(ints(x)),
    "variable": lambda x: [
        VARIABLE.gather_nd(ints(x)[..., None]), VARIABLE.scatter_add(tf.IndexedSlices(x[..., None] * [0.0, 0.0], ints(x))),
        VARIABLE.scatter_nd_add(tf.stack([ints(x)] * 2, -1), x * 0),
    ],
    "random": lambda x: [
        tf.random.stateless_binomial(tf.shape(x), [1, 2], 3.0, 0.5), tf.random.stateless_gamma(tf.shape(x), [1, 2], 1.0),
        tf.random.stateless_poisson(tf.shape(x), [1, 2], 1.0), tf.random.experimental.stateless_shuffle(x, [1, 2]),
        tf.random.stateless_uniform(tf.shape(x), [1, 2], None, None, tf.int32),
    ],
    "sampled softmax": lambda x: tf.nn.sampled_softmax_loss(VARIABLE, tf.ones(3), zeros(x, 0)[:, None], tf.ones([size(x, 0), 2]), 2, 3),
    "special functions": lambda x: [tf.math.betainc(x, x, 0.5), tf.math.nextafter(x, x[:1]), tf.math.special.dawsn(x)],
    "order": lambda x: [tf.raw_ops.NthElement(input=x, n=0), tf.unravel_index(zeros(x, 0), tf.shape(x) + 1)],
    "fft3d": lambda x: [f := tf.signal.rfft3d(x), tf.signal.irfft3d(f, tf.shape(x))],
    "tridiagonal": lambda x: tf.linalg.tridiagonal_matmul([tf.reduce_sum(x, 2)] * 3, x, "sequence"),
    "ctc": lambda x: [
        tf.nn.ctc_greedy_decoder(x, zeros(x, 1) + size(x, 0)),
        tf.compat.v1.nn.ctc_loss(ints(sparse(tf.ones([size(x, 1), 1]))) * 0, x, zeros(x, 1) + size(x, 0)),
    ],
    "pools": lambda x: [
        tf.nn.max_pool_with_argmax(image(x), 2, 2, "SAME"), tf.nn.max_pool_with_argmax(image(x), 2, 1, "VALID"),
        tf.raw_ops.MaxPoolV2(input=image(x), ksize=[1, 2, 2, 1], strides=[1, 2, 1, 1], padding="SAME"),
    ],
    "bias gradient": gradient(lambda x: tf.nn.bias_add(x, tf.reduce_sum(x, [0, 1]))),
    "mean gradient": gradient(lambda x: tf.reduce_mean(x, 1) * tf.reduce_max(x, 1)),
    "product gradient": gradient(lambda x: tf.reduce_prod(x, 1)),
    "top k gradient": gradient(lambda x: tf.math.top_k(x, size(x, 2) // 2).values),
    "steps": lambda x: [tf.range(0, size(x, 0) * size(x, 1), size(x, 1)), tf.range(1, size(x, 2), size(x, 1))],
    "off the diagonal": lambda x: [tf.linalg.diag(x, k=k) for k in (-2, 0, 1)],
    "concat gradient": gradient(lambda x: tf.concat([x, x[:, 1:]], 1) ** 2),
    "mirror gradient": gradient(lambda x: tf.pad(x, [[0, 0], [1, 0], [0, 1]], "SYMMETRIC")),
    "filter gradient": gradient(lambda x: tf.nn.conv2d(image(x), tf.ones([2, 2, 3, 1]) * tf.reduce_sum(x), 2, "SAME")),
    "depthwise gradient": gradient(
        lambda x: tf.nn.depthwise_conv2d(image(x), tf.ones([2, 2, 3, 1]) * tf.reduce_sum(x), [1] * 4, "SAME")
    ),
    "crop gradient": gradient(lambda x: tf.image.crop_and_resize(image(x), boxes(x) * tf.reduce_sum(x), zeros(x, 1), [2, 2])),
    "branch gradient": gradient(lambda x: tf.cond(size(x, 0) > 1, lambda: tf.exp(tf.exp(x)), lambda: x)),
    "loop gradient": gradient(lambda x: tf.scan(lambda a, row: tf.tanh(a * row), x, tf.ones(tf.shape(x)[1:]))),
}  # fmt: skip
NEEDS_XLA = {"dynamic slices", "sorted segments"}
# On a CPU, these end the process if a size is smaller than this.
LEAST_SIZES = {"fft": 1, "fft2d": 1, "fft3d": 1, "pool gradient": 1, "ctc": 2}
