"""The private names of TensorFlow that only the native engine relies on.

`tests/test_native.py` holds each of them to what is assumed here.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import private

# Keeps automatic clustering, which nobody asked to weaken a check, from handing a node to XLA.
NOT_CLUSTERED = {"_XlaCompile": private.AttrValue(b=False)}


def place(op: tf.Operation, device: str) -> None:
    op._set_device(device)


def register_vectorizer(op_type: str, converter: Callable[[Any], tf.Operation]) -> None:
    """`converter` gets `.op`, `.inputs` (each with `.t` and `.is_stacked`) and `.pfor`."""
    pfor = importlib.import_module("tensorflow.python.ops.parallel_for.pfor")
    pfor.RegisterPFor(op_type)(converter)
