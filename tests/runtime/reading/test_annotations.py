"""The ways in from other checkers: annotations, and `assert_shapes`."""
# ruff: noqa: F722, F821, UP007, UP045

from typing import Annotated, Literal, Optional, Union

import numpy as np
import pytest
import tensorflow as tf
from jaxtyping import Bool, Float, Int, Shaped

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, ones, rejected

T = tf.Tensor
Row = Annotated[T, sc.Spec("n")]
X, SHORT = ones([2], [1])


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (Row, X, SHORT),
        (Float[T, "n"], X, SHORT),
        (Shaped[T, "*b n"], tf.constant(["a", "b"]), SHORT),
        (Float[T | np.ndarray, "n"], np.ones(2), np.ones(1)),
        (Float[Float[T, "n"], "b"], tf.ones([3, 2]), tf.ones([3, 1])),
        ("Row", X, SHORT),
        ("Float[T, 'n']", X, SHORT),
        ("Annotated[NotDefinedYet, sc.Spec('n')]", X, SHORT),
        (Optional[Row], None, SHORT),
        (Optional["Float[T, 'n']"], None, SHORT),
        (Float[T, "n"] | None, X, SHORT),
        (Annotated[Optional[T], "words", sc.Spec("n")], None, SHORT),
        (tuple[Row, int, Optional[Float[T, "n"]]], (X, 7, None), (X, 7, SHORT)),
        (tuple[Row, ...], (X, X), (X, SHORT)),
        (dict[str, list[Row]], {"a": [X]}, {"a": [X, SHORT]}),
    ],
)
def test_hints(hint, good, bad):
    def function(x: Row, y, mode: "Literal['a', 'b']" = "a", other: "Later.Thing[3]" = None): ...

    function.__annotations__["y"] = hint
    function = sc.checked(function)
    for _ in range(2):
        function(X, good)
        with rejected("is 1, but n = 2 (from x axis 0)"):
            function(X, bad)


def test_results_and_rest_parameters_in_every_mode(mode):
    @sc.checked
    def function(x: Float[T, "b d"], *more: Float[T, "b"]) -> Float[T, "b"]:
        return tf.reduce_sum(x, axis=len(more) - 1)

    mode.run(function, *ones([2, 3], [2], [2]))
    with rejected("more[1] axis 0 is 1, but b = 2"):
        mode.run(function, *ones([2, 3], [2], [1]))
    with rejected("return axis 0 is 3, but b = 2"):
        mode.run(function, *ones([2, 3], [2]))


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [(Float, tf.bfloat16, tf.int32), (Int, tf.int64, tf.uint8), (Bool, tf.bool, tf.float32)],
)
def test_jaxtyping_dtypes(hint, good, bad):
    @sc.checked
    def function(x: "hint[T, 'n']"): ...  # a local name, in a string

    for _ in range(2):
        function(tf.zeros(2, good))
        with rejected(f"x has dtype {bad.name}, but must have"):
            function(tf.zeros(2, bad))


def test_keywords_add_to_annotations_and_override_them():
    @sc.checked(y="n+1", where="n > 1")
    def function(x: Row, y: Row): ...

    function(*ones([2], [3]))
    with rejected("y axis 0 is 2, but n+1 = 3"):
        function(X, X)


@pytest.mark.parametrize(
    ("hint", "says"),
    [
        ("Missing[T, 'n']", "cannot be read"),
        (Union[Row, Float[T, "n n"]], "have different specs"),
        (Float[T, "?n"], r"\?name is not supported"),
        (T, "the contract is empty"),
    ],
)
def test_hints_that_cannot_be_checked(hint, says):
    def function(x: Row): ...

    sc.checked(function)
    function.__annotations__["x"] = hint
    with pytest.raises(sc.SpecError, match=says):
        sc.checked(function)


SYMBOL = object()


@pytest.mark.parametrize("mode", [EAGER, NONE_DIMS], ids=lambda mode: mode.name)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("N", "Q"), ("Q",)),
        ("NQ", "Q"),
        (["batch size", "in-depth"], ["in-depth"]),
        ((None, "_"), ("_",)),
        ((".", SYMBOL), (SYMBOL,)),
        ((..., "Q"), ("*", "Q")),
        ("*Q", "Q"),
        (None, (3,)),
        (None, "3"),
        (tf.TensorShape([None, 3]), tf.TensorShape([3])),
        (None, np.array([3])),
        (None, [tf.constant(3)]),
        (None, tf.constant([3])),
    ],
)
def test_assert_shapes_agrees_with_tensorflow(first, second, mode):
    def ours(x, y):
        return sc.assert_shapes([(x, first), (y, second)])

    good, bad = ones([2, 3], [3]), ones([2, 3], [4])
    if not tf.is_tensor(second) and not (isinstance(second, list) and tf.is_tensor(second[0])):
        tf.debugging.assert_shapes(list(zip(good, (first, second), strict=True)))
        with pytest.raises(ValueError, match="must have size 3"):
            tf.debugging.assert_shapes(list(zip(bad, (first, second), strict=True)))
    for _ in range(2):
        assert [x.shape for x in mode.run(ours, *good)] == [(2, 3), (3,)]
        with rejected("shapes[1] axis 0 is 4"):
            mode.run(ours, *bad)


def test_assert_shapes_in_every_mode(mode):
    def body(x, y):
        sc.assert_shapes([(x, ("n",)), (y, ("n",)), (y, [tf.shape(y)[0]])])  # result unused
        return x

    mode.run(body, *ones([1], [1]))
    with rejected("shapes[0] has rank 0, but must have rank 1"):
        mode.run(body, *ones([], [1]))


def test_assert_shapes_other_arguments():
    options = {"data": ["a note", tf.fill([2], 12345)], "summarize": 3, "message": "Inputs"}
    assert sc.assert_shapes({X.ref(): "2"}, **options)[0] is X
    sc.assert_shapes(iter([(1.0, ()), ([[1, 2]], (1, 2))]), name="named")
    with rejected("Inputs a note: shapes[0] axis 0 is 2, but must be 3") as caught:
        sc.assert_shapes({X.ref(): "3"}, **options)
    assert "12345" not in str(caught.value)
    with pytest.raises(sc.SpecError, match="must come first"):
        sc.assert_shapes([(X, ("n", ...))])
    with pytest.raises(sc.SpecError, match="must be a list of sizes and names, not 2"):
        sc.assert_shapes([(X, 2)])
