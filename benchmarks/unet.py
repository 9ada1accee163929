"""A U-Net for images of any height and width, with a contract on every function."""

from typing import Any

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.transformer import Function, weight

LEVELS, WIDTH, CLASSES = 4, 8, 5
SPECS = [tf.TensorSpec([None, None, None, 3]), tf.TensorSpec([None, None, None])]


def unet(contract: Function = sc.checked) -> Function:
    """A function from images, and a weight for each pixel, to weighted logits."""
    widths = [WIDTH << level for level in range(LEVELS + 1)]

    def pair(given: int, made: int) -> list[Any]:
        return [weight(3, 3, given, made), weight(3, 3, made, made)]

    downs = list(map(pair, [3, *widths], widths))
    ups = [(weight(2, 2, n, 2 * n), pair(2 * n, n)) for n in reversed(widths[:-1])]
    head = weight(1, 1, WIDTH, CLASSES)

    @contract(x="b h w c", kernel="k k c f", returns="b h w f")
    def conv(x: Any, kernel: Any) -> Any:
        return tf.nn.conv2d(x, kernel, 1, "SAME")

    @contract(x="b h w c", returns="b h w c")
    def norm(x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-5)

    @contract(x="b h w _", kernels=sc.each("3 3 _ f"), returns="b h w f")
    def block(x: Any, kernels: list[Any]) -> Any:
        for kernel in kernels:
            x = tf.nn.relu(norm(conv(x, kernel)))
        return x

    @contract(x="b 2*h 2*w c", returns="b h w c")
    def down(x: Any) -> Any:
        return tf.nn.max_pool2d(x, 2, 2, "VALID")

    @contract(x="b h w 2*c", skip="b 2*h 2*w c", kernel="2 2 c 2*c", returns="b 2*h 2*w 2*c")
    def up(x: Any, skip: Any, kernel: Any) -> Any:
        b, h, w, _ = tf.unstack(tf.shape(x))
        larger = tf.nn.conv2d_transpose(x, kernel, [b, 2 * h, 2 * w, skip.shape[-1]], 2)
        return tf.concat([larger, skip], -1)

    whole = [f"{side} % {1 << LEVELS} == 0" for side in "hw"]

    @contract(images="b h w 3", weights="b h w", where=whole, returns=f"b h w {CLASSES}")
    def model(images: Any, weights: Any) -> Any:
        skips, x = [], block(images, downs[0])
        for kernels in downs[1:]:
            skips.append(x)
            x = block(down(x), kernels)
        for kernel, kernels in ups:
            x = block(up(x, skips.pop(), kernel), kernels)
        return conv(x, head) * weights[..., None]

    return model
