"""The private names by which a graph gains a function, or tells what it is for."""

import tensorflow as tf

from tfshapecheck.runtime.compat import functions
from tfshapecheck.runtime.graph import definitions


def test_only_the_graphs_of_a_dataset_are_known_as_such():
    seen = {}

    def note(name, x):
        seen[name] = functions.is_of_a_dataset(tf.compat.v1.get_default_graph())
        return x

    def mapped(x):
        tf.cond(x > 0, lambda: note("branch", x), lambda: x)
        tf.function(note)("call", x)
        return note("map", x)

    tf.data.Dataset.range(1).map(mapped)
    tf.function(note)("function", 1)
    assert seen == {"branch": True, "call": False, "map": True, "function": False}


def test_a_function_can_be_added_to_either_kind_of_graph():
    out = definitions.Definition([definitions.INT64])
    out.returns(out.apply("Neg", out.inputs[0]), definitions.INT64)
    negate = out.register("test")

    def body():
        graph = tf.compat.v1.get_default_graph()
        return definitions.call(graph, negate, [tf.constant(2, tf.int64)], "call").outputs[0]

    assert tf.function(body, autograph=False)() == -2
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        assert session.run(body()) == -2
