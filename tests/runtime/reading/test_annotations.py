"""The ways in from other checkers: annotations, and `assert_shapes`."""
# ruff: noqa: F722, F821, UP007, UP045

import re
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, NamedTuple, NewType, Optional, TypedDict, TypeVar, Union

import check_shapes
import numpy as np
import pytest
import tensorflow as tf
from beartype import beartype
from jaxtyping import AbstractDtype, Bool, Float, Int, Shaped, TypeCheckError, jaxtyped
from typing_extensions import TypeAliasType

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, ones, rejected

T = tf.Tensor
Row = Annotated[T, sc.Spec("n")]
X, SHORT = ones([2], [1])
V = TypeVar("V")
Nest = Union[Row, list["Nest"]]


class Batch(TypedDict, total=False):
    ids: Row
    mask: "Row"


class Pair(NamedTuple):
    row: Row
    count: int


class Exotic(AbstractDtype):
    dtypes = ("posit8",)


class Narrow(AbstractDtype):
    dtypes = ("uint8", re.compile("float16"))


def pytree(leaf, structure=None):
    """The class that jaxtyping's PyTree makes. That one cannot be imported without JAX."""
    return type("PyTree", (), {"leaftype": leaf, "structure": structure})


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
        (TypeAliasType("Alias", Float[T, "n"]), X, SHORT),
        (TypeAliasType("Many", list[V], type_params=(V,))[Row], [X], [SHORT]),
        (NewType("New", Float[T, "n"]), X, SHORT),
        (TypeVar("Bound", bound="Float[T, 'n']"), X, SHORT),
        (TypeVar("OneOf", Float[T, "n"], Int[T, "n"]), X, SHORT),
        (pytree(Row), {"a": [X, None], "b": X}, {"a": [X, SHORT]}),
        (Batch, {"ids": X}, {"ids": X, "mask": SHORT}),
        (Annotated[tuple, (sc.Spec("n"), ...)], (X, 1), (SHORT, 1)),
        (Pair, Pair(X, 1), Pair(SHORT, 1)),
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
        ("Missing[Row]", "cannot be read"),
        (Iterable[Row], "shapes inside Iterable cannot be checked"),
        (Callable[[Row], int], "shapes inside Callable"),
        (set[Row], "shapes inside set"),
        (dict[Row, int], "shapes inside dict"),
        (list[type[Row]], "shapes inside type"),
        (pytree(Row, "T"), "PyTree"),
        (Nest, "holds itself"),
        (Annotated[Row, sc.Spec("m")], "two specs"),
        (Union[Row, Any], "nothing tells a value of"),
        (Exotic[T, "n"], "annotation of x, TensorFlow has no dtype called posit8"),
        (Float[T, "{len(x)}"], "annotation of x, braces hold"),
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
    sc.checked(x=None)(function)  # a keyword replaces it


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs * in annotations")
def test_a_tuple_with_a_star():
    def function(x: Row, y): ...

    function.__annotations__["y"] = tuple[(Row, *tuple[int, ...])]
    sc.checked(function)(X, (X, 1, 2))
    with rejected("y[0] axis 0 is 1"):
        sc.checked(function)(X, (SHORT,))
    function.__annotations__["y"] = tuple[(*tuple[int, ...], Row)]
    with pytest.raises(sc.SpecError, match="only at its end"):
        sc.checked(function)


def test_a_refused_result_can_be_left_unchecked():
    def rows(x: Row) -> Iterable[Row]:
        yield x

    with pytest.raises(sc.SpecError, match=r"returns=sc.optional\(None\) checks nothing"):
        sc.checked(rows)
    assert len(list(sc.checked(returns=sc.optional(None))(rows)(X))) == 1


INTS, MATRIX = tf.ones([2], tf.int32), tf.ones([2, 2])


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (Float[T, "n"] | float, [X, 1.0], [SHORT, tf.ones([]), "text", None]),
        (Float[T, "n"] | Int[T, "n"], [X, INTS], [SHORT, X > 0]),
        (Float[T, "n n"] | Int[T, "n"], [MATRIX, INTS], [X, tf.ones([2, 2], tf.int32)]),
        (Float[T, "n"] | str | None, [X, "auto", None], [SHORT, 1.0]),
        (Float[T, "n"] | tuple[Float[T, "n"], int], [X, (X, 1)], [(SHORT, 1), (X, 1, 1)]),
        (Float[T | float, "*b"], [X, 1.0], [INTS]),
        (Float[T, "{dim-1}"], [X], [SHORT]),
        (Float[T, "{2*dim//3}+{dim%3}"], [X], [SHORT]),
        (Narrow[T, "n"], [tf.ones([2], tf.uint8), tf.ones([2], tf.float16)], [X, INTS]),
    ],
)
def test_hints_mean_what_they_do_to_jaxtyping(hint, good, bad):
    def function(x: Float[T, "n"], dim: int, y: hint): ...

    ours, theirs = sc.checked(function), jaxtyped(typechecker=beartype)(function)
    for value in good * 2:
        theirs(X, 3, value)
        ours(X, 3, value)
    for value in bad:
        with pytest.raises(TypeCheckError):
            theirs(X, 3, value)
        with rejected("y"):
            ours(X, 3, value)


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


@pytest.mark.parametrize(
    ("theirs", "literal", "ours", "good", "bad"),
    [
        ("y: [broadcast n]", "#n", sc.either("", "#n"), tf.ones([]), tf.ones([3])),
        ("y: [broadcast m, broadcast n]", "#m #n", sc.either("", "#n", "#m #n"), X, tf.ones([3])),
        ("y[all]: [n]", sc.each("n"), lambda y: ["n"] * len(y), [[1, 2]], [[1, 2], [3]]),
        ("y: [n]", "n", sc.optional("n"), None, SHORT),
        ("y[0]: [n]", ("n",), ("n", ...), (X, 1), (SHORT, 1)),
    ],
)
def test_what_the_manual_says_of_check_shapes(theirs, literal, ours, good, bad):
    def function(x, y): ...

    peer = check_shapes.check_shapes("x: [n]", theirs)(function)
    peer(X, good)
    with pytest.raises(check_shapes.exceptions.ShapeMismatchError):
        peer(X, bad)
    sc.checked(x="n", y=ours)(function)(X, good)
    for spec, value in (ours, bad), (literal, good):
        with rejected("y"):
            sc.checked(x="n", y=spec)(function)(X, value)


def test_what_the_manual_says_of_jaxtyping():
    def function(x: Float[T, "n"], y: Float[T, "n"] = None):
        return isinstance(SHORT, Float[T, "n"])

    ours, theirs = sc.checked(function), jaxtyped(typechecker=beartype)(function)
    assert (ours(X, X), theirs(X, X)) == (True, False)
    ours(X, None)
    with pytest.raises(TypeCheckError):
        theirs(X, None)
