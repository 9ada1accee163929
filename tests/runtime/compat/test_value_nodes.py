"""`has_started` and `is_registered` need a new process: `tests/value_programs.py` has the rest."""

import tensorflow as tf

from tfshapecheck.runtime.compat import value_nodes


def test_a_mark_is_in_the_graph():
    with tf.Graph().as_default() as graph:
        value_nodes.mark(tf.no_op(), "_mark")
    assert graph.as_graph_def().node[0].attr["_mark"].b


def test_xla_takes_the_default_branch_and_ignores_the_others():
    def body():
        on_cpu = {"CPU": lambda: tf.strings.length(tf.strings.as_string(100))}
        return value_nodes.by_device(on_cpu, lambda: tf.constant(0))

    assert tf.function(body, autograph=False)() == 3
    assert tf.function(body, autograph=False, jit_compile=True)() == 0


def test_the_runtime_has_a_function_once_it_is_traced():
    function = tf.function(lambda: tf.ones([]), autograph=False).get_concrete_function()
    assert value_nodes.has_started()
    assert value_nodes.is_registered(function)
