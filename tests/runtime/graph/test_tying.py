"""Ordering after a check that was added earlier, and where a check is certain to run."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import rejected, traced
from tfshapecheck.runtime.graph import graph_notes, tying

VECTOR = tf.TensorSpec([None])
PLACES = {
    "same graph": lambda f: f(),
    "branch": lambda f: tf.cond(tf.random.uniform([]) >= 0, f, lambda: 0.0),
    "loop": lambda f: tf.while_loop(lambda z: z < 1, lambda z: [z + f()], [0.0])[0],
}
PLACES["branch in a loop"] = lambda f: PLACES["loop"](lambda: PLACES["branch"](f))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("guarded", [False, True])
def test_ops_wait_for_an_earlier_check(place, guarded):
    def body(x):
        same = x + 0
        sc.check(x, "n>=3")
        (check,) = graph_notes.of(x.graph).checked

        def third():
            graph = tf.compat.v1.get_default_graph()
            count = len(graph.operations)
            with tying.guarded_by(check if guarded else None):
                assert guarded or tying.tied(same, check) is same
                assert len(graph.operations) == count
                return same[2]

        return PLACES[place](third)

    function = traced(body, [VECTOR])
    assert function(tf.ones(3)) == 1
    for _ in range(20):
        with rejected("n>=3 does not hold"):
            function(tf.ones(2))


def test_where_a_check_always_runs():
    seen = []

    def look(*_):
        seen.append(tying.always_runs(tf.compat.v1.get_default_graph()))
        return tf.constant(1.0)

    def answers(run):
        seen.clear()
        run()
        return set(seen)

    for place in PLACES.values():
        assert answers(traced(lambda: place(look), []).get_concrete_function) == {True}  # noqa: B023
        assert answers(lambda: tf.compat.v1.wrap_function(lambda: place(look), [])) == {False}  # noqa: B023
        with tf.Graph().as_default():
            assert answers(lambda: place(look)) == {False}  # noqa: B023
    assert answers(lambda: tf.vectorized_map(look, tf.ones(2))) == {False}
