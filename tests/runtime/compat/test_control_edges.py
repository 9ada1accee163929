"""What the package assumes of how TensorFlow gives ops their control edges."""

import threading

import tensorflow as tf

from tfshapecheck.runtime.compat import control_edges


def trace(function):
    return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([]))


def test_only_a_tf_function_runs_stateful_ops():
    def look(x=None):
        graph = tf.compat.v1.get_default_graph()
        seen.append((control_edges.is_a_function(graph), control_edges.runs_stateful_ops(graph)))

    seen = []
    trace(look)
    tf.compat.v1.wrap_function(look, [])
    with tf.Graph().as_default():
        look()
    assert seen == [(True, True), (True, False), (False, False)]


def test_readers_wait_for_the_newest_check_in_every_thread():
    def body(x):
        other, older, newer = tf.constant(1), tf.no_op(), tf.no_op()
        x.graph.switch_to_thread_local()
        readers = control_edges.HeldReaders(x.graph)
        readers.hold([x], newer)
        readers.hold([x], older)
        found = [(-x).op.control_inputs, (-other).op.control_inputs]

        def read():
            with x.graph.as_default():
                found.append((-x).op.control_inputs)

        thread = threading.Thread(target=read)
        thread.start()
        thread.join()
        readers.forget({newer})
        assert [*found, (-x).op.control_inputs] == [[newer], [], [newer], []]

    trace(body)


def test_an_outer_tensor_is_held_from_when_a_loop_captures_it():
    def body(x):
        def step(z):
            graph, check = tf.compat.v1.get_default_graph(), tf.no_op()
            assert isinstance(graph, control_edges.LOOP_GRAPHS)
            control_edges.HeldReaders(graph).hold([x], check)
            assert not control_edges.is_captured(graph, x)
            assert (-x).op.control_inputs == [check]
            assert control_edges.is_captured(graph, x)
            return [z + 1]

        tf.while_loop(lambda z: z < 1, step, [0])

    trace(body)


def test_only_readers_of_older_tensors_wait():
    with tf.Graph().as_default():
        old, check = tf.constant(1), tf.no_op()
        with control_edges.readers_of_older_tensors_wait(check):
            made = [-tf.constant(1), -old]
        assert [one.op.control_inputs for one in (*made, -old)] == [[], [check], []]


def test_the_gradient_of_a_branch_knows_its_forward_graph():
    seen = []

    @tf.custom_gradient
    def same(x):
        def backward(up):
            graph = tf.compat.v1.get_default_graph()
            seen.append(control_edges.is_gradient_of(graph, x.graph))
            assert control_edges.capturable(graph, x) is x
            return up

        return x, backward

    trace(lambda x: tf.gradients(tf.cond(x > 0, lambda: same(x + 1), lambda: x), x))
    assert seen == [True]
