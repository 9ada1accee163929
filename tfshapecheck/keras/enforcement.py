"""`enforce`: dual-mode checks for a model that has no annotations."""

from __future__ import annotations

import contextvars
import functools
import inspect
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.keras import hooks, inputs, needs, parameters, training, verdicts
from tfshapecheck.keras.needs import Need
from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.calls import assignments
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.errors import ShapeError
from tfshapecheck.runtime.reading.observe import described

Model = TypeVar("Model")

_STEPS = ("train", "test", "predict")
_MOST_REMEMBERED = 64
_PLAIN = frozenset({type(None), bool, int, float, str})


@dataclass
class _Enforced:
    location: Location | None
    parameters: tuple[str, ...]  # those of `call`
    passed: set[Any] = field(default_factory=set)  # the `_outline` of eager calls that have


_LAYERS: weakref.WeakKeyDictionary[Any, _Enforced] = weakref.WeakKeyDictionary()
_UNWATCH: weakref.WeakKeyDictionary[type, Callable[[], None]] = weakref.WeakKeyDictionary()
# The cells whose inputs have been checked outside the loop that is being traced.
_COVERED = contextvars.ContextVar[Iterable[Any]]("tfshapecheck.cells", default=())


@private.unconverted
def enforce(model: Model, /, enable: bool = True) -> Model:
    """Checks the layers, losses, metrics and sample weights of `model`, which it returns.

    Every `InputSpec` is then checked at run time and under XLA too, and stock layers, losses and
    metrics get the preconditions that they lack. It may come before or after `compile`. Other
    models, the weights and `.keras` files stay as they were.

    Args:
        model: A model or a layer, built or not.
        enable: False undoes it.

    Raises:
        ShapeError: If a parameter is wrong already. Nothing is changed then.
        RuntimeError: If Keras runs on another back end than TensorFlow.
    """
    if not keras_objects.is_a(model, "Layer"):
        raise TypeError(f"enforce takes a Keras model or layer, not {described(model)}")
    keras_objects.require_tensorflow(model, "enforce")
    layers = compat.with_sublayers([model])
    if enable:
        _adopt(layers, callers.here())
    else:
        _release(layers)
    for layer in layers:
        _forget_traces(layer)
    return model


def carries_verdicts(model: Any) -> bool:
    """Whether a bad id raises at the end of this model's steps, for want of an assert in them."""
    remote = tf.distribute.experimental.ParameterServerStrategy  # its steps end out of our sight
    is_compiled = model in _LAYERS and getattr(model, "jit_compile", False)
    return bool(is_compiled) and not isinstance(model.distribute_strategy, remote)


def _forget_traces(model: Any) -> None:
    for step in _STEPS:
        if vars(model).get(f"{step}_function") is not None:
            setattr(model, f"{step}_function", None)


def _adopt(layers: list[Any], location: Location | None) -> None:
    for layer in layers:
        specs = parameters.specs(layer).items()
        weights = [Need(name, getattr(layer, name, None), spec) for name, spec in specs]
        weights = [need for need in weights if need.value is not None]
        needs.check(type(layer).__name__, location, weights, layer)
    for layer in (one for one in layers if one not in _LAYERS):
        names = tuple(inspect.signature(layer.call).parameters) or ("inputs",)
        _LAYERS[layer] = _Enforced(location, names)
        is_model = keras_objects.is_a(layer, "Model")
        for name, body in {**_LAYER_HOOKS, **(_MODEL_HOOKS if is_model else {})}.items():
            if hasattr(layer, name):
                hooks.install(layer, name, body)
        _adopt_objectives(layer)
        # Python looks __setattr__ up on the class. Other instances pass straight through.
        if type(layer) not in _UNWATCH and (parameters.has_any(layer) or inputs.rule_of(layer)):
            _UNWATCH[type(layer)] = assignments.watch(type(layer), _check_assignment)


def _adopt_objectives(layer: Any) -> None:
    if enforced := _LAYERS.get(layer):
        training.adopt(*compat.containers(layer), enforced.location)
        for metric in compat.own_metrics(layer):
            training.adopt_metric(metric, None, enforced.location, ())


def _release(layers: list[Any]) -> None:
    for layer in layers:
        if _LAYERS.pop(layer, None):
            for owner in (layer, *compat.own_metrics(layer)):
                hooks.remove(owner)
            training.release(*compat.containers(layer))
    for kind in set(_UNWATCH) - {type(layer) for layer in _LAYERS}:
        _UNWATCH.pop(kind)()


