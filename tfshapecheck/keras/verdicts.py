"""Checks ids in a step that XLA compiles, where no stock op can raise on a value.

The step notes the first bad id in a variable that belongs to no layer, so no file ever holds it.
Keras calls the step from Python, which reads the note and raises.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.report import Location, Site
from tfshapecheck.keras import hooks
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.errors import shape_error

_TRACING: weakref.WeakKeyDictionary[tf.Graph, Verdict] = weakref.WeakKeyDictionary()
_PASSED = np.zeros(3, np.int64)


class Verdict:
    """`note` is the number of the check that failed, or 0; the bad id; and how many ids exist."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.checks: list[tuple[str, Location | None, str]] = []
        with tf.init_scope(), strategy.scope():
            on_read = tf.VariableSynchronization.ON_READ  # each replica has a note of its own
            self.note = tf.Variable(_PASSED, trainable=False, synchronization=on_read)
        self._notes = strategy.experimental_local_results(self.note)

    @contextlib.contextmanager
    def noting(self, model: Any) -> Iterator[None]:
        """Has the ids that `model` takes in this block, and in this graph, checked by the note."""
        with contextlib.ExitStack() as stack:
            if not tf.executing_eagerly():
                _TRACING[tf.compat.v1.get_default_graph()] = self
                # The trace of a tf.function outlives the step, so it must not capture the note.
                for layer in compat.with_sublayers([model]):
                    if isinstance(layer.call, private.Function):
                        stack.enter_context(_Having(layer, "call", hooks.untraced(layer, "call")))
            yield

    def raise_any(self) -> None:
        for note in self._notes if self.checks else ():
            read = tf.raw_ops.ReadVariableOp(resource=note.handle, dtype=tf.int64)  # the quickest
            number, wrong, count = read.numpy().tolist()
            if number:
                for one in self._notes:
                    one.assign(_PASSED)
                subject, location, name = self.checks[number - 1]
                text = f"one of {name} is {wrong}, but must be in [0, {count})"
                site = Site(subject, location, callers.here())
                raise shape_error(site, [Constraint(False, (text,))])


def carrying(model: Any, step_name: str, make: Callable[[], Any]) -> Callable[..., Any]:
    """The function that `make` gives for one of the model's steps, raising on a bad id."""
    verdict, lock = Verdict(model.distribute_strategy), threading.RLock()

    def noting(_: Any, step: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with verdict.noting(model):
            return step(*args, **kwargs)

    step = hooks.stand_in(model, hooks.untraced(model, step_name), noting)
    noting_step = _Having(model, step_name, step)
    with noting_step:
        function = make()

    def checked(*args: Any, **kwargs: Any) -> Any:
        with lock, noting_step:
            try:
                return function(*args, **kwargs)
            finally:
                verdict.raise_any()

    return checked


def carry(
    subject: str, location: Location | None, layer: Any, name: str, ids: Any, count: Any
) -> bool:
    """Adds a check of `ids` to the step that is being traced. False if there is no such step."""
    if private.THREAD.is_eager:
        return False
    graph = tf.compat.v1.get_default_graph()
    while getattr(graph, "is_control_flow_graph", False):
        graph = graph.outer_graph
    if (verdict := _TRACING.get(graph)) is None or not isinstance(ids, tf.Tensor):
        return False
    verdict.checks.append((keras_objects.subject(subject, layer), location, name))
    ids = tf.stop_gradient(ids)
    if ids.dtype.is_floating:
        ids = tf.where(tf.math.is_finite(ids), tf.floor(ids), -tf.ones_like(ids))
    ids, count = tf.cast(ids, tf.int64), tf.cast(count, tf.int64)
    lowest, highest = tf.reduce_min(ids), tf.reduce_max(ids)
    fault = [len(verdict.checks), tf.where(lowest < 0, lowest, highest), count]
    noted = verdict.note.read_value()
    is_first = ((lowest < 0) | (highest >= count)) & tf.equal(noted[0], 0)
    verdict.note.assign(tf.where(is_first, tf.stack(fault), noted), read_value=False)
    return True


class _Having:
    """Gives an object another method for a while. A class, as a generator would slow each step."""

    def __init__(self, owner: Any, name: str, method: Any) -> None:
        self._own, self._name, self._method = vars(owner), name, method
        self._earlier: list[Any] = []

    def __enter__(self) -> None:
        self._earlier.append(self._own.get(self._name))
        self._own[self._name] = self._method

    def __exit__(self, *_: object) -> None:
        if (earlier := self._earlier.pop()) is None:
            del self._own[self._name]
        else:
            self._own[self._name] = earlier
