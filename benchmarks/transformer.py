"""A transformer with `None` sizes, and a contract on every function."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tfshapecheck as sc

BLOCKS, WIDTH, HEADS, VOCABULARY = 12, 128, 4, 1000
SPECS = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.bool)]
Function = Callable[..., Any]


def no_contract(**_: Any) -> Function:
    return lambda function: function


def weight(*shape: int) -> tf.Variable:
    return tf.Variable(tf.random.normal(shape, stddev=0.02))


def transformer(blocks: int = BLOCKS, contract: Function = sc.checked) -> Function:
    """A function from ids and a mask to logits."""
    table, positions = weight(VOCABULARY, WIDTH), weight(512, WIDTH)
    shapes = [*[(WIDTH, WIDTH)] * 4, (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
    weights = [[weight(*shape) for shape in shapes] for _ in range(blocks)]

    @contract(x="*b d", kernel="d e", returns="*b e")
    def dense(x: Any, kernel: Any) -> Any:
        return x @ kernel

    @contract(x="b t d", returns="b t d")
    def norm(x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-5)

    @contract(x="b t d", returns="b {heads} t d/{heads}")
    def split_heads(x: Any, heads: int) -> Any:
        b, t = tf.shape(x)[0], tf.shape(x)[1]
        return tf.transpose(tf.reshape(x, [b, t, heads, WIDTH // heads]), [0, 2, 1, 3])

    @contract(x="b h t e", returns="b t h*e")
    def merge_heads(x: Any) -> Any:
        b, h, t, e = tf.unstack(tf.shape(x))
        return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [b, t, h * e])

    @contract(q="*b t d", k="*b s d", v="*b s e", mask="*#b #t s", returns="*b t e")
    def attention(q: Any, k: Any, v: Any, mask: Any) -> Any:
        scores = tf.where(mask, tf.matmul(q, k, transpose_b=True), -1e9)
        return tf.nn.softmax(scores) @ v

    @contract(x="b t d", up="d f", down="f d", returns="b t d")
    def feed_forward(x: Any, up: Any, down: Any) -> Any:
        return dense(tf.nn.gelu(dense(x, up)), down)

    @contract(x="b t d", mask="b t", kernels=sc.each("_ _"), returns="b t d")
    def block(x: Any, mask: Any, kernels: list[Any]) -> Any:
        normal = norm(x)
        q, k, v = (split_heads(dense(normal, kernel), HEADS) for kernel in kernels[:3])
        x += dense(merge_heads(attention(q, k, v, mask[:, None, None])), kernels[3])
        return x + feed_forward(norm(x), *kernels[4:])

    @contract(ids="b t", mask="b t", returns=f"b t {VOCABULARY}")
    def model(ids: Any, mask: Any) -> Any:
        x = tf.gather(table, ids) + positions[: tf.shape(ids)[1]]
        for kernels in weights:
            x = block(x, mask, kernels)
        return dense(norm(x), tf.transpose(table))

    return model
