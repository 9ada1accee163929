"""A decoder that generates in a loop, with a cache, and a contract on every function."""

from typing import Any

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.transformer import HEADS, VOCABULARY, WIDTH, Function, weight

BLOCKS, STEPS, DEPTH = 6, 16, WIDTH // HEADS
SPECS = [tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None, WIDTH])]


def decoder(blocks: int = BLOCKS, contract: Function = sc.checked) -> Function:
    """A function from the first ids and an encoder's memory to the last logits."""
    table = weight(VOCABULARY, WIDTH)
    weights = [[weight(WIDTH, WIDTH) for _ in range(5)] for _ in range(blocks)]

    @contract(x="b t d", kernel="d d", returns=f"b {HEADS} t {DEPTH}")
    def heads(x: Any, kernel: Any) -> Any:
        b, t = tf.shape(x)[0], tf.shape(x)[1]
        return tf.transpose(tf.reshape(x @ kernel, [b, t, HEADS, DEPTH]), [0, 2, 1, 3])

    @contract(q="b h 1 e", k="b h s e", v="b h s e", mask="#s", returns="b 1 h*e")
    def attend(q: Any, k: Any, v: Any, mask: Any) -> Any:
        scores = tf.where(mask, tf.matmul(q, k, transpose_b=True), -1e9)
        return tf.reshape(tf.nn.softmax(scores) @ v, [tf.shape(q)[0], 1, WIDTH])

    @contract(cache="b h s e", new="b h 1 e", slot="s", returns="b h s e")
    def store(cache: Any, new: Any, slot: Any) -> Any:
        return tf.where(slot[:, None], new, cache)

    @contract(
        x="b 1 d", cache=sc.each("b h s e"), memory="b m d", returns=("b 1 d", sc.each("b h s e"))
    )
    def block(x: Any, cache: Any, memory: Any, step: Any, kernels: list[Any]) -> Any:
        places = tf.range(tf.shape(cache[0])[2])
        q, *new = (heads(x, kernel) for kernel in kernels[:3])
        cache = [store(*pair, tf.equal(places, step)) for pair in zip(cache, new, strict=True)]
        x += attend(q, *cache, places <= step)
        seen = heads(memory, kernels[3])
        return x + attend(heads(x, kernels[4]), seen, seen, [True]), cache

    @contract(
        ids="b", caches=sc.each("b h s e"), memory="b m d", returns=("b v", sc.each("b h s e"))
    )
    def advance(ids: Any, caches: Any, memory: Any, step: Any) -> Any:
        x, kept = tf.gather(table, ids)[:, None], []
        for cache, kernels in zip(caches, weights, strict=True):
            x, cache = block(x, cache, memory, step, kernels)
            kept.append(cache)
        return tf.matmul(x[:, 0], table, transpose_b=True), kept

    @contract(ids="b", memory="b m d", returns=f"b {VOCABULARY}")
    def generate(ids: Any, memory: Any) -> Any:
        def body(step: Any, logits: Any, caches: Any) -> Any:
            return step + 1, *advance(tf.argmax(logits, -1), caches, memory, step)

        empty = tf.zeros([tf.shape(ids)[0], HEADS, STEPS, DEPTH])
        start = 0, tf.one_hot(ids, VOCABULARY), [[empty, empty]] * blocks
        return tf.while_loop(lambda step, *_: step < STEPS, body, start, maximum_iterations=STEPS)[
            1
        ]

    return generate
