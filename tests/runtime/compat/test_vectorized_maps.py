"""What the package assumes of how TensorFlow vectorizes."""

import pytest
import tensorflow as tf
from tensorflow.python.ops.parallel_for import control_flow_ops

from tfshapecheck.runtime.compat import vectorized_maps


def test_a_row_is_traced_and_then_converted(monkeypatch):
    monkeypatch.setattr(control_flow_ops, "PFor", control_flow_ops.PFor)  # restored afterwards
    seen = []

    def prepare(index, body, convert):
        assert body[0].type == "Const"
        assert index.op in body
        return [convert(op) for op in body if op.type == "Assert"]

    def one(row):
        seen.append(vectorized_maps.is_tracing_a_row())
        tf.raw_ops.Assert(condition=row > 0, data=["no row may be 0"])
        return row

    vectorized_maps.before_each_conversion(prepare)
    tf.vectorized_map(one, tf.constant([1, 1]))
    assert [*seen, vectorized_maps.is_tracing_a_row()] == [True, False]
    with pytest.raises(tf.errors.InvalidArgumentError, match="no row may be 0"):
        tf.vectorized_map(one, tf.constant([1, 0]))


def test_an_op_that_is_left_out_is_not_in_the_function():
    def body(x):
        vectorized_maps.leave_out(x.graph, {tf.sin(x).op})
        return tf.cos(x)

    function = tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec([]))
    assert [node.op for node in function.function_def.node_def] == ["Cos", "Identity"]


def test_an_op_that_may_be_pruned_does_not_run():
    def body(x, is_pruned):
        op = tf.raw_ops.Assert(condition=x > 0, data=["it ran"])
        assert vectorized_maps.is_stateful(op)
        if is_pruned:
            vectorized_maps.let_be_pruned(op)
        return x + 1

    function = tf.function(body, autograph=False)
    assert function(tf.constant(0), True) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="it ran"):
        function(tf.constant(0), False)
