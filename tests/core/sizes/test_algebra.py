"""The algebra agrees with brute force."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inference.evaluation import evaluate
from tfshapecheck.core.sizes.algebra import Algebra
from tfshapecheck.core.sizes.substitution import OPERATIONS
from tfshapecheck.core.sizes.terms import (
    add,
    div,
    eq,
    le,
    mod,
    mul,
    ne,
    select,
    size_broadcast,
    sub,
)

ARITHMETIC = st.sampled_from(["add", "sub", "mul", "min", "max", "div", "mod"])


def comparisons(sizes):
    compared = st.tuples(st.sampled_from(["eq", "le"]), sizes, sizes)
    return compared | st.tuples(st.just("not"), compared)


SIZES = st.recursive(
    st.sampled_from("abc") | st.integers(-2, 4),
    lambda inner: (
        st.tuples(ARITHMETIC, inner, inner)
        | st.tuples(st.just("select"), comparisons(inner), inner, inner)
    ),
    max_leaves=6,
)
SIMPLE = comparisons(SIZES)
CONDITIONS = SIMPLE | st.tuples(st.sampled_from(["all", "any"]), SIMPLE, SIMPLE)


def built(tree, leaves):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]](*(built(part, leaves) for part in tree[1:]))
    return leaves.get(tree, tree)


@settings(max_examples=500)
@given(st.lists(CONDITIONS, max_size=3), SIZES, CONDITIONS)
def test_canonical_forms_keep_their_values_wherever_the_facts_hold(facts, size, condition):
    algebra = Algebra()
    symbols = {name: algebra.atoms.fresh() for name in "abc"}
    for fact in facts:
        algebra.assume(built(fact, symbols))
    form, decided = (algebra.canonical(built(tree, symbols)) for tree in (size, condition))
    for point in itertools.product(range(5), repeat=3):
        numbers, known = dict(zip("abc", point, strict=True)), dict(enumerate(point))
        if all(built(fact, numbers) for fact in facts):
            assert evaluate(algebra, form, known) == built(size, numbers) >= algebra.least(form)
            assert evaluate(algebra, decided, known) == built(condition, numbers)


# Each gives a fact, and a condition that holds only with it.
FOLLOWS = {
    "a divisor": lambda b, t: (ne(b, 0), eq(div(mul(b, t), b), t)),
    "a multiple": lambda b, t: (eq(mod(t, 4), 0), eq(mul(div(t, 2), 2), t)),
    "a rounded half": lambda b, t: (eq(t, mul(2, div(t, 2))), eq(mod(t, 2), 0)),
    "a sum": lambda b, t: (eq(add(t, 1), add(b, 3)), le(2, t)),
    "a bound": lambda b, t: (le(add(t, 2), b), le(t, sub(b, 1))),
    "a bound on a quotient": lambda b, t: (le(2, div(t, 3)), le(6, t)),
    "a broadcast": lambda b, t: (eq(b, t), eq(size_broadcast(b, t), b)),
    "a case": lambda b, t: (eq(t, 1), eq(select(eq(b, 0), t, add(b, 1)), add(b, 1))),
}


@pytest.mark.parametrize("name", FOLLOWS)
def test_what_follows_from_a_fact_and_from_nothing_else(name):
    algebra = Algebra()
    fact, condition = FOLLOWS[name](algebra.atoms.fresh(), algebra.atoms.fresh())
    assert algebra.given(fact).canonical(condition) is True
    assert algebra.canonical(condition) is not True
