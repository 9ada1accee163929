"""What people type gives the clean form's result, or an error that says what to write."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfshapecheck as sc

SHAPES = [(), (1,), (2,), (3,), (6,), (2, 2), (2, 3), (3, 2), (1, 3), (2, 4), (2, 3, 2), (2, 3, 6)]


def accepted(spec, **options):
    def passes(shape):
        try:
            sc.check(np.zeros(shape), spec, **options)
        except sc.ShapeError:
            return False
        return True

    return [shape for shape in SHAPES if passes(shape)]


@pytest.mark.parametrize(
    ("clean", "others"),
    [
        ("", ["  ", "()", "[]", "[ ]"]),
        (
            "n n",
            [
                "n, n",
                "[n, n]",
                "(n, n)",
                "[n n]",
                " n\t n\n",
                "n,n,",
                "n ,n",
                "ｎ，n",
                "（n、n）",
                "in in",
            ],
        ),
        ("n n", ["长 长", "लंबाई लंबाई", "n\u00a0n", "é e\u0301"]),
        ("2", ["(2)", "(2,)", "[2]", "rows=2", "rows = 2", "２", "٢", "n==2", "1+1"]),
        ("_ 3", ["None 3", "(None, 3)", "? 3", "_batch 3", "batch=_ 3"]),
        ("... 2", ["… 2", "*_ 2", "*b 2", "(..., 2)", "(*b, 2)", "_*b 2", "*, 2", "lead=*b 2"]),
        ("n n+1", ["n n + 1", "n (n + 1)", "n, n +1", "(m - 1) m", "m−1 m", "n n+ 1"]),
        ("a b a*b", ["a, b, a * b", "a b (a * b)", "(a, b, a * b)"]),
        ("n>=3", ["n >= 3", "n≥3", "3<=n", "n>2", "(n >= 3)", "_>=3"]),
        ("#n n", ["# n n", "[#n, n]", "#cols=n n"]),
        ("a b min(a,b)", ["a b min(a, b)", "a b min (a, b, 9)"]),
    ],
)
def test_spellings(clean, others):
    expected = accepted(clean)
    assert 0 < len(expected) < len(SHAPES)
    for other in others:
        assert accepted(other) == expected, other


@pytest.mark.parametrize(
    "where",
    ["a<b", "b > a", "(a < b)", "0 <= a < b", "a<b, b>0", "a<b and b>0", ["a<b"], "a+1 ≤ b"],
)
def test_where_spellings(where):
    assert accepted("a b", where=where) == [(2, 3), (1, 3), (2, 4)]


@pytest.mark.parametrize(
    ("spec", "marked", "says"),
    [
        ("a * b", "*", "Write a*b for a product, or a *b"),
        ("a* b", "*", "Write a*b for a product, or a *b"),
        ("* b", "* b", "Write *b for a named run"),
        ("b (h d)", "h d", "Write h*d for one axis that is a product, or h d for several"),
        ("(h d)", "h d", "Write h*d"),
        ("t -1", "-", "Write t-1 for a difference, or t _"),
        ("[b, -1]", "-1", "Write _ for any size"),
        ("b ?n", "?n", "jaxtyping's ?name is not supported"),
        ("b 2n", "2n", "Write 2*n"),
        ("3x4", "3x4", "Write 3 4"),
        ("b×t", "×", "a*b"),
        ("b .. t", "..", "Write ..."),
        ("b self.units", ".", "{self.units}"),
        ("batch:32", ":", "rows=4"),
        ("b; t", ";", "spaces or commas"),
        ("b,,t", ",", "Write _"),
        ("[b t", "[", "Add ]"),
        ("b t)", ")", "closes nothing"),
        ("b {n", "{", "Close the brace"),
        ("{len(x)}", "{len(x)}", "no other Python"),
        ("{__import__('os').getpid()}", "{__import__('os').getpid()}", "no other Python"),
        ("n abs(n)", "abs(n)", "min and max"),
        ("n n+", "+", "not complete"),
        ("n 2**n", "2**n", "a power must be one number"),
        ("n (n**8)**8", "(n**8)**8", "a power must be one number"),
        ("n>=", ">=", "needs a size on each side"),
        ("##n", "#", "doubled"),
        ("*3", "*3", "* goes before one name"),
        ("~t+1", "~t+1", "~ goes before one name"),
        ("_+1", "_", "has no value"),
        ("9" * 30, "9" * 30, "larger than any size"),
        ("... n ...", "...", "Name one of them"),
        ("h*d", "h", "nothing determines h"),
        ("n//2", "n", "nothing determines n"),
        ("0*n", "n", "nothing determines n"),
        ("#n n//2", "n", "nothing determines n"),
        ("*b b//2", "b", "b and *b are different names"),
        ("width widht//2", "widht", "Did you mean width?"),
        ("{dpeth}", "{dpeth}", "Did you mean depth?"),
        ("depth//2", "depth", "Write {depth} to read the argument"),
    ],
)
def test_malformed_specs_fail_on_decoration(spec, marked, says):
    def function(x, depth): ...

    sc.checked(x="b {depth}")(function)
    with pytest.raises(sc.SpecError) as caught:
        sc.checked(x=spec)(function)
    lines = str(caught.value).splitlines()
    assert says in str(caught.value)
    assert lines[1][lines[2].index("^") : lines[2].rindex("^") + 1] == marked
    assert lines[-1].startswith("  contract at test_spec_language.py:")


@pytest.mark.parametrize(
    ("contract", "says"),
    [
        ({"mask_": "b"}, "no parameter mask_ in (x, mask, rest). Did you mean mask?"),
        ({"retruns": "b"}, "Did you mean returns?"),
        ({"other": "b"}, 'write rest={"other": ...}'),
        ({"x": (None, 3)}, 'write "_ 3"'),
        ({"x": 3}, "type int is not a spec"),
        ({"x": lambda msk: "b"}, "asks for msk, which is no argument. Did you mean mask?"),
        ({"x": "b", "where": "b"}, "where takes a comparison"),
        ({"x": "b", "where": "b > 1 or b == 0"}, "or, not and if are not part"),
        ({"x": "b", "where": True}, "where takes text"),
        ({"x": "b", "where": "c > 1"}, "nothing determines c"),
        ({"x": sc.Spec("b", dtype="flaot32")}, "'flaot32' is not a dtype"),
        ({}, "the contract is empty"),
    ],
)
def test_contracts_that_could_never_be_checked(contract, says):
    def function(x, mask=None, **rest): ...

    sc.checked(x=sc.Spec("b", dtype="float32"), where="b > 1", rest={"other": "b"})(function)
    with pytest.raises(sc.SpecError) as caught:
        sc.checked(**contract)(function)
    assert says in str(caught.value)


def test_a_given_size_must_be_used():
    sc.check(np.zeros(3), "rows", rows=3)
    with pytest.raises(
        sc.SpecError, match=r"row is given, but no spec uses it\. Did you mean rows"
    ):
        sc.check(np.zeros(3), "rows", row=3)


@pytest.mark.parametrize(
    ("inside", "outside", "says"),
    [
        ("_ " * 1000, "_ " * 10**6, "2000 characters"),
        ("(" * 20 + "n" + ")" * 20, "(" * 900 + "n" + ")" * 900, "nest 20 deep"),
        ("n" + "+1" * 99, "n" + "+1" * 900, "200 tokens"),
    ],
    ids=["length", "nesting", "terms"],
)
def test_limits(inside, outside, says):
    sc.checked(x=inside)(lambda x: x)
    start = time.process_time()
    with pytest.raises(sc.SpecError, match=says):
        sc.checked(x=outside)(lambda x: x)
    assert time.process_time() - start < 1


PIECES = [
    *"ab_01 ,()[]{}*#~?+-/%<>=.'\"\\\n\0×≥é",
    "...",
    "**",
    "min",
    "None",
    "{x}",
    "{x.shape[0]}",
]


@settings(max_examples=1500)
@given(
    st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=12), st.booleans()
)
def test_any_text_is_a_spec_or_a_spec_error(text, as_where):
    contract = {"x": "a b", "where": text} if as_where else {"x": text}
    try:
        sc.checked(**contract)(lambda x: x)(np.zeros((1, 2)))
    except (sc.SpecError, sc.ShapeError) as error:
        assert "contract at test_spec_language.py" in str(error)
