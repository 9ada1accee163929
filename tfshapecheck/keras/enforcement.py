"""`enforce`: dual-mode checks for a model that has no annotations."""

from __future__ import annotations

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tfshapecheck.core.report import Location
from tfshapecheck.keras import preconditions
from tfshapecheck.keras.preconditions import Need
from tfshapecheck.runtime import assignments, callers, config, keras_objects, private, tying
from tfshapecheck.runtime.guard import Guard
from tfshapecheck.runtime.observe import described
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.tree import SpecLike

Model = TypeVar("Model")

_METHODS = ("call", "quantized_call")
_COMPILED = ("train_function", "test_function", "predict_function")


@dataclass
class _Enforced:
    location: Location | None
    replaced: dict[str, Any]  # what the instance had under each hooked name, if anything


_LAYERS: weakref.WeakKeyDictionary[Any, _Enforced] = weakref.WeakKeyDictionary()
_UNWATCH: weakref.WeakKeyDictionary[type, Callable[[], None]] = weakref.WeakKeyDictionary()


@private.unconverted
def enforce(model: Model, /, enable: bool = True) -> Model:
    """Checks the inputs and the parameters of each layer in `model`, which it returns.

    Every `InputSpec` is then checked at run time and under XLA too, and stock layers get the
    preconditions that they lack. Other models, the weights and saved files stay as they were.

    Args:
        model: A model or a layer, built or not.
        enable: False undoes it.

    Raises:
        ShapeError: If a parameter is wrong already. Nothing is changed then.
    """
    if not keras_objects.is_a(model, "Layer"):
        raise TypeError(f"enforce takes a Keras model or layer, not {described(model)}")
    layers = list({id(layer): layer for layer in _with_sublayers(model)}.values())
    if enable:
        _adopt(layers, callers.here())
    else:
        _release(layers)
    for layer in layers:
        for name in _COMPILED:
            if vars(layer).get(name) is not None:
                setattr(layer, name, None)  # traced under the other setting
    return model


def _with_sublayers(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in private.sublayers(layer):
        yield from _with_sublayers(inner)


def _adopt(layers: Sequence[Any], location: Location | None) -> None:
    for layer in layers:
        specs = preconditions.for_parameters(layer)
        _check(layer, "", [(n, getattr(layer, n, None), s) for n, s in specs.items()], location)
    for layer in layers:
        if layer not in _LAYERS:
            hooks = {n: _checked_call(layer, n) for n in _METHODS if hasattr(layer, n)}
            if hasattr(layer, private.INPUT_SPEC_METHOD):
                hooks[private.INPUT_SPEC_METHOD] = _in_our_words(layer)
            _LAYERS[layer] = _Enforced(location, {name: vars(layer).get(name) for name in hooks})
            vars(layer).update(hooks)
            # Python looks __setattr__ up on the class. Other instances pass straight through.
            if type(layer) not in _UNWATCH and preconditions.has_parameters(layer):
                _UNWATCH[type(layer)] = assignments.watch(type(layer), _check_assignment)


def _release(layers: Sequence[Any]) -> None:
    for layer in layers:
        for name, old in _LAYERS.pop(layer).replaced.items() if layer in _LAYERS else ():
            del vars(layer)[name]
            if old is not None:
                vars(layer)[name] = old
    for kind in set(_UNWATCH) - {type(layer) for layer in _LAYERS}:
        _UNWATCH.pop(kind)()


def _checked_call(layer: Any, method: str) -> Callable[..., Any]:
    inner, signature = getattr(layer, method), inspect.signature(layer.call)

    @functools.wraps(inner)
    def call(*args: Any, **kwargs: Any) -> Any:
        function = private.call_as_caller_would(inner, depth=0)
        enforced = _LAYERS.get(layer)
        if enforced is None or not config.ACTIVE.get().on:
            return function(*args, **kwargs)
        if late := [one for one in private.sublayers(layer) if one not in _LAYERS]:
            _adopt([one for each in late for one in _with_sublayers(each)], enforced.location)
        arguments = signature.bind_partial(*args, **kwargs).arguments
        op = _check(layer, ".call", preconditions.for_inputs(layer, arguments), enforced.location)
        with tying.guarded_by(op):
            result = function(*args, **kwargs)
        return result if op is None else tying.tied(result, op)

    return private.unconverted(call)


def _in_our_words(layer: Any) -> Callable[[Any], None]:
    """Keras tests the static part of an InputSpec before `call`; this gives that our error."""
    inner = getattr(layer, private.INPUT_SPEC_METHOD)
    name = next(iter(inspect.signature(layer.call).parameters), "inputs")

    def check(inputs: Any) -> None:
        with contextlib.suppress(ValueError):
            return inner(inputs)  # type: ignore[no-any-return]
        needs = preconditions.for_inputs(layer, {name: inputs})
        _check(layer, ".call", needs, _LAYERS[layer].location)
        return inner(inputs)  # type: ignore[no-any-return]

    return check


def _check_assignment(layer: Any, name: str, value: Any) -> None:
    if layer in _LAYERS:
        specs = preconditions.for_parameters(layer)
        if spec := specs.get(name) or specs.get(private.attribute_behind(layer, name)):
            _check(layer, f".{name}", [(name, value, spec)], _LAYERS[layer].location)


def _check(layer: Any, member: str, needs: Sequence[Need], location: Location | None) -> Any:
    needs = [need for need in needs if need[1] is not None]
    if not needs:
        return None
    specs: Any = tuple((name, spec) for name, _, spec in needs)
    guard = _guard(type(layer).__name__ + member, specs, location)
    return guard.check((layer, *(value for _, value, _ in needs)))


@functools.lru_cache(maxsize=1024)
def _guard(name: str, specs: tuple[tuple[str, SpecLike], ...], location: Location | None) -> Guard:
    # One value may have several specs. Leading spaces tell them apart, and are never shown.
    named = {" " * index + shown: spec for index, (shown, spec) in enumerate(specs, 1)}
    return Guard(name, location, contracts.for_arguments(("self", *named), named, None), None)
