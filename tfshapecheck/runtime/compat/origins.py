"""Where AutoGraph's code, a constant and a captured tensor came from."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from types import CodeType
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import constant_op
from tensorflow.python.util import tf_stack

from tfshapecheck.runtime.compat import keras_objects

# It makes a constant of its argument `value`, and no op says so.
CONVERSION = constant_op._constant_impl.__code__


def start_of(code: CodeType) -> tuple[str, int]:
    """The file and the line that a function which is running was written at."""
    origins = tf_stack._source_mapper_stacks[threading.get_ident()][-1].get_effective_source_map()
    file, first = code.co_filename, code.co_firstlineno
    # AutoGraph puts a decorator of its own, which has no origin, on a nested function.
    return (origins.get((file, first)) or origins.get((file, first + 1)) or (file, first))[:2]


def handle_of(value: Any) -> Any:
    """The handle of a plain variable, TensorFlow's or Keras's; None for anything else."""
    is_keras = keras_objects.is_a(value, "Variable") or keras_objects.is_a(value, "KerasVariable")
    inner = vars(value).get("_value") if is_keras else value
    return vars(inner).get("_handle") if issubclass(type(inner), tf.Variable) else None


def op_count(graph: tf.Graph) -> int:
    return graph.num_operations()  # type: ignore[no-any-return]


def key_of(tensor: Any) -> Hashable:
    """Stands for a tensor for good, without holding an eager one's memory."""
    return (tensor.op, tensor.value_index) if tf.is_symbolic_tensor(tensor) else tensor._id
