"""What each stock layer needs of its inputs. A rule's docstring is its line in the manual."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tfshapecheck.keras import input_specs
from tfshapecheck.keras.families import GATES, family, features
from tfshapecheck.keras.needs import Need, rank_of, spec_of, specs_with_sizes
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects
from tfshapecheck.runtime.reading import nests

Arguments: TypeAlias = Mapping[str, Any]  # those of `call`, by parameter
Rule: TypeAlias = Callable[[Any, str, Any, Arguments], Iterator[Need]]


def needs(layer: Any, name: str, arguments: Arguments) -> list[Need]:
    """`name` is that of the first parameter of `call`."""
    inputs, rule = arguments.get(name), rule_of(layer)
    found = rule(layer, name, inputs, arguments) if rule and layer.built else ()
    return spec_needs(layer, name, inputs) + [n for n in found if hasattr(n.value, "shape")]


def spec_needs(layer: Any, name: str, inputs: Any) -> list[Need]:
    found = input_specs.needs(layer.input_spec, name, inputs)
    return [need for need in found if hasattr(need.value, "shape")]


def rule_of(layer: Any) -> Rule | None:
    # A subclass's own `call` may pad, reshape or reinterpret its inputs first.
    return RULES.get(family(layer, _FAMILIES)) if keras_objects.is_stock(type(layer).call) else None


def covered_cells(layer: Any) -> list[Any]:
    """The cells of a recurrent layer, if its rule says all that theirs would."""
    cell = getattr(layer, "cell", None) if rule_of(layer) is _recurrent else None
    cells = list(getattr(cell, "cells", [cell]))
    return cells if all(one and rule_of(one) is _cell and one.built for one in cells) else []


def _spatial(layer: Any, sizes: list[Any]) -> str:
    is_last = getattr(layer, "data_format", "channels_last") == "channels_last"
    return spec_of(["...", *sizes, None] if is_last else ["...", None, *sizes])


def _window(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """With `valid` padding, room for a window larger than 1."""
    sizes = getattr(layer, "kernel_size", None) or layer.pool_size
    if layer.padding == "valid" and max(sizes) > 1:
        rates = getattr(layer, "dilation_rate", None) or [1] * len(sizes)
        spans = [f"_>={(size - 1) * rate + 1}" for size, rate in zip(sizes, rates, strict=True)]
        yield Need(name, inputs, _spatial(layer, spans))


def _frames(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """With `valid` padding, room for a frame."""
    if layer.padding == "valid":
        yield Need(name, inputs, _spatial(layer, [f"_>={layer.frame_length}"]))


def _cropping(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """More than is cropped."""
    cuts = np.reshape(layer.cropping, [-1, 2]).sum(1)
    yield Need(name, inputs, _spatial(layer, [f"_>{cut}" if cut else None for cut in cuts]))


def _local(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """The sizes that it was built for."""
    yield Need(name, inputs, spec_of([None, *layer.get_build_config()["input_shape"][1:]]))


def _sized(name: str, inputs: Any, sizes: Mapping[int, Any]) -> Iterator[Need]:
    return (Need(name, inputs, spec) for spec in specs_with_sizes(sizes, rank_of(inputs)))


def _normalization(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """The sizes of its weights, with no broadcasting."""
    axes = tf.nest.flatten(layer.axis)
    for weight in (getattr(layer, key, None) for key in ("gamma", "beta", "scale")):
        if hasattr(weight, "shape") and rank_of(weight) == len(axes):
            yield from _sized(name, inputs, dict(zip(axes, weight.shape, strict=True)))  # type: ignore[union-attr]
            return


def _adapted(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """As many features as it has means."""
    if sizes := compat.normalized_sizes(layer):
        yield from _sized(name, inputs, sizes)


def _prelu(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """The sizes of `alpha`, except on shared axes."""
    sizes = list(layer.alpha.shape)
    for axis in layer.shared_axes or ():
        sizes[axis - 1] = None  # as Keras counts, for a negative axis too
    yield Need(name, inputs, spec_of([None, *sizes]))


def _fits(name: str, inputs: Any, shape: Any) -> Iterator[Need]:
    sizes = [n if type(n) is int and n > 1 else None for n in shape]
    if any(sizes):
        yield Need(name, inputs, spec_of(["...", *sizes[sizes.index(next(filter(None, sizes))) :]]))


def _dropout(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """In training, the sizes in `noise_shape`."""
    noise = layer.noise_shape
    if arguments.get("training") is True and layer.rate != 0 and nests.is_sequence(noise):
        yield from _fits(name, inputs, noise)


def _rescaling(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """The sizes of a `scale` or an `offset` that is not one number."""
    if keras_objects.library(layer).backend.image_data_format() == "channels_last":
        for numbers in (layer.scale, layer.offset):
            yield from _fits(name, inputs, np.shape(numbers))


def _einsum(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """The sizes of its kernel and of its bias."""
    operands, result = layer.equation.replace("...", ".").split("->")
    own = operands.split(",")[0]
    letters = result.replace(".", "") if "." in result else result[1:]
    sizes = dict(zip(letters, layer.partial_output_shape, strict=False))
    fixed = {letter: sizes.get(letter) for letter in layer.bias_axes or ""}
    kernel = getattr(layer, "kernel_shape", None) or layer.kernel.shape
    fixed |= dict(zip(operands.split(",")[1], kernel, strict=False))
    yield Need(name, inputs, spec_of(["..." if one == "." else fixed.get(one) for one in own]))


def _embedding(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """Ids in `[0, input_dim)`."""
    # In reverse, a ReversibleEmbedding takes vectors. Keras casts flags to the ids 0 and 1.
    if not arguments.get("reverse") and getattr(inputs, "dtype", None) is not tf.bool:
        yield Need(name, inputs, None, layer.input_dim)


def _encoding(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """Ids in `[0, num_tokens)`, and a weight for each."""
    if isinstance(inputs, tf.Tensor) and inputs.dtype != tf.bool:
        yield Need(name, inputs, "*ids", layer.num_tokens)
        yield Need("count_weights", arguments.get("count_weights"), "*ids")


def _masked(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """A mask with the leading sizes of the inputs."""
    mask = arguments.get("mask")
    if isinstance(mask, tf.Tensor) and isinstance(inputs, tf.Tensor) and (rank := rank_of(mask)):
        is_first = getattr(layer, "data_format", None) == "channels_first"
        names = ["b", "t", *(f"d{axis}" for axis in range(2, rank))][:rank]
        yield Need(name, inputs, spec_of(["b _", *names[1:]] if is_first else [*names, "..."]))
        yield Need("mask", mask, spec_of([*names[:2], *(f"#{one}" for one in names[2:])]))


def _broadcast_mask(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """A mask that broadcasts to the inputs."""
    if isinstance(mask := arguments.get("mask"), tf.Tensor):
        yield from (Need(name, inputs, "*shape"), Need("mask", mask, "*#shape"))


def _merge(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """One batch, unless it was built for a batch of 1. No vector beside a column."""
    if not nests.is_sequence(inputs) or not all(isinstance(x, tf.Tensor) for x in inputs):
        return
    built = (layer.get_build_config() or {}).get("input_shape") or ()
    shared = {index for index, shape in enumerate(built) if shape and shape[0] == 1}
    most = max(rank_of(x) or 0 for x in inputs)
    has_column = most == 2 and any(rank_of(x) == 2 and x.shape[1] == 1 for x in inputs)
    # Built for one rank, it lines up the last axes, so that a batch meets some other axis.
    needs_one_rank = has_column or not compat.aligns_batches(layer)
    for index, x in enumerate(inputs):
        if rank_of(x) != 0:
            rest = [None] * (most - 1) if needs_one_rank and most else ["..."]
            yield Need(f"{name}[{index}]", x, spec_of(["#b" if index in shared else "b", *rest]))


def _dot(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """One batch."""
    for index, x in enumerate(inputs if nests.is_sequence(inputs) else ()):
        yield Need(f"{name}[{index}]", x, "b ...")


def _crossing(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """One shape."""
    for index, x in enumerate(inputs if nests.is_sequence(inputs) else ()):
        yield Need(f"{name}[{index}]", x, "*shape")


def _augmentation(layer: Any, name: str, inputs: Any, _: Arguments) -> Iterator[Need]:
    """One batch for images, labels and segmentation masks."""
    if isinstance(inputs, dict) and rank_of(inputs.get("images")) == 4:
        for key in ("images", "labels", "segmentation_masks"):
            yield Need(nests.Child(key, False).path(name), inputs.get(key), "b ...")


def _cell(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """Features; one batch for the inputs and the states."""
    yield Need(name, inputs, spec_of(["*b", features(layer)]))
    for index, state in enumerate(tf.nest.flatten(arguments.get("states"))):
        yield Need(f"states[{index}]", state, f"*b {layer.units}")


def _recurrent(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """Features; one batch and one length for the inputs, the mask and the states."""
    if not isinstance(inputs, tf.Tensor):
        return
    rnn = getattr(layer, "forward_layer", layer)
    batch = tf.nest.flatten(rnn.states)[0].shape[0] if getattr(rnn, "stateful", False) else "b"
    lead = ["t", batch] if getattr(rnn, "time_major", False) else [batch, "t"]
    frame, _ = _frame_and_states(rnn)
    yield Need(name, inputs, spec_of([*lead, *frame]))
    yield Need("mask", arguments.get("mask"), spec_of([*lead, "..."]))
    directions = [rnn] if layer is rnn else [rnn, layer.backward_layer]
    shapes = [shape for one in directions for shape in _frame_and_states(one)[1]]
    states = tf.nest.flatten(arguments.get("initial_state"))
    for index, (state, shape) in enumerate(zip(states, shapes, strict=False)):
        yield Need(f"initial_state[{index}]", state, spec_of([batch, *shape]))


def _frame_and_states(rnn: Any) -> tuple[list[Any], list[list[Any]]]:
    """The sizes of one step's inputs and of each state. A custom cell's may be anything."""
    if cells := covered_cells(rnn):
        widths = tf.nest.flatten([cell.state_size for cell in cells])
        return [features(cells[0])], [[width] for width in widths]
    if family(rnn, _FAMILIES) != "ConvLSTM" or not rule_of(rnn):
        return ["..."], []
    frame, state = [], []
    for axis, size, rate, stride in zip("xyz", rnn.kernel_size, rnn.dilation_rate, rnn.strides):  # noqa: B905
        span = (size - 1) * rate + 1 if rnn.padding == "valid" else 1
        frame.append(f"{axis}>={span}" if span > 1 else axis)
        state.append(f"({axis}+{stride}-{span})//{stride}")
    if rnn.data_format == "channels_first":
        return [None, *frame], [[rnn.filters, *state]] * 2
    return [*frame, None], [[*state, rnn.filters]] * 2


def _attention(layer: Any, name: str, inputs: Any, arguments: Arguments) -> Iterator[Need]:
    """One batch; one length for key and value; one width for query and key; masks to match."""
    if not nests.is_sequence(inputs) or len(inputs) not in (2, 3):
        return
    scale = getattr(layer, "scale", None)
    width = scale.shape[0] if rank_of(scale) == 1 else "d"  # type: ignore[union-attr]
    specs = [f"*b t {width}", f"*b s {width if len(inputs) == 2 else '_'}", f"*b s {width}"]
    masks = arguments.get("mask") if nests.is_sequence(arguments.get("mask")) else ()
    for index, (x, spec) in enumerate(zip(inputs, specs, strict=False)):
        yield Need(f"{name}[{index}]", x, spec)
    for index, (mask, spec) in enumerate(zip(masks or (), ["*b t", "*b s"], strict=False)):
        if rank_of(mask) == (rank_of(inputs[index]) or 0) - 1:
            yield Need(f"mask[{index}]", mask, spec)


def _heads(layer: Any, _: str, query: Any, arguments: Arguments) -> Iterator[Need]:
    """Widths; one batch; one length for key, value and their masks; a mask that broadcasts."""
    widths = compat.attention_widths(layer)
    values = {name: arguments.get(name) for name in ("query", "value", "key")}
    if not widths or any(isinstance(value, tf.RaggedTensor) for value in values.values()):
        return
    is_plain = rank_of(query) == 3 == rank_of(values["value"])
    for name, value in values.items():
        length = "t" if name == "query" else "s"
        yield Need(name, value, f"b {'' if is_plain else '*'}{length} {widths[name]}")
        if is_plain:
            yield Need(f"{name}_mask", arguments.get(f"{name}_mask"), f"b {length}")
    mask = arguments.get("attention_mask")
    masks = {1: "#s", 2: "#t #s", 3: "#b #t #s", 4: f"#b #{widths['heads']} #t #s"}
    if is_plain and rank_of(mask) is not None:
        yield Need("attention_mask", mask, masks.get(rank_of(mask) or 0, "..."))


# By class, without its 1D, 2D or 3D. A subclass has the rule of its nearest ancestor here.
_FAMILIES_BY_RULE: dict[Rule, str] = {
    _window: "Conv DepthwiseConv SeparableConv MaxPooling AveragePooling",
    _frames: "STFTSpectrogram",
    _cropping: "Cropping",
    _local: "LocallyConnected",
    _normalization: "LayerNormalization RMSNormalization",
    _adapted: "Normalization",
    _prelu: "PReLU",
    _dropout: "Dropout",
    _rescaling: "Rescaling",
    _einsum: "EinsumDense",
    _embedding: "Embedding",
    _encoding: "CategoryEncoding",
    _masked: "BatchNormalization GlobalAveragePooling TimeDistributed",
    _broadcast_mask: "Softmax GroupNormalization",
    _merge: "Add Subtract Multiply Average Maximum Minimum",
    _dot: "Dot",
    _crossing: "HashedCrossing",
    _augmentation: "BaseImagePreprocessingLayer",
    _cell: " ".join(GATES),
    _recurrent: "RNN ConvLSTM Bidirectional",
    _attention: "Attention AdditiveAttention",
    _heads: "MultiHeadAttention GroupedQueryAttention",
}
RULES = {name: rule for rule, names in _FAMILIES_BY_RULE.items() for name in names.split()}
# In tf_keras a transposed convolution is a subclass of the plain one, but needs no room.
_FAMILIES = frozenset({*RULES, "ConvTranspose"})
