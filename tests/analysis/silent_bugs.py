"""Bugs that raise nothing, and correct code that looks like them. None has a contract.

Each is a plain function of float tensors, and runs eagerly on its example shapes. A faulty one
takes `bug` last, and is correct with it off.
"""

from typing import Any, NamedTuple

import keras
import tensorflow as tf


class Program(NamedTuple):
    function: Any
    specs: tuple[str, ...]  # in names
    shapes: tuple[tuple[int, ...], ...]  # an example
    kind: str | None = None
    severity: str | None = None  # with the names
    crashes: bool = False  # on the example, so the finding there is `never`

    @property
    def kind_on_the_example(self):
        """There a size that the batch coincides with is a number."""
        return "never" if self.crashes else "pinned" if self.kind == "coincidence" else self.kind

    def unknown_shapes(self):
        return [[int(n) if n.isdigit() else None for n in spec.split()] for spec in self.specs]


BUGS: dict[str, Program] = {}
QUIET: dict[str, Program] = {}
SIZES = {"b": 4, "t": 7, "s": 9, "a": 5, "h": 10, "w": 14, "d": 6, "n": 11}


def _program(function, specs, sizes, *rest):
    known = SIZES | sizes
    shapes = [tuple(int(known.get(name, name)) for name in spec.split()) for spec in specs]
    return Program(function, specs, tuple(shapes), *rest)


def bug(kind, severity, *specs, crashes=False, **sizes):
    def register(function):
        BUGS[function.__name__] = _program(function, specs, sizes, kind, severity, crashes)
        return function

    return register


def quiet(*specs, **sizes):
    def register(function):
        QUIET[function.__name__] = _program(function, specs, sizes)
        return function

    return register


def built(shape, *layers):
    return keras.Sequential([keras.Input(shape), *layers])


def weights(*shape):
    return tf.ones(shape) / 10


def size(x, axis):
    return x.shape[axis] or tf.shape(x)[axis]


# self-broadcast


@bug("self-broadcast", "error", "b 6", "6 1", "b")
def column_minus_vector(x, w, y, bug):
    return x @ w - (y if bug else y[:, None])


@bug("self-broadcast", "warning", "b a", "b")
def policy_gradient_with_keepdims(p, advantage, bug):
    return -tf.reduce_mean(tf.reduce_sum(p, 1, keepdims=bug) * advantage)


FLATTENED = built([6], keras.layers.Dense(1), keras.layers.Flatten())


@bug("self-broadcast", "error", "b 6", "b")
def flattened_head(x, y, bug):
    return (FLATTENED(x) if bug else FLATTENED(x)[:, 0]) - y


@bug("self-broadcast", "warning", "b", "b a")
def rewards_made_a_column(rewards, next_q, bug):
    rewards = tf.expand_dims(rewards, 1)
    return tf.reduce_mean(rewards + 0.9 * tf.reduce_max(next_q, 1, keepdims=not bug))


@bug("self-broadcast", "warning", "b a", "b", "b")
def gather_without_batch_dims(q, actions, target, bug):
    chosen = tf.gather(q, tf.cast(actions > 0, tf.int32), axis=1, batch_dims=int(not bug))
    return tf.reduce_mean(tf.square(chosen - target))


# scramble


@bug("scramble", "error", "b h w 3")
def channels_first_by_reshape(x, bug):
    shape = [size(x, 0), 3, size(x, 1), size(x, 2)]
    return tf.nn.relu(tf.reshape(x, shape) if bug else tf.transpose(x, [0, 3, 1, 2]))


@bug("scramble", "error", "b t 24")
def heads_split_by_reshape(x, bug):
    b, t = size(x, 0), size(x, 1)
    if bug:
        return tf.nn.relu(tf.reshape(x, [b, 4, t, 6]))
    return tf.transpose(tf.reshape(x, [b, t, 4, 6]), [0, 2, 1, 3])


@bug("scramble", "error", "b h t d")
def heads_merged_by_reshape(x, bug):
    b, h, t, d = (size(x, axis) for axis in range(4))
    return tf.nn.relu(tf.reshape(x if bug else tf.transpose(x, [0, 2, 1, 3]), [b, t, h * d]))


@bug("scramble", "error", "b 3 t t", "b t t")
def mask_tiled_head_major(scores, mask, bug):
    flat = tf.reshape(scores, [-1, size(scores, 2), size(scores, 3)])
    return flat + (tf.tile(mask, [3, 1, 1]) if bug else tf.repeat(mask, 3, axis=0))


