"""The private names of Keras 3 and tf_keras that this package relies on."""

from __future__ import annotations

import functools
import importlib
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.autograph.impl import api as autograph

# The method in which Keras 3 holds a layer's first argument to its InputSpec.
INPUT_SPEC_METHOD = "_assert_input_compatibility"

# tf_keras has no method for that, but hands a layer's first argument to this one just before.
LEGACY_INPUT_METHOD = "_get_input_masks"


def require_legacy_input_spec(layer: Any, inputs: Any) -> None:
    """Raises the `ValueError` that tf_keras is about to raise, if any."""
    module = importlib.import_module("tf_keras.src.engine.input_spec")
    module.assert_input_compatibility(layer.input_spec, inputs, layer.name)


def converted(body: Callable[..., Any], function: Any) -> Any:
    """`body`, with AutoGraph if the tf.function `function` has it, wherever it is called."""
    enabled = ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED)
    convert = autograph.convert(True, function._experimental_autograph_options, True, enabled)
    return convert(body) if function._autograph else body


def sublayers(layer: Any) -> list[Any]:
    """The layers directly inside a Keras layer."""
    own = vars(layer)
    if not (own.get("_layers") or own.get("_self_tracked_trackables")):
        return []
    return list(layer._flatten_layers(include_self=False, recursive=False))


def with_sublayers(layers: list[Any]) -> list[Any]:
    """These layers and all that are inside them, once each."""
    return list({id(one): one for layer in layers for one in layer._flatten_layers()}.values())


def attribute_behind(layer: Any, name: str) -> str:
    """Where a layer keeps a weight: Keras 3 shows `_kernel` through a property `kernel`."""
    is_property = isinstance(getattr(type(layer), name, None), property)
    return f"_{name}" if is_property and f"_{name}" in vars(layer) else name


def attention_widths(layer: Any) -> dict[str, int]:
    """The last sizes that an attention layer was built for, and its heads; empty until then."""
    projections = {n: getattr(layer, f"_{n}_dense", None) for n in ("query", "value", "key")}
    if not all(dense is not None and dense.built for dense in projections.values()):
        return {}
    kernels: dict[str, Any] = {
        n: getattr(dense, attribute_behind(dense, "kernel"), ()) for n, dense in projections.items()
    }
    if any(len(getattr(k, "shape", ())) != 3 for k in kernels.values()):  # packed by quantization
        return {}
    heads = getattr(layer, "num_query_heads", None) or layer._num_heads
    return {"heads": heads, **{name: kernel.shape[0] for name, kernel in kernels.items()}}


def normalized_sizes(layer: Any) -> dict[int, int]:
    """The sizes that a `Normalization` has a mean for, by axis from the right."""
    sizes = layer._broadcast_shape
    return {axis - len(sizes): sizes[axis] for axis in layer._keep_axis}


def aligns_batches(merge: Any) -> bool:
    """Whether a merging layer was built to give its inputs one rank."""
    return bool(merge._reshape_required)


def mask_of(tensor: Any) -> Any:
    return getattr(tensor, "_keras_mask", None)


def forget_new_weight(layer: Any, weight: Any, name: str) -> None:
    """Undoes `add_weight`, if that is how `weight` has just come to `layer`."""
    is_legacy = hasattr(layer, "_trainable_weights")
    kinds = ("_trainable_", "_non_trainable_")
    stores = [
        getattr(layer, kind + ("weights" if is_legacy else "variables"), []) for kind in kinds
    ]
    holders = [value for value in vars(layer).values() if not any(value is s for s in stores)]
    in_use = any(held is weight for value in holders for held in _within(value))
    for store in stores:
        if in_use or not store or store[-1] is not weight:
            continue
        if not is_legacy:
            layer._untrack_variable(weight)
            continue
        store.pop()
        for key in [key for key, child in layer._trackable_children().items() if child is weight]:
            layer._delete_tracking(key)
        if isinstance(old := vars(layer).get(name), tf.Variable):
            layer._track_trackable(old, name, overwrite=True)


