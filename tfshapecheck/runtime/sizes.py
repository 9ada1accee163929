"""Turns what a name is bound to into ints and tensors that the user can compute with."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core import program, terms
from tfshapecheck.core.errors import SpecError
from tfshapecheck.runtime import stock
from tfshapecheck.runtime.sources import ShapeOf, Source, Unreadable

_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": tf.minimum,
    "max": tf.maximum,
}


def materialize(value: terms.Size | terms.Shape, sources: Sequence[Source]) -> Any:
    """Ints where known, and otherwise int32 tensors. A size given as a tensor is that tensor."""
    if isinstance(value, int):
        return value
    if isinstance(value, tuple):
        return tuple(materialize(size, sources) for size in value)
    compiled = program.compile_value(value)
    inputs = [sources[index] for index in compiled.inputs]
    if any(isinstance(source, Unreadable) for source in inputs):
        raise SpecError("Keras does not know this size yet; read it in a layer's call")

    def int32(operand: terms.Size) -> Any:
        return tf.cast(materialize(operand, sources), tf.int32)

    # Plain ops where they will do, since TFLite and TensorFlow's optimizers know those.
    match value.op, value.args:
        case "scalar" | "vector", _:
            (source,) = inputs
            return tf.shape(source.tensor) if isinstance(source, ShapeOf) else source.tensor
        case "dim", [terms.Term(op="vector") as vector, int(axis)]:
            return int32(vector)[axis]
        case op, [a, b] if op in _ARITHMETIC and (isinstance(b, int) or op not in ("div", "mod")):
            return _ARITHMETIC[op](int32(a), int32(b))
    result = tf.cast(stock.emit_value(compiled.program, inputs), tf.int32)
    result.set_shape([None] if value.op in terms.VECTORS else [])
    return result
