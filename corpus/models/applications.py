"""One model of each family in `keras.applications`.

The public functions fix a model's depth, so where a family has a general builder we call that.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras.src.applications import (
    convnext,
    densenet,
    efficientnet,
    efficientnet_v2,
    nasnet,
    resnet,
)

from corpus.entries import Entry, Tensors, floats


def _forward(model: Any, inputs: Tensors, training: bool = False) -> Any:
    return model(inputs["images"], training=training)


def _features(
    name: str, make: Callable[..., Any], *args: Any, least: int = 0, **more: Any
) -> Entry:
    """A model without its classifier, for images of any size."""
    more |= {"include_top": False, "pooling": "avg", "input_shape": (None, None, 3)}
    return Entry(
        f"keras/{name}",
        lambda: make(*args, weights=None, **more),
        {"images": floats("b h w 3")},
        _forward,
        least=least,
    )


def _classifier(name: str, make: Callable[..., Any], *args: Any, **more: Any) -> Entry:
    return Entry(
        f"keras/{name}",
        lambda: make(*args, weights=None, input_shape=(32, 64, 3), classes=11, **more),
        {"images": floats("b 32 64 3")},
        _forward,
    )


def _stack(blocks: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda x: blocks(x, 4, 2, name="stack")


_BLOCKS = efficientnet.DEFAULT_BLOCKS_ARGS[:2]
# One fused block, and one with squeeze and excitation.
_BLOCKS_V2 = [efficientnet_v2.DEFAULT_BLOCKS_ARGS["efficientnetv2-b0"][i] for i in (1, 3)]

ENTRIES = (
    _classifier("convnext", convnext.ConvNeXt, [1, 1, 1, 1], [4, 6, 10, 12], drop_path_rate=0.1),
    _features("densenet", densenet.DenseNet, [1, 2, 1, 1]),
    _features("efficientnet", efficientnet.EfficientNet, 0.25, 1, 32, blocks_args=_BLOCKS),
    _classifier(
        "efficientnet_v2", efficientnet_v2.EfficientNetV2, 0.25, 0.5, 32, blocks_args=_BLOCKS_V2
    ),
    _features("inception_resnet_v2", keras.applications.InceptionResNetV2, least=75),
    _features("inception_v3", keras.applications.InceptionV3, least=75),
    _classifier("mobilenet", keras.applications.MobileNet, alpha=0.125),
    _features("mobilenet_v2", keras.applications.MobileNetV2, alpha=0.1),
    _classifier("mobilenet_v3", keras.applications.MobileNetV3Small, alpha=0.1),
    # NASNet lays out its cells by the sizes that it is built for.
    _classifier(
        "nasnet", nasnet.NASNet, penultimate_filters=192, num_blocks=1, stem_block_filters=4
    ),
    _classifier("resnet", resnet.ResNet, _stack(resnet.stack_residual_blocks_v1), False, True),
    _features("resnet_v2", resnet.ResNet, _stack(resnet.stack_residual_blocks_v2), True, True),
    _features("vgg", keras.applications.VGG16),
    _features("xception", keras.applications.Xception, least=71),
)
