"""What an error says, and where it points."""

import inspect
import pickle

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import ones, rejected, signature

CONTRACT_LINE = inspect.currentframe().f_lineno + 3


@sc.checked(
    q="*b t d",
    k="*b s d",
    mask="*#b #t s",
)
def attention(q, k, mask=None):
    return q


CALL_LINE = inspect.currentframe().f_lineno + 5


def model(q, k, mask):
    if tf.size(q) >= 0:  # AutoGraph moves the next line into a generated file
        q = attention(q, k, mask)
    return q


GOOD, BAD = (ones((2, 5, 64), (2, 7, 64), (2, 5, s)) for s in (7, 1))
WHEREABOUTS = f"contract at test_errors.py:{CONTRACT_LINE}, called from test_errors.py:{CALL_LINE}"


@pytest.mark.parametrize("function", [model, tf.function(model)], ids=["eager", "traced"])
def test_the_whole_text(function):
    function(*GOOD)
    with pytest.raises(sc.ShapeError) as caught:
        function(*BAD)
    assert str(caught.value).splitlines() == [
        "attention: mask axis 2 is 1, but s = 7 (from k axis 1)",
        "  q     *b t d    (2, 5, 64)",
        "  k     *b s d    (2, 7, 64)",
        "  mask  *#b #t s  (2, 5, 1)",
        "                         ^",
        f"  {WHEREABOUTS}",
    ]


def test_the_text_at_run_time():
    function = tf.function(model, input_signature=signature(GOOD))
    function(*GOOD)
    with rejected("mask axis 2 is 1, but s = 7") as caught:
        function(*BAD)
    assert f"[mask: *#b #t s] [2 5 1] [{WHEREABOUTS}]" in str(caught.value)


def test_the_facts_survive_pickling():
    with pytest.raises(ValueError, match="mask axis 2") as caught:
        model(*BAD)
    error = pickle.loads(pickle.dumps(caught.value))
    (failure,) = error.failures
    assert (failure.argument, failure.axis, failure.actual, failure.expected) == ("mask", 2, 1, 7)
    assert (error.function, error.shapes["k"]) == ("attention", (2, 7, 64))
    assert (error.contract_at, error.called_from) == (
        (__file__, CONTRACT_LINE),
        (__file__, CALL_LINE),
    )
    assert str(error) == str(caught.value)


def test_every_broken_constraint_is_listed():
    with pytest.raises(sc.ShapeError) as caught:
        attention(*ones((2, 5, 64), (3, 7, 32)))
    assert str(caught.value).splitlines()[:5] == [
        "attention: k axes *b are (3,), but *b = (2,) (from q)",
        "  and k axis 2 is 32, but d = 64 (from q axis 2)",
        "  q  *b t d  (2, 5, 64)",
        "  k  *b s d  (3, 7, 32)",
        "              ^     ^^",
    ]


def test_an_inline_check_names_its_own_line():
    def helper(x):
        return sc.check(x, "3", name="100% {x} “名”")

    line = inspect.currentframe().f_lineno - 2
    for function in (helper, tf.function(helper), tf.function(helper, [tf.TensorSpec([None])])):
        function(tf.ones(3))
        with rejected("axis 0 is 2") as caught:
            function(tf.ones(2))
        assert "helper: 100% {x} “名” axis 0 is" in str(caught.value)
        assert f"contract at test_errors.py:{line}, called from test_errors.py:" in str(
            caught.value
        )


def test_a_large_nest_gets_a_short_error_with_no_contents():
    parts = [tf.fill([2], 12345)] * 500
    sc.check(parts, sc.each("n"))
    with rejected("value[500] axis 0 is 3, but n = 2") as caught:
        sc.check([*parts, tf.fill([3], 12345)], sc.each("n"))
    assert len(str(caught.value).splitlines()) < 10
    assert "12345" not in str(caught.value)


def test_a_spec_error_passes_through_autograph():
    def body(x, spec):
        return sc.check(x, spec)

    tf.function(body)(tf.ones(2), "n")
    with pytest.raises(sc.SpecError, match="never closed"):
        tf.function(body)(tf.ones(2), "(n")