@bug("scramble", "error", "b d")
def beams_tiled_then_split(x, bug):
    copies = tf.tile(x, [3, 1]) if bug else tf.repeat(x, 3, axis=0)
    return tf.nn.relu(tf.reshape(copies, [size(x, 0), 3, size(x, 1)]))


@bug("scramble", "warning", "b 14 14 8")
def flattened_to_the_wrong_width(x, bug):
    return tf.nn.relu(tf.reshape(x, [-1, 7 * 7 * 8 if bug else 14 * 14 * 8]))


@bug("scramble", "warning", "b 8 8 3")
def windows_not_transposed_back(x, bug):
    windows = tf.transpose(tf.reshape(x, [-1, 2, 4, 2, 4, 3]), [0, 1, 3, 2, 4, 5])
    windows = windows if bug else tf.transpose(windows, [0, 1, 3, 2, 4, 5])
    return x + tf.reshape(windows, [-1, 8, 8, 3])


@bug("scramble", "warning", "b 8 8 12")
def pixel_shuffle_by_one_reshape(x, bug):
    return tf.nn.relu(tf.reshape(x, [-1, 16, 16, 3]) if bug else tf.nn.depth_to_space(x, 2))


@bug("scramble", "error", "b 3 6", "b 3 6")
def steps_joined_time_major(x, y, bug):
    steps = tf.unstack(x, axis=1)
    return tf.reshape(tf.concat(steps, 0 if bug else 1), [-1, 6]) - tf.reshape(y, [-1, 6])


@bug("scramble", "warning", "b t 6")
def heads_merged_inside_out(x, bug):
    q, v = (tf.reshape(x @ weights(6, 6), [size(x, 0), -1, 2, 3]) for _ in range(2))
    mixed = tf.einsum("bthd,bshd,bshe->bteh" if bug else "bthd,bshd,bshe->bthe", q, q, v)
    return tf.reshape(mixed, [size(x, 0), size(x, 1), 6])


# pinned


@bug("pinned", "error", "b 4 t t", "b t t")
def mask_lines_up_with_the_heads(scores, mask, bug):
    return scores + (mask if bug else mask[:, None])


@bug("pinned", "error", "b 4 t t", "b t")
def padding_mask_lacks_an_axis(scores, mask, bug):
    return scores + (mask[:, None, :] if bug else mask[:, None, None, :])


SPLIT = built([None, 6], keras.layers.EinsumDense("btc,chd->bhtd", (4, None, 3)))


@bug("pinned", "error", "b t 6", "b t")
def mask_meets_the_heads_of_a_layer(x, mask, bug):
    scores = tf.matmul(SPLIT(x), SPLIT(x), transpose_b=True)
    return scores + (mask[:, None, :] if bug else mask[:, None, None, :])


@bug("pinned", "error", "b t 6", crashes=True)
def class_token_not_repeated(x, bug):
    token = weights(1, 1, 6)
    return tf.concat([x, token if bug else tf.tile(token, [size(x, 0), 1, 1])], 1)


# coincidence


@bug("coincidence", "error", "b a", a=4)
def normalized_without_keepdims(x, bug):
    return x / tf.reduce_sum(x, -1, keepdims=not bug)


@bug("coincidence", "error", "b t t", "b t", t=4)
def mask_without_the_query_axis(scores, mask, bug):
    return scores + (mask if bug else mask[:, None, :])


# no-effect


@bug("no-effect", "warning", "b a")
def softmax_over_a_kept_axis(x, bug):
    return tf.nn.softmax(tf.reduce_sum(x, 1, keepdims=True) if bug else x)


HEADS = [built([6], keras.layers.Dense(1, name)) for name in ("sigmoid", "softmax")]


@bug("no-effect", "warning", "b 6")
def softmax_of_one_unit(x, bug):
    return HEADS[bug](x)


@bug("no-effect", "warning", "b t 6")
def attention_over_the_score_axis(x, bug):
    return tf.reduce_sum(x * tf.nn.softmax(x @ weights(6, 1), axis=-1 if bug else 1), 1)


@bug("no-effect", "warning", "b 6")
def argmax_of_one_logit(x, bug):
    logits = x @ weights(6, 1)
    return tf.argmax(logits, 1) if bug else logits > 0


NORMS = [built([6], keras.layers.Dense(n), keras.layers.LayerNormalization()) for n in (2, 1)]


@bug("no-effect", "warning", "b 6")
def layer_norm_of_one_feature(x, bug):
    return NORMS[bug](x)


@bug("no-effect", "warning", "b t t", "b t")
def mask_on_the_query_axis(scores, mask, bug):
    return tf.nn.softmax(scores + (mask[:, :, None] if bug else mask[:, None, :]))


