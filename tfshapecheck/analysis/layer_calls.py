"""Notes which tensors each layer of a Keras model takes and gives, while the model is traced."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis.inspection import LayerCall
from tfshapecheck.keras import hooks
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.graph.views import LiveFunction


@contextlib.contextmanager
def noted(model: Any) -> Iterator[list[tuple[Any, Any, Any]]]:
    """Gives a list that fills with each call's layer, arguments and results."""
    calls = []

    def note(layer: Any, call: Any, args: Any, kwargs: Any) -> Any:
        results = call(*args, **kwargs)
        calls.append((layer, (args, list(kwargs.values())), results))
        return results

    with contextlib.ExitStack() as undo:
        for layer in {id(one): one for one in _layers(model)}.values():
            own = vars(layer)
            if not isinstance(layer.call, private.Function):  # its tensors are in another graph
                before = {"call": own["call"]} if "call" in own else {}
                own["call"] = hooks.stand_in(layer, layer.call, note)
                undo.callback(own.update, before)
                undo.callback(own.pop, "call")
        yield calls


def of(function: LiveFunction, calls: list[tuple[Any, Any, Any]]) -> list[LayerCall]:
    """Those calls that `function` has made itself."""

    def tensors(nest: Any) -> list[Any]:
        leaves = filter(tf.is_symbolic_tensor, tf.nest.flatten(nest))
        return [function.tensor(one) for one in leaves if one.graph is function.graph]

    return [
        LayerCall(layer.name, type(layer).__name__, tensors(arguments), outputs)
        for layer, arguments, results in calls
        if (outputs := tensors(results))
    ]


def _layers(model: Any) -> Iterator[Any]:
    """A model inside a model shows its layers too."""
    for layer in compat.sublayers(model):
        yield from (keras_objects.is_a(layer, "Model") and list(_layers(layer))) or [layer]
