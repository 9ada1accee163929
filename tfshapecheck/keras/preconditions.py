"""What each stock layer needs of its inputs and of its parameters, as specs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from tfshapecheck.runtime import keras_objects, nests, private
from tfshapecheck.spec.tree import Spec, SpecLike
from tfshapecheck.spec.values import within

Need: TypeAlias = tuple[str, Any, SpecLike]  # a name, its value, and a spec
Arguments: TypeAlias = Mapping[str, Any]  # those of `call`, with the first under its own name

_RATE = Spec("", values=within(0, 1, closed=True))  # Keras's constructors accept 1


def for_inputs(layer: Any, arguments: Arguments) -> list[Need]:
    name, inputs = next(iter(arguments.items()), ("inputs", None))
    needs = list(_from_input_spec(layer.input_spec, name, inputs))
    # A subclass's own `call` may pad, reshape or reinterpret its inputs first.
    if layer.built and keras_objects.is_stock(type(layer).call):
        rule = _INPUT_RULES.get(_family(layer))
        needs += rule(layer, name, inputs, arguments) if rule else ()
    return [need for need in needs if tf.is_tensor(need[1]) or hasattr(need[1], "shape")]


def for_parameters(layer: Any) -> dict[str, SpecLike]:
    """Specs by attribute. A value of None passes: it switches a parameter off."""
    family = _family(layer)
    rates = dict.fromkeys(_RATES.get(family, ()), _RATE)
    rule = _PARAMETER_RULES.get(family)
    is_plain = keras_objects.is_stock(type(layer).build) and not getattr(
        layer, "quantization_mode", None
    )
    weights = rule(layer) if rule and is_plain and layer.built else {}
    specs: dict[str, SpecLike] = {
        **rates,
        **{name: _text(sizes) for name, sizes in weights.items()},
    }
    return {private.attribute_behind(layer, name): spec for name, spec in specs.items()}


def has_parameters(layer: Any) -> bool:
    return _family(layer) in {*_PARAMETER_RULES, *_RATES}


def _family(layer: Any) -> str:
    names = (re.sub(r"[123]D", "", name) for name in keras_objects.stock_classes(type(layer)))  # type: ignore[arg-type]
    return next((name for name in names if name in _FAMILIES), "")


def _text(sizes: Sequence[Any]) -> str:
    return " ".join("_" if size is None else str(size) for size in sizes)


def _with_sizes(sizes: Mapping[int, Any], rank: int | None) -> list[str]:
    """Specs that put these sizes at these axes."""
    if rank is not None and all(-rank <= axis < rank for axis in sizes):
        placed = {axis % rank: size for axis, size in sizes.items()}
        return [_text([placed.get(axis) for axis in range(rank)])]
    return [
        _text([*[None] * axis, size, "..."] if axis >= 0 else ["...", size, *[None] * ~axis])
        for axis, size in sizes.items()
    ]


def _rank(value: Any) -> int | None:
    rank: int | None = tf.TensorShape(getattr(value, "shape", None)).rank
    return rank


def _from_input_spec(input_spec: Any, name: str, inputs: Any) -> Iterator[Need]:
    specs = tf.nest.flatten(input_spec) if input_spec else []
    if isinstance(inputs, dict) and all(spec and spec.name in inputs for spec in specs):
        leaves = [(nests.Child(spec.name, False).path(name), inputs[spec.name]) for spec in specs]
    elif tf.nest.is_nested(inputs):
        leaves = [(f"{name}[{index}]", x) for index, x in enumerate(tf.nest.flatten(inputs))]
    else:
        leaves = [(name, inputs)]
    # Keras itself refuses another number of inputs, and another dtype.
    for (path, value), spec in zip(leaves, specs, strict=False):
        if spec is not None:
            yield from ((path, value, text) for text in _input_spec_texts(spec, _rank(value)))


def _input_spec_texts(spec: Any, rank: int | None) -> list[str]:
    sizes = {**dict(enumerate(spec.shape or ())), **(spec.axes or {})}
    sizes = {int(axis): size for axis, size in sizes.items() if size is not None}
    if spec.allow_last_axis_squeeze:  # a last axis of 1 may be there or not
        shown = (spec.ndim or 0) - 1 if rank is None else rank
        return _with_sizes({axis: n for axis, n in sizes.items() if axis < shown}, rank)
    if spec.ndim is not None:
        return _with_sizes(sizes, spec.ndim)
    if rank is not None and spec.max_ndim is not None and rank > spec.max_ndim:
        return _with_sizes(sizes, spec.max_ndim)
    if rank is not None and rank >= (spec.min_ndim or 0):
        return _with_sizes(sizes, rank)
    return [_text([*[None] * (spec.min_ndim or 0), "..."]), *_with_sizes(sizes, None)]


# Inputs. The channels of Dense, the convolutions and BatchNormalization are in their InputSpecs.


def _window(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """Without padding, a window larger than the input gives an empty result in silence."""
    if layer.padding == "valid":
        sizes = getattr(layer, "kernel_size", None) or layer.pool_size
        rates = getattr(layer, "dilation_rate", None) or [1] * len(sizes)
        spans = [f"_>={(size - 1) * rate + 1}" for size, rate in zip(sizes, rates, strict=True)]
        axes = [*spans, "_"] if layer.data_format == "channels_last" else ["_", *spans]
        yield name, inputs, _text(["...", *axes])


def _normalization(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    axes = tf.nest.flatten(layer.axis)
    for weight in (getattr(layer, key, None) for key in ("gamma", "beta", "scale")):
        if weight is not None and hasattr(weight, "shape") and len(weight.shape) == len(axes):
            sizes = dict(zip(axes, weight.shape, strict=True))
            yield from ((name, inputs, text) for text in _with_sizes(sizes, _rank(inputs)))
            return


def _prelu(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    shared = layer.shared_axes or ()
    rank = len(layer.alpha.shape) + 1
    sizes = [None if {i, i - rank} & {*shared} else n for i, n in enumerate(layer.alpha.shape, 1)]
    yield name, inputs, _text([None, *sizes])


def _dropout(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    noise = layer.noise_shape
    if arguments.get("training") is True and layer.rate != 0 and nests.is_sequence(noise):
        yield (
            name,
            inputs,
            _text(["...", *(n if type(n) is int and n > 1 else None for n in noise)]),
        )


def _embedding(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    yield name, inputs, Spec("...", values=within(0, layer.input_dim))


def _recurrent(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    if not isinstance(inputs, tf.Tensor):
        return
    rnn = getattr(layer, "forward_layer", layer)
    cell = getattr(rnn, "cell", None)
    first = getattr(cell, "cells", [cell])[0]
    is_plain = _family(first) in _GATES and keras_objects.is_stock(type(first).call) and first.built
    batch = tf.nest.flatten(rnn.states)[0].shape[0] if getattr(rnn, "stateful", False) else "b"
    lead = ["t", batch] if getattr(rnn, "time_major", False) else [batch, "t"]
    yield name, inputs, _text([*lead, _features(first) if is_plain else "..."])
    yield "mask", arguments.get("mask"), _text([batch, "t", "..."])
    states, widths = (
        arguments.get("initial_state"),
        tf.nest.flatten(getattr(cell, "state_size", ())),
    )
    for index, state in enumerate(tf.nest.flatten(states) if is_plain else ()):
        width = widths[index] if layer is rnn and index < len(widths) else None
        yield (
            f"initial_state[{index}]",
            state,
            _text([batch, width if type(width) is int else "..."]),
        )


def _attention(layer: Any, _: str, query: Any, arguments: Arguments) -> Iterator[Need]:
    widths = private.attention_widths(layer)
    values = {name: arguments.get(name) for name in ("query", "value", "key")}
    if not widths or any(isinstance(value, tf.RaggedTensor) for value in values.values()):
        return
    is_plain = _rank(query) == 3 == _rank(values["value"])
    for name, value in values.items():
        length = "t" if name == "query" else "s"
        yield name, value, f"b {'' if is_plain else '*'}{length} {widths[name]}"
    mask = arguments.get("attention_mask")
    masks = {1: "#s", 2: "#t #s", 3: "#b #t #s", 4: f"#b #{widths['heads']} #t #s"}
    if is_plain and _rank(mask) is not None:
        yield "attention_mask", mask, masks.get(_rank(mask) or 0, "...")


_INPUT_RULES: dict[str, Callable[[Any, str, Any, Arguments], Iterator[Need]]] = {
    **dict.fromkeys(["Conv", "DepthwiseConv", "SeparableConv"], _window),
    **dict.fromkeys(["MaxPooling", "AveragePooling"], _window),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], _normalization),
    **dict.fromkeys(["RNN", "Bidirectional"], _recurrent),
    "PReLU": _prelu,
    "Dropout": _dropout,
    "Embedding": _embedding,
    "MultiHeadAttention": _attention,
}


# Parameters: the shape of each weight, from the layer's settings where they give it.

Shapes: TypeAlias = dict[str, Sequence[Any]]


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
    if _family(layer) == "DepthwiseConv":
        return {"kernel": kernel, "depthwise_kernel": kernel, "bias": (depth,)}
    pointwise = (*[1] * len(layer.kernel_size), depth, layer.filters)
    return {"depthwise_kernel": kernel, "pointwise_kernel": pointwise, "bias": (layer.filters,)}


def _features(cell: Any) -> int | None:
    # Keras 3 marks a cell as built before it has weights.
    return cell.kernel.shape[0] if hasattr(cell, "kernel") else None


def _cell(layer: Any) -> Shapes:
    width = layer.units * _GATES[_family(layer)]
    bias = (2, width) if getattr(layer, "reset_after", False) else (width,)
    kernel = (_features(layer), width)
    return {"kernel": kernel, "recurrent_kernel": (layer.units, width), "bias": bias}


def _alike(layer: Any) -> Shapes:
    """These weights keep the one shape that they were built with."""
    names = ("moving_mean", "moving_variance", "gamma", "beta", "scale", "alpha")
    weights = {n: getattr(layer, n) for n in names if hasattr(getattr(layer, n, None), "shape")}
    return dict.fromkeys(weights, tuple(next(iter(weights.values())).shape)) if weights else {}


_GATES = {"SimpleRNNCell": 1, "GRUCell": 3, "LSTMCell": 4}
_PARAMETER_RULES: dict[str, Callable[[Any], Shapes]] = {
    "Dense": lambda layer: {"kernel": (_channels(layer), layer.units), "bias": (layer.units,)},
    "Embedding": lambda layer: {"embeddings": (layer.input_dim, layer.output_dim)},
    "Conv": _convolution,
    "ConvTranspose": _transposed,
    "DepthwiseConv": _depthwise,
    "SeparableConv": _depthwise,
    **dict.fromkeys(_GATES, _cell),
    **dict.fromkeys(["BatchNormalization", "GroupNormalization", "PReLU"], _alike),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], _alike),
}
_RATES = {
    **dict.fromkeys(["Dropout", "GaussianDropout", "AlphaDropout"], ("rate",)),
    **dict.fromkeys(_GATES, ("dropout", "recurrent_dropout")),
}
_FAMILIES = {*_INPUT_RULES, *_PARAMETER_RULES, *_RATES}
