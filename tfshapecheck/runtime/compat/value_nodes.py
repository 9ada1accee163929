"""The private names of TensorFlow that the nodes of a value check rely on."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2
from tensorflow.python.eager import context

_TRUE = attr_value_pb2.AttrValue(b=True)

# Runs one of several branches, by the kind of device. XLA takes the default, and sees no other.
by_device = tf.__internal__.execute_fn_for_device


def mark(op: tf.Operation, attribute: str) -> None:
    op._set_attr(attribute, _TRUE)


def has_started() -> bool:
    """Whether the runtime has been initialised, after which its settings are fixed."""
    return bool(context.context()._initialized)


def is_registered(function: Any) -> bool:
    """Whether the runtime still has this concrete function."""
    return bool(context.context().has_function(function.name))
