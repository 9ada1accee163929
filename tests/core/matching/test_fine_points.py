"""Cases that tell the evaluator and the stock engine from versions that are wrong in one place."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, UNKNOWN_RANK, ones, rejected, signature, traced
from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import NOTHING
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.programs import program
from tfshapecheck.core.sizes import terms
from tfshapecheck.spec.parser import parse_pattern


def rows(*lengths):
    return tf.RaggedTensor.from_row_lengths(tf.ones([sum(lengths)]), lengths)


@pytest.mark.parametrize("bad", [(1, 3), (3,)])
def test_a_given_shape_does_not_broadcast(bad, mode):
    def body(x):
        return sc.check(x, "*{shape}", shape=[2, 3])

    mode.run(body, tf.ones((2, 3)))
    with rejected("but *{shape} = (2, 3)"):
        mode.run(body, tf.ones(bad))


def test_axes_after_a_run_bind_from_the_left():
    sc.check(tf.ones((5, 2, 2)), "... n n")
    with rejected("value axis 2 is 3, but n = 2 (from value axis 1)"):
        sc.check(tf.ones((5, 2, 3)), "... n n")


def test_axes_between_unsettled_runs_count_towards_the_rank():
    @sc.checked(a="*a", x="*a *b n *c", returns="*b")
    def function(a, x):
        return x[0, 0, 0]

    function(*ones((2, 3), (2, 3, 4)))
    with rejected("x has rank 2, but must have rank 3 or more"):
        function(*ones((2, 3), (2, 3)))


@pytest.mark.parametrize("spec", ["n n*m*m", "n m*m+n"])
def test_the_name_that_nothing_determines_is_the_one_reported(spec):
    sc.checked(x=spec, y="m")(lambda x, y: x)
    with pytest.raises(sc.SpecError, match="nothing determines m"):
        sc.checked(x=spec)(lambda x: x)


def test_a_size_of_0_is_shown_as_0():
    sc.check(tf.ones((0, 4)), "_ 4")
    with rejected("_ 3  (0, 4)") as caught:
        sc.check(tf.ones((0, 4)), "_ 3")
    assert caught.value.shapes == {"value": (0, 4)}


def test_a_name_comes_from_the_value_that_knows_it():
    def trace(last):
        specs = [tf.TensorSpec([size]) for size in (None, 2, last)]
        traced(lambda *v: sc.check(v, ("n",) * 3, name="v"), specs).get_concrete_function()

    trace(2)
    with pytest.raises(sc.ShapeError, match=r"n = 2 \(from v\[1\] axis 0\)"):
        trace(3)


@pytest.mark.parametrize(
    ("ragged", "good", "bad"),
    [
        (rows(2, 2), rows(2, 2), rows(1, 1)),
        (rows(2, 2), tf.ones((2, 2)), tf.ones((5, 2))),
        (rows(0, 0), tf.ones((2, 0)), tf.ones((2,))),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_ragged_run_matches_only_the_same_rows(ragged, good, bad, order):
    sc.check((ragged, good)[::order], ("*r", "*r"))
    with rejected(", but *r"):
        sc.check((ragged, bad)[::order], ("*r", "*r"))


def test_lengths_that_terms_know():
    two, three = terms.vector(0, 2), terms.vector(1, 3)
    assert terms.rank(terms.vector(0, 0)) == 0
    assert terms.rank(terms.term("gather", two, three)) == 3
    assert terms.rank(terms.term("each_add", two, three)) == 2


def test_only_all_its_sizes_in_order_are_an_input():
    whole = terms.vector(0, 2)
    first, second = terms.unpack(whole, 2)
    assert terms.pack((first, second)) is whole
    assert terms.pack((first, first)) is not whole

    def shown(*shape):
        compiled = program.compile_checks("", [], [Row("x", parse_pattern("..."), shape)]).program
        return compiled.steps[compiled.table[0].shape].op

    assert shown(first, 7) == "vector"
    assert shown(first, first) == shown(first, second, 7) == "pack"


def ops_of(mode, specs, *shapes):
    function = mode.prepare(lambda *v: sc.check(v, specs), ones(*shapes))
    library = function.get_concrete_function().graph.as_graph_def().library
    return [node.op for one in library.function for node in one.node_def]


def test_a_size_is_computed_once_and_by_the_fewest_nodes():
    ops = ops_of(NONE_DIMS, ("a b", "a+b 2*(a+b)"), (1, 2), (3, 6))
    assert (ops.count("AddV2"), ops.count("Unpack"), ops.count("ConcatV2")) == (1, 2, 1)
    assert ops_of(UNKNOWN_RANK, ("... n>2",), (3,)).count("SelectV2") == 2  # one in each gate


def test_a_negative_size_is_no_slice_to_the_end(any_mode):
    def body(x, y):
        return sc.check((x, y), ("t", "t-3"), name="v")

    any_mode.run(body, *ones((5,), (2,)))
    with rejected("axis 0 is 2, but t-3 = -1"):
        any_mode.run(body, *ones((2,), (2,)))


def test_the_first_broken_constraint_speaks():
    def body(x, y):
        return sc.check((x, y), ("n", "n k>=5 3"), name="v")

    NONE_DIMS.run(body, *ones((2,), (2, 5, 3)))
    with rejected("is 4, but n = 2") as caught:
        NONE_DIMS.run(body, *ones((2,), (4, 1, 3)))
    assert "does not hold" not in str(caught.value)


def test_the_caret_of_an_empty_run_covers_no_axis():
    need = Constraints()
    shapes = [("*r", terms.vector(0)), ("*r n", (terms.scalar(1),))]
    known = solve(NOTHING, need, [Row("x", parse_pattern(spec), shape) for spec, shape in shapes])
    (check,) = program.compile_checks("", need.deferred, known.rows).program.checks
    assert check.caret == program.Caret(line=1, start=0, stop=0)


def test_any_size_in_a_given_shape_is_shown_as_minus_one_at_run_time():
    def body(x, y):
        return sc.check(y, "*{shape}", shape=[None, tf.shape(x)[0]])

    NONE_DIMS.run(body, *ones((3,), (2, 3)))
    with rejected("shape") as caught:
        NONE_DIMS.run(body, *ones((3,), (2, 4)))
    assert "[-1 3]" in str(caught.value)


def test_a_dataset_gets_no_gates_but_a_compiled_function_in_it_does():
    def body(x):
        return sc.check(x, "n n")

    def first(function, shape):
        data = tf.data.Dataset.from_tensors(shape).map(tf.ones).map(function)
        return data, next(iter(data))

    compiled = traced(body, signature(ones((1, 1))), jit_compile=True)
    for function in (body, compiled):
        data, _ = first(function, [2, 2])
        assert (b"gate." in data._as_serialized_graph().numpy()) == (function is compiled)
        with rejected("value axis 1 is 3, but n = 2"):
            first(function, [2, 3])
