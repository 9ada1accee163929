"""Faulty functions, each with a correct twin: the same function with `bug` off."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

import tfshapecheck as sc


class Fault(NamedTuple):
    function: Any
    specs: list[tf.TensorSpec]
    says: str


FAULTS = {}


def fault(says, returns=None, **specs):
    """Puts the function under its contract. Each size that is not a number is None."""

    def register(function):
        contract = {name: spec.removeprefix("int ") for name, spec in specs.items()}
        tensors = [
            tf.TensorSpec(
                [int(axis) if axis.isdigit() else None for axis in contract[name].split()],
                tf.int32 if spec.startswith("int ") else tf.float32,
            )
            for name, spec in specs.items()
        ]
        checked = sc.checked(contract, returns=returns)(function)
        FAULTS[function.__name__] = Fault(checked, tensors, says)

    return register


def ones(*shape):
    return tf.ones(shape)


# Attention.


@fault("only when t = s", "b t d", q="b t d", k="b s d", mask="b s")
def key_mask_on_the_query_axis(q, k, mask, bug):
    scores = tf.matmul(q, k, transpose_b=True)
    scores += mask[:, :, None] if bug else mask[:, None, :]
    return tf.nn.softmax(scores) @ k


@fault("only when b = t", "b t d", x="b t d", mask="b t")
def mask_without_a_new_axis(x, mask, bug):
    scores = tf.einsum("btd,bsd->bts", x, x) + (mask if bug else mask[:, None])
    return tf.nn.softmax(scores) @ x


@fault("only when d = s", q="b t d", k="b s d")
def keys_not_transposed(q, k, bug):
    return tf.matmul(q, k, transpose_b=not bug)


@fault("only when t = s", "b t e", q="b t d", k="b s d", v="b s e")
def weights_transposed(q, k, v, bug):
    weights = tf.nn.softmax(tf.einsum("btd,bsd->bst" if bug else "btd,bsd->bts", q, k))
    return weights @ v


@fault("only when t = s", q="b t d", k="b s d")
def square_causal_mask(q, k, bug):
    t, s = tf.shape(q)[1], tf.shape(k)[1]
    causal = tf.linalg.band_part(tf.ones([t, t if bug else s]), -1, 0)
    return tf.matmul(q, k, transpose_b=True) * causal


@fault("only when h = t", "b t h*d", x="b h t d")
def heads_merged_without_a_transpose(x, bug):
    x = x if bug else tf.transpose(x, [0, 2, 1, 3])
    return tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], -1])


@fault("only when t = s", q="b t 64", k="b s 64")
def keys_split_with_the_query_length(q, k, bug):
    b, t, _ = tf.unstack(tf.shape(q))
    return tf.reshape(k, [b, t if bug else tf.shape(k)[1], 4, 16])


@fault("can never hold", x="b t 64")
def wrong_head_size(x, bug):
    return tf.reshape(x, tf.concat([tf.shape(x)[:2], [4, 8 if bug else 16]], 0))


@fault("only when b = h", scores="b h t t", mask="b t t")
def mask_lacks_the_head_axis(scores, mask, bug):
    return tf.where((mask if bug else mask[:, None]) > 0, scores, -1e9)


@fault("only when b = t", "b t 8", x="b t 8")
def positions_from_the_batch_size(x, bug):
    return x + tf.gather(ones(512, 8), tf.range(tf.shape(x)[0 if bug else 1]))


@fault("only when", "b t+s d", cache="b s d", k="b t d")
def cache_joined_along_the_batch(cache, k, bug):
    return tf.concat([cache, k], 0 if bug else 1)


ATTENTION = keras.layers.MultiHeadAttention(2, 4)
ATTENTION.build((None, None, 8), (None, None, 8))


@fault("only when b = t", "b t 8", x="b t 8", mask="b t")
def keras_attention_with_a_padding_mask(x, mask, bug):
    return ATTENTION(x, x, attention_mask=(mask if bug else mask[:, None]) > 0)


@fault("only when t = d", "b t d", x="b t d")
def rotary_angles_on_the_feature_axis(x, bug):
    angles = tf.range(tf.cast(tf.shape(x)[1], tf.float32))
    return x * tf.cos(angles if bug else angles[:, None])


@fault("only when a size is 0 or 1", "b*k t d", memory="b t d", beams="b k")
def beams_repeated_along_time(memory, beams, bug):
    return tf.repeat(memory, tf.shape(beams)[1], axis=1 if bug else 0)


# Losses.


@fault("assert_equal_1 holds only when b = t", "b t", labels="int b t", logits="b t v")
def time_major_logits(labels, logits, bug):
    logits = tf.transpose(logits, [1, 0, 2]) if bug else logits
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


@fault("only when b = c", "b", logits="b c", labels="int b")
def accuracy_of_transposed_logits(logits, labels, bug):
    return tf.math.in_top_k(labels, tf.transpose(logits) if bug else logits, 1)


@fault("only when b = c", "b c", x="b c", keep="b")
def rows_chosen_by_a_flag_for_each_column(x, keep, bug):
    return tf.compat.v1.where((x[0] if bug else keep) > 0, x, -x)


@fault("b broadcasts against itself", "", y="b", predicted="b 1")
def squared_error_of_a_column(y, predicted, bug):
    return tf.reduce_mean(tf.square(y - (predicted if bug else predicted[:, 0])))


@fault("b broadcasts against itself", "", x="b 5", y="b")
def regression_head_not_squeezed(x, y, bug):
    predicted = tf.nn.bias_add(x @ ones(5, 1), ones(1))
    return tf.reduce_mean(tf.abs((predicted if bug else tf.squeeze(predicted, 1)) - y))


@fault("b broadcasts against itself", "", values="b 1", rewards="b", log_p="b")
def advantage_from_a_critic(values, rewards, log_p, bug):
    advantage = rewards - (values if bug else tf.reshape(values, [-1]))
    return -tf.reduce_mean(log_p * tf.stop_gradient(advantage))


@fault("only when b = t", "", logits="b t v", labels="int b t", weights="b")
def sample_weights_on_the_time_axis(logits, labels, weights, bug):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return tf.reduce_sum(losses * (weights if bug else weights[:, None]))


@fault("return axis 0 is t, the contract says b: holds only when b = t", "b", losses="b t")
def reduced_over_the_batch(losses, bug):
    return tf.reduce_mean(losses, axis=0 if bug else 1)


@fault("only when b = c", "b c", logits="b c")
def softmax_without_keepdims(logits, bug):
    return tf.exp(logits) / tf.reduce_sum(tf.exp(logits), -1, keepdims=not bug)


@fault("only when a size is 0 or 1", "", logits="b t v", ids="int b t")
def labels_shifted_but_not_logits(logits, ids, bug):
    targets = tf.one_hot(ids[:, 1:], tf.shape(logits)[-1])
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits if bug else logits[:, :-1]))


@fault("only when b = c", "b", logits="b c", labels="int b")
def one_hot_as_deep_as_the_batch(logits, labels, bug):
    targets = tf.one_hot(labels, tf.shape(logits)[0 if bug else 1])
    return tf.nn.softmax_cross_entropy_with_logits(targets, logits)


@fault("only when n = m", "n m", x="n d", y="m d")
def distances_with_norms_swapped(x, y, bug):
    a, b = tf.reduce_sum(x * x, 1), tf.reduce_sum(y * y, 1)
    a, b = (b, a) if bug else (a, b)
    return a[:, None] + b - 2 * tf.matmul(x, y, transpose_b=True)


@fault("only when b = t", "b d", x="b t d", mask="b t")
def masked_mean_with_the_wrong_count(x, mask, bug):
    total = tf.reduce_sum(x * mask[..., None], 1)
    return total / tf.reduce_sum(mask, 0 if bug else 1)[:, None]


# Convolutions.


@fault("only when h = w", "b 2*h 2*w 3", x="b h w 3")
def resized_to_width_by_height(x, bug):
    h, w = tf.shape(x)[1], tf.shape(x)[2]
    return tf.image.resize(x, [2 * w, 2 * h] if bug else [2 * h, 2 * w])


@fault("only when a size is 0 or 1", "b h w 4", x="b h w 4")
def residual_around_a_valid_convolution(x, bug):
    return x + tf.nn.conv2d(x, ones(2, 2, 4, 4), 1, "VALID" if bug else "SAME")


@fault("only when a size is 0 or 1", "b h w 8", x="b h w 3")
def stride_that_the_contract_lacks(x, bug):
    return tf.nn.conv2d(x, ones(3, 3, 3, 8), 2 if bug else 1, "SAME")


@fault("only when h = w", "b c h w", x="b h w c")
def channels_first_by_swapping_axes(x, bug):
    return tf.transpose(x, [0, 3, 2, 1] if bug else [0, 3, 1, 2])


@fault("only when c = w", "b c h w", x="b c h w", scale="c")
def scale_on_the_last_axis(x, scale, bug):
    return x * (scale if bug else scale[:, None, None])


@fault("only when", "b h w c", x="b h w c")
def excitation_without_spatial_axes(x, bug):
    return x * tf.sigmoid(tf.reduce_mean(x, [1, 2], keepdims=not bug))


@fault("only when h = w", "b h w 5", x="b h w 3")
def coordinate_grid_in_xy_order(x, bug):
    b, h, w, _ = tf.unstack(tf.shape(x))
    grid = tf.stack(tf.meshgrid(tf.range(h), tf.range(w), indexing="xy" if bug else "ij"), -1)
    return tf.concat([x, tf.tile(tf.cast(grid, x.dtype)[None], [b, 1, 1, 1])], -1)


@fault("can never hold", "b t 4", x="b t 4")
def causal_padding_too_short(x, bug):
    padded = tf.pad(x, [[0, 0], [1 if bug else 2, 0], [0, 0]])
    return tf.nn.conv1d(padded, ones(3, 4, 4), 1, "VALID")


@fault("only when h = w", "b h*w c", x="b h w c")
def patches_of_a_square_image(x, bug):
    shape = tf.shape(x)
    return tf.reshape(x, [shape[0], shape[1] * shape[1 if bug else 2], shape[3]])


@fault("only when b = n", "n 7 7 3", x="b h w 3", boxes="n 4", index="int n")
def a_box_index_for_each_image(x, boxes, index, bug):
    return tf.image.crop_and_resize(x, boxes, tf.range(tf.shape(x)[0]) if bug else index, [7, 7])


# Matrices.


@fault("only when n = d", "n d", x="n d")
def eigenvectors_of_the_gram_matrix(x, bug):
    return x @ tf.linalg.eigh(tf.matmul(x, x, transpose_a=not bug, transpose_b=bug))[1]


@fault("only when b = n", "b n n", kernel="b n n", noise="b n")
def diagonal_transposed(kernel, noise, bug):
    return tf.linalg.set_diag(kernel, tf.transpose(noise) if bug else noise)


# Loops.


@fault("only when b = t", "b t d", x="b t d", lengths="int b")
def reversed_along_the_batch(x, lengths, bug):
    return tf.reverse_sequence(x, lengths, *((0, 1) if bug else (1, 0)))


@fault("only when b = t", "b 4", x="b t 4")
def loop_over_the_batch(x, bug):
    state = tf.zeros([tf.shape(x)[0], 4])
    for step in tf.range(tf.shape(x)[1]):
        state = tf.tanh(state @ ones(4, 4) + (x[step] if bug else x[:, step]))
    return state


@fault("return axis 0 is t, the contract says b", "b t 4", x="b t 4")
def outputs_left_time_major(x, bug):
    state = tf.zeros([tf.shape(x)[0], 4])
    outputs = tf.TensorArray(tf.float32, tf.shape(x)[1])
    for step in tf.range(tf.shape(x)[1]):
        state = tf.tanh(state + x[:, step])
        outputs = outputs.write(step, state)
    return outputs.stack() if bug else tf.transpose(outputs.stack(), [1, 0, 2])


@fault("only when b = t", x="b t d")
def scan_over_the_batch(x, bug):
    steps = x if bug else tf.transpose(x, [1, 0, 2])
    return tf.scan(lambda state, step: tf.tanh(state + step), steps, tf.zeros_like(x[:, 0]))


@fault("only when b = d", "b d", x="b t d", mask="b t")
def step_mask_without_a_new_axis(x, mask, bug):
    state = x[:, 0]
    for step in tf.range(1, tf.shape(x)[1]):
        keep = mask[:, step] if bug else mask[:, step, None]
        state = keep * x[:, step] + (1 - keep) * state
    return state


@fault("only when t = b", "b d", x="t b d")
def state_sized_by_time(x, bug):
    state = tf.zeros(tf.gather(tf.shape(x), [0 if bug else 1, 2]))
    return tf.foldl(lambda total, step: total + step, x, state)


LSTM = keras.layers.LSTM(4, return_sequences=True)
LSTM.build((None, None, 3))


@fault("only when t = b", "t b 4", x="t b 3")
def lstm_output_not_transposed_back(x, bug):
    y = LSTM(tf.transpose(x, [1, 0, 2]))
    return y if bug else tf.transpose(y, [1, 0, 2])


# Branches and calls.


@fault("only when b = t", "b t d", x="b t d", noise="b t")
def swapped_only_in_a_branch(x, noise, bug):
    if tf.reduce_sum(noise) > 0:
        x += (tf.transpose(noise) if bug else noise)[..., None]
    return x


@tf.function
@sc.checked(x="n l d", mask="n l", returns="n d")
def pooled(x, mask):
    return tf.reduce_sum(x * mask[..., None], 1)


@fault("mask axis 0 is t, the contract says n = b", x="b t d", mask="t b")
def time_major_mask_to_a_checked_function(x, mask, bug):
    return pooled(x, mask if bug else tf.transpose(mask))


@fault("only when n = e", "n d", nodes="n d", senders="int e", receivers="int e")
def messages_summed_per_edge(nodes, senders, receivers, bug):
    count = tf.shape(senders if bug else nodes)[0]
    return tf.math.unsorted_segment_sum(tf.gather(nodes, senders), receivers, count)
