"""Turns what a name is bound to into ints and tensors that the user can compute with."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.programs import program
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime.engines import stock
from tfshapecheck.runtime.graph.sources import ShapeOf, Source, Unreadable

_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": tf.minimum,
    "max": tf.maximum,
}


def materialize(
    value: terms.Size | terms.Shape, sources: Sequence[Source], exact: bool = False
) -> Any:
    """Ints where known, and otherwise int32 tensors. A size given as a tensor is that tensor.

    If `exact`, what is computed from a given tensor of 64 bits is an int64.
    """
    if isinstance(value, int):
        return value
    if isinstance(value, tuple):
        return tuple(materialize(size, sources) for size in value)
    compiled = program.compile_value(value)
    inputs = [sources[index] for index in compiled.inputs]
    if any(isinstance(source, Unreadable) for source in inputs):
        raise SpecError("Keras does not know this size yet; read it in a layer's call")

    is_wide = exact and any(
        not isinstance(source, ShapeOf) and source.tensor.dtype.size == 8 for source in inputs
    )
    dtype = tf.int64 if is_wide else tf.int32

    def typed(operand: terms.Size) -> Any:
        return tf.cast(materialize(operand, sources, exact), dtype)

    # Plain ops where they will do, since TFLite and TensorFlow's optimizers know those.
    match value.op, value.args:
        case "scalar" | "vector", _:
            (source,) = inputs
            return tf.shape(source.tensor) if isinstance(source, ShapeOf) else source.tensor
        case "dim", [terms.Term(op="vector") as vector, int(axis)]:
            return typed(vector)[axis]
        case op, [a, b] if op in _ARITHMETIC and (isinstance(b, int) or op not in ("div", "mod")):
            return _ARITHMETIC[op](typed(a), typed(b))
    result = tf.cast(stock.emit_value(compiled.program, inputs), dtype)
    result.set_shape([None] if value.op in terms.VECTORS else [])
    return result
