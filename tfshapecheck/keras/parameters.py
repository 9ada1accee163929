"""What each stock layer needs of its parameters, from its settings where they tell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tfshapecheck.keras.families import GATES, family, features
from tfshapecheck.keras.needs import spec_of
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects
from tfshapecheck.spec.tree import Spec, SpecLike
from tfshapecheck.spec.values import within

Shapes: TypeAlias = dict[str, Sequence[Any]]

_RATE = Spec("", values=within(0, 1, closed=True))  # Keras's constructors accept 1
_ALIKE = ("moving_mean", "moving_variance", "gamma", "beta", "scale", "alpha")
_KERNELS = ("kernel", "depthwise_kernel", "pointwise_kernel", "recurrent_kernel", "embeddings")
_NAMES = frozenset({*_ALIKE, *_KERNELS, "bias", "rate", "dropout", "recurrent_dropout"})


def specs(layer: Any) -> dict[str, SpecLike]:
    """By attribute. A value of None passes: it switches a parameter off."""
    kind = family(layer, _FAMILIES)
    found: dict[str, SpecLike] = dict.fromkeys(_RATES.get(kind, ()), _RATE)
    is_quantized = getattr(layer, "quantization_mode", None)
    is_plain = keras_objects.is_stock(type(layer).build) and not is_quantized
    if kind in _RULES and is_plain and layer.built:
        found |= {name: spec_of(sizes) for name, sizes in _RULES[kind](layer).items()}
    return {compat.attribute_behind(layer, name): spec for name, spec in found.items()}


def may_be(attribute: str) -> bool:
    return attribute.lstrip("_") in _NAMES


def spec(layer: Any, attribute: str) -> SpecLike:
    return (
        specs(layer).get(compat.attribute_behind(layer, attribute)) if may_be(attribute) else None
    )


def has_any(layer: Any) -> bool:
    return bool(family(layer, _FAMILIES))


def _channels(layer: Any) -> int | None:
    sizes = list((getattr(layer.input_spec, "axes", None) or {}).values())
    return sizes[0] if len(sizes) == 1 else None


def _convolution(layer: Any) -> Shapes:
    channels = _channels(layer)
    depth = channels and channels // layer.groups
    return {"kernel": (*layer.kernel_size, depth, layer.filters), "bias": (layer.filters,)}


def _transposed(layer: Any) -> Shapes:
    return {
        "kernel": (*layer.kernel_size, layer.filters, _channels(layer)),
        "bias": (layer.filters,),
    }


def _depthwise(layer: Any) -> Shapes:
    channels = _channels(layer)
    kernel = (*layer.kernel_size, channels, layer.depth_multiplier)
    depth = channels and channels * layer.depth_multiplier
    if family(layer, _FAMILIES) == "DepthwiseConv":
        return {"kernel": kernel, "depthwise_kernel": kernel, "bias": (depth,)}
    pointwise = (*[1] * len(layer.kernel_size), depth, layer.filters)
    return {"depthwise_kernel": kernel, "pointwise_kernel": pointwise, "bias": (layer.filters,)}


def _cell(layer: Any) -> Shapes:
    width = layer.units * GATES[family(layer, _FAMILIES)]
    bias = (2, width) if getattr(layer, "reset_after", False) else (width,)
    kernel = (features(layer), width)
    return {"kernel": kernel, "recurrent_kernel": (layer.units, width), "bias": bias}


def _alike(layer: Any) -> Shapes:
    """These weights keep the one shape that they were built with."""
    weights = {n: getattr(layer, n) for n in _ALIKE if hasattr(getattr(layer, n, None), "shape")}
    return dict.fromkeys(weights, tuple(next(iter(weights.values())).shape)) if weights else {}


_RULES: dict[str, Callable[[Any], Shapes]] = {
    "Dense": lambda layer: {"kernel": (_channels(layer), layer.units), "bias": (layer.units,)},
    "Embedding": lambda layer: {"embeddings": (layer.input_dim, layer.output_dim)},
    "Conv": _convolution,
    "ConvTranspose": _transposed,
    "DepthwiseConv": _depthwise,
    "SeparableConv": _depthwise,
    **dict.fromkeys(GATES, _cell),
    **dict.fromkeys(["BatchNormalization", "GroupNormalization", "PReLU"], _alike),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], _alike),
}
_RATES = {
    **dict.fromkeys(["Dropout", "GaussianDropout", "AlphaDropout"], ("rate",)),
    **dict.fromkeys(GATES, ("dropout", "recurrent_dropout")),
}
_FAMILIES = frozenset({*_RULES, *_RATES})
