"""Holds TensorFlow to what `compat/watching.py` assumes of it."""

import sys

import pytest
import tensorflow as tf
from tensorflow.python import pywrap_tfe

from tfshapecheck.runtime.compat import watching


class Notes:
    def __init__(self):
        self.ops, self.functions, self.failures, self.traces, self.backward = {}, [], [], [], []

    def ran(self, op_type, arguments, result):
        op = watching.executed(arguments)
        assert op.type == tf.compat.as_str(op_type)
        self.ops[op.type] = op
        if function := watching.called(sys._getframe()):
            self.functions.append(
                (function.graph, watching.first_shape(arguments[watching.ARGUMENTS_AT]))
            )
        assert watching.is_call(arguments) == bool(function)
        frame = sys._getframe()
        while frame := frame.f_back:
            self.backward += [op.type] * (frame.f_code is watching.BACKWARD_PASS)

    def failed(self, arguments, error):
        self.failures.append((watching.executed(arguments).type, error))

    def traced(self, function):
        self.traces.append((function.graph.name, watching.is_traced_for_a_call(sys._getframe())))


@pytest.fixture
def notes():
    before, listener = (pywrap_tfe.TFE_Py_FastPathExecute, pywrap_tfe.TFE_Py_Execute), Notes()
    watching.HOOKS.add(listener)
    yield listener
    watching.HOOKS.remove(listener)
    assert before == (pywrap_tfe.TFE_Py_FastPathExecute, pywrap_tfe.TFE_Py_Execute)


def test_both_entry_points_tell_an_ops_inputs_and_attributes(notes):
    x = tf.constant([[1.0, 2.0]])
    tf.concat([x, x], 0), tf.reduce_sum(x, 1, keepdims=True), tf.reshape(x, [tf.size(x), 1])
    assert notes.ops["ConcatV2"].inputs[1] is x and notes.ops["ConcatV2"].inputs[2] == 0
    assert notes.ops["Sum"].attrs == {"keep_dims": True}
    assert notes.ops["Reshape"].inputs[0] is x and "Tshape" in notes.ops["Reshape"].attrs
    assert watching.shape_of(x) == (1, 2)
    assert watching.number_of(x) < watching.number_of(x + 1)


def test_traces_and_calls_are_told_apart(notes):
    @tf.function
    def double(x):
        return 2 * x

    x = tf.constant([1.0, 2.0])
    double(x), double.get_concrete_function(tf.TensorSpec([3]))
    assert notes.traces == [("double", True), ("double", False)]
    assert notes.functions == [(double.get_concrete_function(x).graph, (2,))]


def test_the_backward_pass_is_on_the_stack_of_its_ops(notes):
    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.tanh(x)
    tape.gradient(y, x)
    assert "TanhGrad" in notes.backward and "Tanh" not in notes.backward


def test_a_failure_is_among_the_causes_of_what_is_raised(notes):
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        tf.ones([2]) + tf.ones([3])
    ((op_type, error),) = notes.failures
    assert op_type == "AddV2"
    assert error in watching.causes(raised.value)
    assert watching.refused(raised.value) is None


def test_an_op_that_tracing_refuses_can_be_read():
    with pytest.raises(ValueError, match="Dimensions must be equal") as raised:
        tf.function(lambda a, b: a + b)(tf.ones([2]), tf.ones([3]))
    graph, definition, inputs = watching.refused(raised.value)
    assert definition.op == "AddV2"
    assert [(one.graph, one.shape) for one in inputs] == [(graph, [2]), (graph, [3])]
