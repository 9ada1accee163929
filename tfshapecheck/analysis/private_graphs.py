"""The private names of TensorFlow behind reading graphs."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.saved_model import loader_impl

MUST_COMPILE = "_XlaMustCompile"
OUTPUT_SHAPES = "_output_shapes"

# The files whose functions `tf.debugging` exports, and those that a call passes on its way there.
ASSERT_FILES = ("check_ops.py", "control_flow_assert.py")
WRAPPER_FILES = ("api.py", "dispatch.py", "traceback_utils.py", "tf_should_use.py")


def function(graph: tf.Graph, name: str) -> Any:
    """A function that `graph` calls, with its `graph` and its `cached_definition`."""
    return graph._get_function(name)


def model_inputs(model: Any) -> Any:
    """A Keras model's placeholders, in the nest that it is called with; None if it has none."""
    for name in ("_inputs_struct", "_nested_inputs"):  # Keras 3, and tf_keras
        if (found := getattr(getattr(model, "_functional", None) or model, name, None)) is not None:
            return found
    return None


def op_definition(op_type: str) -> Any:
    return op_def_registry.get(op_type)


def saved_model(directory: str) -> Any:
    """The export's proto. Nothing in it is run, and its ops need not be registered."""
    return loader_impl.parse_saved_model(directory)
