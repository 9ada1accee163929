"""A transformer with `None` sizes, and a contract on every function."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tfshapecheck as sc

BLOCKS, WIDTH, HEADS, VOCABULARY = 12, 32, 4, 100
SPECS = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.bool)]


@sc.checked(x="*b d", kernel="d e", returns="*b e")
def dense(x: Any, kernel: Any) -> Any:
    return tf.tensordot(x, kernel, 1)


@sc.checked(x="b t d", returns="b t d")
def norm(x: Any) -> Any:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5)


@sc.checked(x="b t d", returns="b {heads} t d/{heads}")
def split_heads(x: Any, heads: int) -> Any:
    b, t = tf.shape(x)[0], tf.shape(x)[1]
    return tf.transpose(tf.reshape(x, [b, t, heads, -1]), [0, 2, 1, 3])


@sc.checked(x="b h t e", returns="b t h*e")
def merge_heads(x: Any) -> Any:
    b, h, t, e = tf.unstack(tf.shape(x))
    return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [b, t, h * e])


@sc.checked(q="*b t d", k="*b s d", v="*b s e", mask="*#b #t s", returns="*b t e")
def attention(q: Any, k: Any, v: Any, mask: Any) -> Any:
    scores = tf.where(mask, tf.matmul(q, k, transpose_b=True), -1e9)
    return tf.nn.softmax(scores) @ v


@sc.checked(x="b t d", mask="b t", kernels=sc.each("d d"), returns="b t d")
def block(x: Any, mask: Any, kernels: list[Any]) -> Any:
    q, k, v = (split_heads(dense(norm(x), kernel), HEADS) for kernel in kernels[:3])
    x += dense(merge_heads(attention(q, k, v, mask[:, None, None])), kernels[3])
    return x + dense(tf.nn.gelu(dense(norm(x), kernels[4])), kernels[5])


def transformer(blocks: int = BLOCKS) -> Callable[..., Any]:
    table = tf.Variable(tf.random.normal([VOCABULARY, WIDTH]))
    positions = tf.Variable(tf.random.normal([512, WIDTH]))
    weights = [[tf.Variable(tf.eye(WIDTH)) for _ in range(6)] for _ in range(blocks)]

    @sc.checked(ids="b t", mask="b t", returns=f"b t {VOCABULARY}")
    def model(ids: Any, mask: Any) -> Any:
        x = tf.gather(table, ids) + positions[: tf.shape(ids)[1]]
        for kernels in weights:
            x = block(x, mask, kernels)
        return dense(norm(x), tf.transpose(table))

    return model
