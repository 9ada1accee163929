"""Puts the checks of `objectives` on the losses and metrics that a model is compiled with."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.keras import hooks, needs, objectives
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.errors import ShapeError

_CALLER: contextvars.ContextVar[tuple[_CheckedLoss, Any] | None] = contextvars.ContextVar(
    "tfshapecheck.loss", default=None
)


@private.unconverted  # AutoGraph asks the object, not its `__call__`
class _CheckedLoss:
    """A loss, for one output of one model. Other outputs and models may share the loss itself."""

    def __init__(self, loss: Any, output: str, location: Location | None) -> None:
        self.checked_loss, self.location = loss, location
        self.subject = _subject("Loss", loss, output)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "checked_loss"), name)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        loss = self.checked_loss
        hooks.install(loss, "call", _checked_loss_call)
        has_stock_weights = keras_objects.is_stock(type(loss).__call__)
        token = _CALLER.set((self, _tensor(sample_weight) if has_stock_weights else None))
        try:
            call = private.call_as_caller_would(loss, depth=0)
            return call(y_true, y_pred, sample_weight=sample_weight)
        finally:
            _CALLER.reset(token)


def adopt(losses: Any, metrics: Any, location: Location | None) -> None:
    """Takes a model's containers, now or once Keras has filled them."""
    ignored: set[int] = set()

    def checked(loss: Any, output: str) -> Any:
        if (label := objectives.identify(_plain(loss))[1].get("ignore_class")) is not None:
            ignored.add(label)
        return _CheckedLoss(_plain(loss), output, location)

    def take_metrics() -> None:
        for metric, output in compat.metrics_by_output(metrics):
            adopt_metric(metric, output, location, ignored)

    _when_built(losses, lambda: compat.replace_losses(losses, checked))
    _when_built(metrics, take_metrics)
    if hasattr(losses, "call"):
        hooks.install(losses, "call", _unwrapping)


def adopt_metric(metric: Any, output: str | None, location: Location | None, ignored: Any) -> None:
    def update(_: Any, inner: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not config.ACTIVE.get().on:
            return inner(*args, **kwargs)
        given = dict(zip(_METRIC_PARAMETERS, args, strict=False), **kwargs)
        values = [_tensor(given.get(name)) for name in _METRIC_PARAMETERS]
        found = objectives.of_metric(metric, *values, ignored)  # type: ignore[call-arg]
        op = needs.check(_subject("Metric", metric, output), location, found)
        return needs.run_after(op, inner, args, kwargs)

    if objectives.identify(metric)[0]:
        hooks.install(metric, "update_state", update)


_METRIC_PARAMETERS = ("y_true", "y_pred", "sample_weight")


def release(losses: Any, metrics: Any) -> None:
    def plain(loss: Any, _: str) -> Any:
        hooks.remove(_plain(loss))  # another model that has it puts the hook back
        return _plain(loss)

    for container in filter(None, (losses, metrics)):
        hooks.remove(container)
    if losses and losses.built:
        compat.replace_losses(losses, plain)
    for metric, _ in compat.metrics_by_output(metrics) if metrics and metrics.built else ():
        hooks.remove(metric)


@contextlib.contextmanager
def trial(losses: Any, metrics: Any, location: Location | None) -> Iterator[None]:
    """`adopt` for one block, for containers that hold a model's own losses."""
    adopt(losses, metrics, location)
    try:
        yield
    finally:
        release(losses, metrics)


def _when_built(container: Any, action: Callable[[], None]) -> None:
    def build(_: Any, inner: Callable[..., Any], args: Any, kwargs: Any) -> None:
        inner(*args, **kwargs)
        action()

    if container:
        hooks.install(container, "build", build)
        if container.built:
            action()


def _checked_loss_call(loss: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    caller, weight = _CALLER.get() or (None, None)
    if (
        not caller
        or caller.checked_loss is not loss
        or len(args) != 2
        or not config.ACTIVE.get().on
    ):
        return call(*args, **kwargs)
    check = functools.partial(needs.check, caller.subject, caller.location)
    y_true, y_pred = map(_tensor, args)
    values = needs.run_after(check(objectives.of_loss(loss, y_true, y_pred)), call, args, kwargs)
    op = check(objectives.of_loss_values(loss, y_true, y_pred, values, weight))
    return needs.run_after(op, lambda: values, (), {})


def _unwrapping(_: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return call(*args, **kwargs)
    except ValueError as error:  # Keras 3 raises a plain one from ours
        if isinstance(error.__cause__, ShapeError):
            raise error.__cause__ from None
        raise


def _plain(loss: Any) -> Any:
    return loss.checked_loss if isinstance(loss, _CheckedLoss) else loss


def _tensor(value: Any) -> Any:
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray) else value


def _subject(kind: str, objective: Any, output: str | None) -> str:
    name = objective.name or type(objective).__name__
    return f"{kind} {name}" + (f" of output {output}" if output and output != name else "")
