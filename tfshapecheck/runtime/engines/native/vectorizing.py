"""What `tf.vectorized_map` and jacobians turn the native ops into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import private

CHECK_SHAPES = "TfshapecheckShapes"
CHECK_VALUES = "TfshapecheckValues"


def register() -> None:
    private.register_vectorizer(CHECK_SHAPES, _check_shapes)
    private.register_vectorizer(CHECK_VALUES, _check_values)


def _check_shapes(call: Any) -> tf.Operation:
    count = len(call.op.get_attr("T"))
    if any(one.is_stacked for one in call.inputs[count:]):
        return _for_each_example(call)
    earlier = call.op.get_attr("batch_axes") or [0] * count
    axes = private.AttrValue()
    axes.list.SetInParent()
    axes.list.i.extend(n + one.is_stacked for n, one in zip(earlier, call.inputs, strict=False))
    return _copy(call.op, [one.t for one in call.inputs], batch_axes=axes)


def _check_values(call: Any) -> tf.Operation:
    if any(bound.is_stacked for bound in call.inputs[1:]):
        return _for_each_example(call)
    return _copy(call.op, [one.t for one in call.inputs])


def _for_each_example(call: Any) -> tf.Operation:
    def body(index: Any) -> Any:
        inputs = [tf.gather(one.t, index) if one.is_stacked else one.t for one in call.inputs]
        with tf.control_dependencies([_copy(call.op, inputs)]):
            return [index + 1]

    count = call.pfor.loop_len_vector[0]
    return tf.group(tf.while_loop(lambda index: index < count, body, [tf.zeros_like(count)]))


def _copy(op: tf.Operation, inputs: Sequence[Any], **changes: Any) -> tf.Operation:
    attrs = {**op.node_def.attr, **changes}
    return private.create_op(tf.compat.v1.get_default_graph(), op.type, inputs, op.type, attrs)