@bug("no-effect", "warning", "b t 6")
def softmax_over_the_queries(x, bug):
    return tf.nn.softmax(tf.matmul(x, x, transpose_b=True), 1 if bug else 2) @ x


@bug("no-effect", "warning", "b t t")
def causal_mask_of_one_row(scores, bug):
    steps = tf.range(size(scores, 1))
    return tf.where((steps[None, :] if bug else steps[:, None]) >= steps[None, :], scores, -1e9)


# mixes-examples


@bug("mixes-examples", "warning", "b", "b a", "b a")
def sum_without_an_axis(target, q, chosen, bug):
    return target - tf.reduce_sum(q * chosen, None if bug else 1)


@bug("mixes-examples", "warning", "b", "b a")
def best_action_of_the_whole_batch(rewards, next_q, bug):
    return rewards + 0.9 * tf.reduce_max(next_q, None if bug else 1)


@bug("mixes-examples", "warning", "b a")
def softmax_across_the_batch(logits, bug):
    return tf.nn.softmax(logits, 0 if bug else 1)


@bug("mixes-examples", "warning", "b a")
def softmax_written_without_an_axis(logits, bug):
    return tf.exp(logits) / tf.reduce_sum(tf.exp(logits), None if bug else 1, keepdims=True)


@bug("mixes-examples", "warning", "b a", "b a")
def argmax_on_its_default_axis(logits, labels, bug):
    axis = None if bug else 1
    return tf.equal(tf.argmax(logits, axis), tf.argmax(labels, axis))


@bug("mixes-examples", "warning", "b t d")
def layer_norm_across_the_batch(x, bug):
    return x - tf.reduce_mean(x, 0 if bug else -1, keepdims=True)


@bug("mixes-examples", "warning", "b 1", "b a")
def dueling_head(value, advantages, bug):
    return value + (advantages - tf.reduce_mean(advantages, None if bug else 1, keepdims=True))


@bug("mixes-examples", "warning", "b 6")
def embeddings_normalized_together(x, bug):
    return tf.nn.l2_normalize(x @ weights(6, 3), None if bug else 1)


@bug("mixes-examples", "warning", "b a", "b a")
def class_index_picks_an_example(truth, predicted, bug):
    return (truth[2] if bug else truth[:, 2:3]) * (truth - predicted)


# squeeze


@bug("squeeze", "warning", "b 1")
def squeezed_without_an_axis(labels, bug):
    return tf.squeeze(labels, None if bug else 1)


# Correct code.


@quiet("b 1")
def distances_to_fixed_centres(x):
    return tf.reduce_mean(tf.square(x - tf.linspace(0.0, 1.0, 9)))


@quiet("b d")
def a_weight_fixes_the_features(x):
    return x * weights(6) @ weights(6, 3)


@quiet("b d", "b d")
def pairwise_distances_with_none(x, y):
    return tf.reduce_mean(tf.norm(x[:, None] - y, axis=-1))


@quiet("b d", "b d")
def pairwise_distances_with_keepdims(x, y):
    norms = tf.reduce_sum(x * x, 1, keepdims=True) + tf.reduce_sum(y * y, 1)
    return tf.reduce_mean(norms - 2 * tf.matmul(x, y, transpose_b=True))


@quiet("b", "b")
def ranking_loss(positive, negative):
    return tf.reduce_mean(tf.nn.relu(1 - positive[:, None] + negative))


@quiet("b d", "b d")
def contrastive_logits(image, text):
    logits, labels = tf.matmul(image, text, transpose_b=True), tf.range(size(image, 0))
    losses = [
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, one)
        for one in (logits, tf.transpose(logits))
    ]
    return tf.reduce_mean(losses), tf.nn.softmax(logits, 0), tf.argmax(logits, 0)


@quiet("b h w 3", "b d")
def batch_normalization(image, x):
    return [
        tf.nn.batch_normalization(one, *tf.nn.moments(one, axes), None, None, 1e-3)
        for one, axes in ((image, [0, 1, 2]), (x, [0]))
    ]


@quiet("b", "b")
def standardized_advantages(advantage, log_p):
    return log_p * (advantage - tf.reduce_mean(advantage)) / tf.math.reduce_std(advantage)


@quiet("b t", "b t")
def loss_divided_by_a_count(losses, mask):
    count = tf.reduce_sum(mask)
    return losses * mask / count, tf.reduce_sum(losses, 1) / count, losses[:, 0] * (1 / count)