def _checked_call(layer: Any, call: Any, args: Any, kwargs: Any) -> Any:
    enforced = _LAYERS.get(layer)
    if enforced is None or not config.ACTIVE.get().on:
        return call(*args, **kwargs)
    if late := [one for one in compat.sublayers(layer) if one not in _LAYERS]:
        _adopt(compat.with_sublayers(late), enforced.location)
    if private.THREAD.is_eager:
        outline = _outline((*args, *kwargs, *kwargs.values()))
        if outline not in enforced.passed:
            found = _needs(layer, enforced, args, kwargs)
            _check_call(layer, enforced, found)
            if outline and layer.built and all(need.count is None for need in found):
                if len(enforced.passed) >= _MOST_REMEMBERED:
                    enforced.passed.clear()
                enforced.passed.add(outline)
        return call(*args, **kwargs)
    if any(layer is cell for cell in _COVERED.get()):
        return call(*args, **kwargs)
    op = _check_call(layer, enforced, _needs(layer, enforced, args, kwargs))
    token = _COVERED.set(inputs.covered_cells(layer) or _COVERED.get())
    try:
        return needs.run_after(op, call, args, kwargs)
    finally:
        _COVERED.reset(token)


def _outline(values: Iterable[Any]) -> tuple[Any, ...] | None:
    """All that a rule for shapes can see of these values, or None if that is not known."""
    parts: list[Any] = []
    for value in values:
        if (kind := type(value)) is private.EagerTensor:
            parts.append(private.sizes_of(value.shape))
        elif kind in _PLAIN:
            parts.append(value)
        elif (kind is list or kind is tuple) and (items := _outline(value)):
            parts.append((kind, items))
        else:
            return None
    return tuple(parts)


def _reworded_test(layer: Any, test: Any, args: Any, kwargs: Any) -> None:
    """Keras tests the static part of an InputSpec before `call`; this gives that our error."""
    try:
        return test(*args, **kwargs)  # type: ignore[no-any-return]
    except ValueError as error:
        refusal = error
    _reword(layer, args[0])
    raise refusal  # what it refuses is no shape


def _reworded_legacy_test(layer: Any, then: Any, args: Any, kwargs: Any) -> Any:
    enforced, first = _LAYERS.get(layer), _outline(args[:1])
    if enforced and (compat, first) not in enforced.passed and layer.input_spec:
        try:
            compat.require_legacy_input_spec(layer, args[0])
            if first and len(enforced.passed) < _MOST_REMEMBERED:
                enforced.passed.add((compat, first))
            return then(*args, **kwargs)
        except ValueError:
            pass
        _reword(layer, args[0])
    return then(*args, **kwargs)


def _reword(layer: Any, first: Any) -> None:
    if (enforced := _LAYERS.get(layer)) and config.ACTIVE.get().on:
        _check_call(layer, enforced, inputs.spec_needs(layer, enforced.parameters[0], first))


def _needs(layer: Any, enforced: _Enforced, args: Any, kwargs: Any) -> list[Need]:
    arguments = dict(zip(enforced.parameters, args, strict=False), **kwargs)
    return inputs.needs(layer, enforced.parameters[0], arguments)


def _check_call(layer: Any, enforced: _Enforced, found: list[Need]) -> Any:
    return needs.check(f"{type(layer).__name__}.call", enforced.location, found, layer)


def _check_assignment(layer: Any, name: str, value: Any) -> None:
    if name[0] == "_" and not parameters.may_be(name):  # Keras assigns to these at every call
        return
    if enforced := _LAYERS.get(layer):
        enforced.passed.clear()
        if value is not None and (spec := parameters.spec(layer, name)):
            subject = f"{type(layer).__name__}.{name}"
            needs.check(subject, enforced.location, [Need(name, value, spec)], layer)


def _compiled(model: Any, compile_: Any, args: Any, kwargs: Any) -> Any:
    result = compile_(*args, **kwargs)
    _adopt_objectives(model)
    return result


def _trained(model: Any, train: Any, args: Any, kwargs: Any) -> Any:
    try:
        return train(*args, **kwargs)
    except ShapeError:
        _forget_traces(model)  # after a failed trace, the optimizer could make no variables
        raise


def _made(step: str, model: Any, make: Any, args: Any, kwargs: Any) -> Any:
    """Stands in for `make_train_function` and its like."""
    name, making = f"{step}_function", functools.partial(make, *args, **kwargs)
    is_kept = getattr(model, name) is not None and not any((*args, *kwargs.values()))
    if is_kept:
        return making()
    _adopt_objectives(model)  # a subclass may have compiled itself by way of `super`
    if not carries_verdicts(model):
        return making()

    def made() -> Any:
        making()
        return getattr(model, name)

    vars(model)[name] = verdicts.carrying(model, f"{step}_step", made)
    return vars(model)[name]


_LAYER_HOOKS: dict[str, hooks.Body] = {
    "call": _checked_call,
    "quantized_call": _checked_call,
    compat.INPUT_SPEC_METHOD: _reworded_test,
    compat.LEGACY_INPUT_METHOD: _reworded_legacy_test,
}
_MODEL_HOOKS: dict[str, hooks.Body] = {
    "compile": _compiled,
    **dict.fromkeys(["fit", "train_on_batch"], _trained),
    **{f"make_{step}_function": functools.partial(_made, step) for step in _STEPS},
}