def _within(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def model_inputs(model: Any) -> Any:
    """A model's placeholders, in the nest that it is called with; None if it has none."""
    for name in ("_inputs_struct", "_nested_inputs"):  # Keras 3, and tf_keras
        if (found := getattr(getattr(model, "_functional", None) or model, name, None)) is not None:
            return found
    return None


def first_arguments(model: Any) -> tuple[Any, ...]:
    """Those of a model's first call, with any batch: specs in tf_keras, and shapes in Keras 3."""
    if hasattr(model, "save_spec"):
        return tuple((model.save_spec() or [()])[0])

    def shapes(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shapes(item) for key, item in value.items()}
        if value is None or all(size is None or isinstance(size, int) for size in value):
            return value if value is None else tf.TensorShape([None, *value[1:]][: len(value)])
        return (list if isinstance(value, list) else tuple)(map(shapes, value))

    return tuple(map(shapes, (getattr(model, "_build_shapes_dict", None) or {}).values()))


def wrapped_function(objective: Any) -> tuple[Any, dict[str, Any]]:
    """The function that a loss or a metric wraps, if any, and the keywords that it is given."""
    own = getattr(objective, "__dict__", {})
    return own.get("fn") or own.get("_fn"), own.get("_fn_kwargs", {})


def own_metrics(layer: Any) -> list[Any]:
    """Those that a layer holds as attributes."""
    return list(vars(layer).get("_metrics", ()))


def containers(model: Any) -> tuple[Any, Any]:
    """What `compile` has put the losses in, and the metrics. Each is filled by its `build`."""
    own = vars(model)
    return (
        own.get("_compile_loss") or own.get("compiled_loss"),
        own.get("_compile_metrics") or own.get("compiled_metrics"),
    )


def fresh_containers(model: Any, copy: Callable[[Any], Any]) -> tuple[Any, Any]:
    """`containers`, as `compile` first made them, but with `copy(metrics)` for the metrics."""
    losses, metrics = containers(model)
    names = getattr(model, "output_names", None)
    if losses:
        given = vars(losses).get("_user_loss", vars(losses).get("_user_losses"))
        losses = given and type(losses)(given, losses._user_loss_weights, output_names=names)
    if metrics:
        lists = copy(metrics._user_metrics), copy(metrics._user_weighted_metrics)
        metrics = type(metrics)(*lists, output_names=names)
    return losses or None, metrics


def replace_losses(container: Any, replacement: Callable[[Any, str], Any]) -> None:
    """Puts `replacement(loss, output's name)` for each loss of a container that is built."""
    if hasattr(container, "_flat_losses"):
        entries = container._flat_losses
        entries[:] = [one._replace(loss=replacement(one.loss, one.name)) for one in entries]
    else:
        names = getattr(container, "_output_names", None) or getattr(
            container, "output_names", None
        )
        losses = _listed_losses(container)
        pairs = itertools.zip_longest(losses, (names or [])[: len(losses)])
        losses[:] = [loss and replacement(loss, name) for loss, name in pairs]


def _listed_losses(container: Any) -> Any:
    """One for each output, in tf_keras and in Keras 3 up to 3.5."""
    return container.flat_losses if hasattr(container, "flat_losses") else container._losses


def losses_by_output(container: Any, outputs: Any) -> list[tuple[Any, Any]]:
    """Each loss of a container and the output that it takes. Builds the container."""
    if not container.built:
        container.build(*[outputs] * (1 if hasattr(container, "_user_losses") else 2))
    if not hasattr(container, "_flat_losses"):
        return list(zip(_listed_losses(container), tf.nest.flatten(outputs), strict=False))
    packed = tf.nest.pack_sequence_as(container._y_pred_build_structure, tf.nest.flatten(outputs))
    entries = container._flat_losses
    return [(one.loss, functools.reduce(operator.getitem, one.path, packed)) for one in entries]


def metrics_by_output(container: Any) -> Iterator[tuple[Any, str | None]]:
    """Each metric of a container that is built, and the name of its output."""
    if hasattr(container, "_flat_metrics"):
        only = container.output_names[0] if len(container.output_names or ()) == 1 else None
        for group in filter(None, [*container._flat_metrics, *container._flat_weighted_metrics]):
            yield from ((metric, group.output_name or only) for metric in group.metrics)
        return
    for groups in (container._metrics, container._weighted_metrics):
        for group, name in zip(groups, container._output_names, strict=False):
            yield from ((metric, name) for metric in group if metric is not None)
