"""What `verify` traces of a Keras model: its call in each phase, and its losses and metrics."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.keras import enforcement, objectives, training, verdicts
from tfshapecheck.keras.needs import rank_of
from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.errors import ShapeError

Report = TypeVar("Report")  # the analysis knows of Keras, and not the other way round
Guess: TypeAlias = Callable[[Any], Any]

_MOST_DTYPES_TRIED = 16
# What the target of a custom loss may be, given the output.
_GUESSES: tuple[Guess, ...] = (
    tf.stop_gradient,
    lambda y: tf.cast(tf.argmax(y, -1), y.dtype),
    lambda y: tf.cast(tf.argmax(y, -1), y.dtype)[..., None],
    lambda y: tf.compat.v1.placeholder_with_default(y, [None] * y.shape.rank),
)


def input_specs(model: Any) -> tuple[Any, ...]:
    """One for each argument of `call`: as declared, or else as in the model's first call."""
    if signature := getattr(model.call, "input_signature", None):
        return tuple(signature)
    if (inputs := compat.model_inputs(model)) is not None:
        return (inputs,)
    specs = compat.first_arguments(model)
    leaves = tf.nest.flatten(specs)
    shapes = [leaf for leaf in leaves if isinstance(leaf, tf.TensorShape)]
    if specs and not shapes:
        return specs
    # Keras 3 remembers no dtypes, so look for some that the model takes.
    choices = (
        itertools.product([model.input_dtype, "int32", "bool"], repeat=len(shapes)) if specs else ()
    )
    for dtypes in map(iter, itertools.islice(choices, _MOST_DTYPES_TRIED)):
        typed = [None if one is None else tf.TensorSpec(one, next(dtypes)) for one in leaves]
        specs = tf.nest.pack_sequence_as(specs, typed)
        with contextlib.suppress(TypeError):
            with contextlib.suppress(ValueError):  # the report will say
                tf.function(lambda *args: model(*args)).get_concrete_function(*specs)
            return tuple(specs)
    raise TypeError(f"{model.name} does not know its inputs, so verify needs a spec for each")


def reports(model: Any, count: int, verify: Callable[[Any], Report]) -> Iterator[Report]:
    """One for inference and one for training. `verify` traces a function on `count` specs.

    The specs are the arguments of `call`. If that takes one, they may go on as in `fit`, with the
    targets and the sample weights.
    """
    parameters = list(inspect.signature(model.call).parameters)
    is_compiled = any(compat.containers(model))
    has_targets = is_compiled and count > 1 and {*parameters[1:]} <= {"training", "mask", "kwargs"}
    given = len(parameters) if getattr(model.call, "input_signature", None) else count
    is_fixed = "training" in parameters[: 1 if has_targets else given]
    for phase in [{}] if is_fixed or not _has_phases(model) else [{}, {"training": True}]:
        found = []
        for guess in _GUESSES if is_compiled and not has_targets else ():
            step = _Step(model, phase, guess, False)
            report: Any = verify(step.function())
            found += [report] * step.could_run
            if step.could_run and (report.ok or not step.has_guessed):
                found = [report]  # a fault counts only if no likely target is free of it
                break
        yield found[0] if found else verify(_Step(model, phase, None, has_targets).function())


def _has_phases(layer: Any) -> bool:
    takes_it = "training" in inspect.signature(layer.call).parameters
    inner = compat.sublayers(layer)
    is_only_passed_on = inner and keras_objects.is_stock(type(layer).call)
    return (takes_it and not is_only_passed_on) or any(map(_has_phases, inner))


class _Step:
    """A call of the model, then of copies of what it was compiled with."""

    def __init__(self, model: Any, phase: Any, guess: Guess | None, has_targets: bool) -> None:
        self._model, self._phase, self._guess, self._has_targets = model, phase, guess, has_targets
        self._losses, self._metrics = compat.fresh_containers(model, _copies)
        self._location = callers.here()
        self._total = tf.Variable(0.0, trainable=False)  # or the loss would be pruned
        is_carried = enforcement.carries_verdicts(model)
        self._verdict = verdicts.Verdict(tf.distribute.get_strategy()) if is_carried else None
        self.has_guessed, self.could_run = False, True

    def function(self) -> Callable[..., Any]:
        def step(*arguments: Any) -> Any:
            with self._verdict.noting(self._model) if self._verdict else contextlib.nullcontext():
                outputs = self._model(*arguments[: 1 if self._has_targets else None], **self._phase)
            self._judge(outputs, arguments[1:])
            return outputs

        step.__name__ = self._model.name
        return step

    @private.unconverted
    def _judge(self, outputs: Any, given: Any) -> None:
        if not (self._guess or self._has_targets):
            return
        targets, *weights = given if self._has_targets else [self._targets(outputs)]
        try:
            with (
                config.config_context(level="static"),
                training.trial(self._losses, self._metrics, self._location),
            ):
                if self._losses and (loss := self._losses(targets, outputs, *weights)) is not None:
                    self._total.assign(tf.reduce_sum(tf.cast(loss, tf.float32)))
                if self._metrics:
                    self._metrics.update_state(targets, outputs, *weights)
        except Exception as error:
            if isinstance(error, ShapeError | SpecError) or not self.has_guessed:
                raise
            self.could_run = False

    def _targets(self, outputs: Any) -> Any:
        """A stock loss says what its target is like."""
        pairs = compat.losses_by_output(self._losses, outputs) if self._losses else ()
        losses = {id(output): loss for loss, output in pairs}

        def target(output: Any) -> Any:
            if not isinstance(output, tf.Tensor) or not rank_of(output):
                self.has_guessed = True
                return output
            if (known := objectives.example_target(losses.get(id(output)), output)) is not None:
                return known
            self.has_guessed = True
            is_one_number = rank_of(output) == 1 or output.shape[-1] == 1
            return tf.stop_gradient(output) if is_one_number else self._guess(output)  # type: ignore[misc]

        return tf.nest.map_structure(target, outputs)


def _copies(metrics: Any) -> Any:
    """Building a metric changes it. One that cannot be copied is left out."""

    def copy(metric: Any) -> Any:
        if not keras_objects.is_a(metric, "Metric"):
            return metric
        function, keywords = compat.wrapped_function(metric)
        wrapper = keras_objects.library(metric).metrics.MeanMetricWrapper
        with contextlib.suppress(Exception):
            if type(metric) is wrapper:
                return wrapper(function, metric.name, **keywords)
            return type(metric).from_config(metric.get_config())
        return wrapper(lambda *_: 0.0, metric.name)

    return tf.nest.map_structure(copy, metrics)
