"""An eager shortcut gives the evaluator's verdict, and is taken where calls are alike."""

import itertools
from collections import OrderedDict
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import ones, rejected
from tfshapecheck.core.programs import pycode
from tfshapecheck.runtime.calls import checking

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "dict": lambda items: {f"key{len(items)}_{i}": item for i, item in enumerate(items)},
    "nested": lambda items: [items[:1], {"rest": items[1:], "again": items[0]}],
    "mixed": lambda items: [np.asarray(one) if i % 2 else one for i, one in enumerate(items)],
}


def without_evaluator():
    return mock.patch.object(checking, "run", side_effect=AssertionError("no shortcut"))


@pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)
def test_each_takes_any_length_and_finds_a_fault_at_any_place(contain):
    function = sc.checked(parts=sc.each("b _ {n}"), returns="b")(lambda parts, n, result: result)
    good, result = ones((2, 1, 3), (2,))
    for length in range(1, 7):
        function(contain([good] * length), 3, result)
    with without_evaluator():
        function(contain([tf.ones((5, k, 4)) for k in range(30)]), 4, tf.ones(5))
    for place, shape in itertools.product(range(12), [(9, 1, 3), (2, 1, 9), (2, 3)]):
        parts = [good] * 12
        parts[place] = tf.ones(shape)
        with rejected("parts"):
            function(contain(parts), 3, result)
    with rejected("return axis 0 is 1, but b = 2"):
        function(contain([good] * 20), 3, result[:1])


@pytest.mark.parametrize(
    ("spec", "returns", "fits", "breaks"),
    [
        ("#n", "n", (1,), (2,)),  # each item narrows what n may be
        ("n*m", "n m", (6,), (5,)),  # no item can be judged until the result is there
        (sc.Spec("_", values=sc.within(0, 2)), None, (1,), None),
    ],
)
def test_no_later_item_is_forgotten(spec, returns, fits, breaks):
    result = tf.ones((3,) if returns == "n" else (3, 2))
    function = sc.checked(parts=sc.each(spec), returns=returns)(lambda parts: result)
    for length in range(1, 12):
        function([tf.ones(fits)] * length)
        with rejected("parts"):
            function([tf.ones(fits)] * length + [tf.ones(breaks) if breaks else tf.fill([1], 2.0)])


class Boxes:
    def __init__(self, *shape):
        self.shape = shape


@pytest.mark.parametrize(
    "make",
    [
        Boxes,
        lambda *shape: np.ones(shape).tolist(),
        lambda *shape: list(np.ones(shape)),
        lambda *shape: keras.Variable(tf.ones(shape)),
        lambda *shape: tf.Variable(tf.ones(shape), shape=tf.TensorShape(None)),
        lambda *shape: tf.sparse.from_dense(tf.ones(shape)),
    ],
)
def test_values_other_than_tensors(make):
    function = sc.checked(x="n n")(lambda x: x)
    function(make(2, 2))
    with without_evaluator():
        function(make(3, 3))
    with rejected("x axis 1 is 2, but n = 3"):
        function(make(3, 2))


def test_a_list_whose_rows_differ():
    function = sc.checked(x="_ _")(lambda x: x)
    function([[1], [2]])
    with rejected("x is a list whose items differ in shape"):
        function([[1], [2, 3]])


def test_a_type_that_is_registered_after_its_first_check():
    class Late(Boxes):
        pass

    function = sc.checked(x="2")(lambda x: x)
    function(Late(2))
    sc.register_type(Late, lambda late: [late.shape[0] + 1])
    function(Late(1))
    with rejected("x axis 0 is 3, but must be 2"):
        function(Late(2))


def test_references_to_shapes():
    function = sc.checked(x="{y.shape[0]} *{rest}")(lambda x, y, rest: x)
    function(*ones((2, 3), (2,)), [3])
    with without_evaluator():
        function(*ones((4, 5, 6), (4, 1)), [5, 6])
    with rejected("x axis 0 is 2, but {y.shape[0]} = 4"):
        function(*ones((2, 3), (4,)), [3])
    with rejected("x axes *{rest} are (3,), but *{rest} = (4,)"):
        function(*ones((2, 3), (2,)), [4])


def test_a_wrapper_holds_its_newest_shortcut():
    function = sc.checked(x="b t", y="t", returns="b")(lambda x, y, result: result)
    function(*ones((2, 3), (3,), (2,)))
    with without_evaluator(), mock.patch.dict(function.__globals__, guard=None):
        function(*ones((4, 5), (5,), (4,)))
    with rejected("y axis 0 is 4, but t = 5"):
        function(*ones((4, 5), (4,), (4,)))
    with rejected("return axis 0 is 5, but b = 4"):
        function(*ones((4, 5), (5,), (5,)))


def test_no_parameter_hides_a_name_of_the_generated_code():
    @sc.checked(type="n", v0="min(n, {len})", returns="n")
    def function(type, a0, /, v0, len, *guard, opened=1, min=2, **result):
        return type if sc.Scope.current()["n"] == 3 and (a0, opened, min) == (7, 1, 5) else None

    for _ in range(3):
        function(tf.ones(3), 7, v0=tf.ones(2), len=2, min=5, type=0)
        with rejected("v0 axis 0 is 3"):
            function(tf.ones(3), 7, v0=tf.ones(3), len=2, min=5)


@pytest.mark.parametrize("kinds", [[tf.ones], [tf.ones, np.ones]])
def test_names_that_the_body_binds_hold_for_the_result(kinds):
    @sc.checked(x="b", returns="b k")
    def function(x, inner, result):
        sc.Scope.current().check(inner, "b k")
        return result

    for make in kinds * 3:
        function(make(2), *ones((2, 3), (2, 3)))
        with rejected("return axis 1 is 4, but k = 3"):
            function(make(2), *ones((2, 3), (2, 4)))


@pytest.mark.parametrize("contain", [list, lambda items: OrderedDict(enumerate(items))])
def test_a_large_nest_gets_a_loop_from_the_start(contain):
    good, lengths = tf.ones((2, 3)), []
    define = pycode.define

    def measured(parameters, body, *others):
        lengths.append(len(body))
        return define(parameters, body, *others)

    function = sc.checked(parts=sc.each("b d"))(lambda parts: None)
    with mock.patch.object(pycode, "define", measured):
        function(contain([good] * 500))
    assert 0 < max(lengths) < 20
    with without_evaluator():
        function(contain([good] * 600))
    with rejected("parts[499] axis 1 is 4"):
        function(contain([good] * 499 + [tf.ones((2, 4))]))


def test_an_op_learns_each_form_of_its_arguments_or_else_leaves_it_to_the_evaluator():
    for form in (list, tuple, np.array, tf.constant, tf.TensorShape, tf.Variable) * 2:
        assert sc.ops.reshape(tf.ones(6), form([2, 3])).shape == (2, 3)
        with pytest.raises(sc.ShapeError, match="reshape"):
            sc.ops.reshape(tf.ones(6), form([2, 4]))
    for _ in range(2):
        assert sc.ops.pad(1.0, np.zeros([0, 2], np.int32)) == 1


def test_the_name_of_an_inline_value_is_no_argument():
    for _ in range(2):
        sc.check(tf.ones(3), "{n}", name="n", n=3)
        with rejected("n axis 0 is 2, but {n} = 3"):
            sc.check(tf.ones(2), "{n}", name="n", n=3)