@quiet("b h w 12")
def channel_shuffle(x):
    b, h, w = (size(x, axis) for axis in range(3))
    groups = tf.transpose(tf.reshape(x, [b, h, w, 3, 4]), [0, 1, 2, 4, 3])
    return x + tf.reshape(groups, [b, h, w, 12])


@quiet("b h w 12")
def pixel_shuffle(x):
    b, h, w = (size(x, axis) for axis in range(3))
    blocks = tf.transpose(tf.reshape(x, [b, h, w, 2, 2, 3]), [0, 1, 3, 2, 4, 5])
    return tf.reshape(blocks, [b, 2 * h, 2 * w, 3]) + tf.nn.depth_to_space(x, 2)


@quiet("b h w 3")
def window_partition(x):
    h, w, order = size(x, 1), size(x, 2), [0, 1, 3, 2, 4, 5]
    windows = tf.reshape(
        tf.transpose(tf.reshape(x, [-1, h // 2, 2, w // 2, 2, 3]), order), [-1, 4, 3]
    )
    windows = tf.nn.softmax(tf.matmul(windows, windows, transpose_b=True)) @ windows
    windows = tf.transpose(tf.reshape(windows, [-1, h // 2, w // 2, 2, 2, 3]), order)
    return x + tf.reshape(windows, [-1, h, w, 3])


@quiet("b 1 6", "b 1")
def decoding_with_a_length_of_one(x, mask):
    scores = tf.matmul(x, x @ weights(6, 6), transpose_b=True)
    return tf.nn.softmax(scores + mask[:, None, :]) @ x


@quiet("b t t")
def relative_shift(scores):
    b, t = size(scores, 0), size(scores, 1)
    padded = tf.reshape(tf.pad(scores, [[0, 0], [0, 0], [1, 0]]), [b, t + 1, t])
    return scores + tf.reshape(padded[:, 1:], [b, t, t])


@quiet("b d", "b d")
def every_pair_by_repeat_and_tile(x, y):
    return tf.repeat(x, size(x, 0), axis=0) - tf.tile(y, [size(x, 0), 1])


@quiet("n n", "n d")
def graph_convolution(adjacency, x):
    scale = tf.math.rsqrt(tf.reduce_sum(adjacency, 1))
    return scale[:, None] * (adjacency + tf.transpose(adjacency)) * scale @ x


@quiet("b t")
def stable_softmax(x):
    return tf.nn.softmax(x - tf.reduce_max(x, -1, keepdims=True)), x - tf.reduce_max(x)


@quiet("b t 6")
def gradient_of_attention(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x
    return tape.gradient(y, x)


@quiet("b t 6", "b s 6")
def slot_attention(x, slots):
    shares = tf.nn.softmax(tf.matmul(x, slots, transpose_b=True))
    return tf.matmul(shares / tf.reduce_sum(shares, 1, keepdims=True), x, transpose_a=True)


@quiet("b h w 3")
def minibatch_deviation(x):
    deviation = tf.sqrt(tf.reduce_mean(tf.square(x - tf.reduce_mean(x, 0)), 0))
    return x + tf.reduce_mean(deviation)


@quiet("h w 3")
def one_image_with_no_batch(x):
    return tf.nn.conv2d(x[None], weights(3, 3, 3, 2), 1, "SAME"), x / tf.reduce_max(x, 0)


@quiet("n 4", "s 4", s=11)
def overlaps_of_two_sets_of_boxes(a, b):
    return tf.minimum(tf.split(a, 4, 1)[2], b[:, 2]) - tf.maximum(a[:, :1], b[:, 0])


@quiet("b 4 8 36")
def boxes_split_off_the_channels(x):
    return tf.nn.relu(tf.reshape(x, [size(x, 0), -1, 4]))


@quiet("n", "s", n=3, s=3)
def anchors_from_ratios_and_scales(ratios, scales):
    sides = (tf.reshape(one[:, None] * scales[None, :], [-1]) for one in (ratios, tf.sqrt(ratios)))
    return tf.stack(list(sides), 1)


@quiet("b 8 8 3", "b 5 5 3")
def a_kernel_for_each_example(x, kernels):
    x = tf.reshape(tf.transpose(x, [1, 2, 0, 3]), [1, 8, 8, -1])
    kernels = tf.reshape(tf.transpose(kernels, [1, 2, 0, 3]), [5, 5, -1, 1])
    return tf.nn.depthwise_conv2d(x, kernels, [1] * 4, "SAME")


@quiet("b 2 3")
def reshaped_on_the_way_to_a_flat_row(x):
    return tf.reshape(tf.nn.relu(tf.reshape(x, [-1, 3, 2])), [-1, 6]) @ weights(6, 2)
