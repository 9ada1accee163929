"""Where a running program can be overheard: its eager ops, its functions' calls, and its traces.

TensorFlow's op callbacks would cost more, belong to one thread, and say nothing of an op that
fails. So the two entry points of eager execution are wrapped instead. Both run no Python of the
user's, so no op's stack trace gains a frame.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, Protocol

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, imperative_grad
from tensorflow.python.eager.polymorphic_function import (
    atomic_function,
    polymorphic_function,
    transform,
)
from tensorflow.python.framework import ops
from tensorflow.python.ops import gradients_util

from tfshapecheck.runtime.compat import private

_ENTRY_POINTS = "TFE_Py_FastPathExecute", "TFE_Py_Execute"
_CALL = atomic_function.AtomicFunction.call_flat.__code__
_TRACE_AND_CALL = polymorphic_function.Function._call.__code__

# A tape computes its gradients below this code.
BACKWARD_PASS = imperative_grad.imperative_grad.__code__
# In a graph, so does `tf.gradients`.
BACKWARD_FILES = frozenset({BACKWARD_PASS.co_filename, gradients_util.__file__})

ARGUMENTS_AT = 3  # those of a function, among the arguments of its entry point

shape_of = private.EagerTensor._shape_tuple


class Listener(Protocol):
    def ran(self, op_type: str | bytes, arguments: tuple[Any, ...], result: Any) -> None:
        """An eager op or a function has run. `executed` reads the arguments."""

    def failed(self, arguments: tuple[Any, ...], error: BaseException) -> None:
        """`error` is among the `causes` of what the program gets."""

    def traced(self, function: Any) -> None:
        """A concrete function has been made."""


class _Hooks:
    def __init__(self) -> None:
        self.listeners: tuple[Listener, ...] = ()
        self._lock = threading.Lock()
        self._originals: dict[str, Any] = {}

    def add(self, listener: Listener) -> None:
        with self._lock:
            if not self.listeners:
                self._originals = {name: getattr(pywrap_tfe, name) for name in _ENTRY_POINTS}
                for position, (name, execute) in enumerate(self._originals.items(), 1):
                    setattr(pywrap_tfe, name, self._overheard(execute, position))
                transform.CONCRETE_FUNCTION_CALLBACKS.append(self._traced)
            self.listeners = (*self.listeners, listener)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            self.listeners = tuple(one for one in self.listeners if one is not listener)
            if not self.listeners:
                vars(pywrap_tfe).update(self._originals)
                transform.CONCRETE_FUNCTION_CALLBACKS.remove(self._traced)

    def _overheard(self, execute: Callable[..., Any], type_at: int) -> Callable[..., Any]:
        def overheard(*arguments: Any) -> Any:
            try:
                result = execute(*arguments)
            except BaseException as error:
                for listener in self.listeners if _may_be_about_shapes(error) else ():
                    listener.failed(arguments, error)
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            for listener in self.listeners:
                listener.ran(arguments[type_at], arguments, result)
            return result

        return overheard

    def _traced(self, function: Any) -> None:
        for listener in self.listeners:
            listener.traced(function)


HOOKS = _Hooks()


class Executed(NamedTuple):
    type: str  # or a function's name
    inputs: Sequence[Any]  # tensors, variables, or whatever converts to a tensor
    attrs: Mapping[str, Any]  # None, or missing, where the default holds


def executed(arguments: tuple[Any, ...]) -> Executed:
    if _is_slow(arguments):
        _, _, op_type, inputs, pairs, _ = arguments
        op_type, pairs = tf.compat.as_str(op_type), pairs or ()
    else:
        op_type, inputs = arguments[1], []
        lists = _list_inputs(op_type)
        for is_list, given in zip(lists, arguments[3:], strict=False):
            inputs += list(given) if is_list else [given]
        pairs = arguments[3 + len(lists) :]
    return Executed(op_type, inputs, dict(zip(pairs[::2], pairs[1::2], strict=True)))


def _is_slow(arguments: tuple[Any, ...]) -> bool:
    return type(arguments[0]) is not context.Context  # it gets the context's handle


@functools.lru_cache(maxsize=2048)
def _list_inputs(op_type: str) -> list[bool]:
    inputs = private.op_definition(op_type).input_arg
    return [bool(one.number_attr or one.type_list_attr) for one in inputs]


def is_call(arguments: tuple[Any, ...]) -> bool:
    """Of a function. The slow entry point gets an op's type as bytes."""
    return type(arguments[2]) is str and _is_slow(arguments)


def first_shape(tensors: Any) -> tuple[int, ...] | None:
    return shape_of(tensors[0]) if tensors and type(tensors[0]) is private.EagerTensor else None


def number_of(tensor: Any) -> int:
    """Unlike `id`, no other eager tensor will ever have it."""
    return tensor._id  # type: ignore[no-any-return]


def called(frame: FrameType | None) -> Any:
    """The function that is being called, if `frame` is just inside its call. It has `.graph`."""
    for _ in range(16):
        if frame and frame.f_code is _CALL:
            return frame.f_locals["self"]
        frame = frame and frame.f_back
    return None


def is_traced_for_a_call(frame: FrameType | None) -> bool:
    """Whether the trace that has just ended below `frame` will be called, eagerly or in another."""
    while frame and frame.f_code.co_filename != private.TRACING_FILE:
        if frame.f_code is _TRACE_AND_CALL:
            return bool(tf.executing_eagerly() or tf.inside_function())
        frame = frame.f_back
    return False


def _may_be_about_shapes(error: BaseException) -> bool:
    is_status = isinstance(error, core._NotOkStatusException)
    code = error.code if is_status else getattr(error, "error_code", None)  # type: ignore[attr-defined]
    return code in (tf.errors.INVALID_ARGUMENT, tf.errors.UNIMPLEMENTED, tf.errors.INTERNAL)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and those that it was made from: Keras and AutoGraph rebuild what they catch."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def refused(error: BaseException) -> tuple[tf.Graph, Any, Sequence[tf.Tensor]] | None:
    """The graph, the definition and the inputs of the op whose shape function raised `error`."""
    for cause in causes(error):
        frame = cause.__traceback__ and cause.__traceback__.tb_frame
        is_refusal = isinstance(cause, tf.errors.InvalidArgumentError)
        if is_refusal and frame and frame.f_globals is vars(ops) and "op_desc" in frame.f_locals:
            names = frame.f_locals
            return names["graph"], names["node_def"], tf.nest.flatten(names["inputs"])
    return None
