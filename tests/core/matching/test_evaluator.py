"""Terms and the evaluator give one answer, whichever sizes are known when."""
# ruff: noqa: E501

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tfshapecheck as sc
from tests.core.matching.test_oracle import expectation, problems
from tests.modes import EAGER, NONE_DIMS, UNKNOWN_RANK, ones, rejected
from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import NOTHING
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.programs import program, pycode
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime.engines import stock
from tfshapecheck.runtime.graph.sources import Contents
from tfshapecheck.spec.parser import parse_pattern, parse_where

SIZES = [-3, -1, 0, 1, 2, 9]
SHAPES = [(), (0,), (1,), (2,), (3, 1), (3, 2), (1, 3, 2)]


def stretches(shape, target):
    return len(shape) <= len(target) and all(
        n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False)
    )


def together(a, b):
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        return None  # any answer will do


# Each term, the kinds of its operands (n for a size, s for a shape), and its meaning.
TERMS = {
    "add": (terms.add, "nn", lambda a, b: a + b),
    "add twice": (lambda a, b: terms.add(terms.add(a, 2), b), "nn", lambda a, b: a + 2 + b),
    "sub": (terms.sub, "nn", lambda a, b: a - b),
    "mul": (terms.mul, "nn", lambda a, b: a * b),
    "div": (terms.div, "nn", lambda a, b: b and a // b),
    "mod": (terms.mod, "nn", lambda a, b: b and a % b),
    "min": (terms.minimum, "nn", min),
    "max": (terms.maximum, "nn", max),
    "eq": (terms.eq, "nn", lambda a, b: a == b),
    "ne": (terms.ne, "nn", lambda a, b: a != b),
    "le": (terms.le, "nn", lambda a, b: a <= b),
    "lt": (terms.lt, "nn", lambda a, b: a < b),
    "itself": (lambda a: terms.add(terms.sub(a, a), terms.minimum(a, terms.maximum(a, a))), "n", lambda a: a),
    "select": (lambda a, b: terms.select(terms.le(a, 0), b, 7), "nn", lambda a, b: b if a <= 0 else 7),
    "all": (lambda a, b: terms.all_of([terms.le(a, 0), terms.le(b, 0)]), "nn", lambda a, b: max(a, b) <= 0),
    "any": (lambda a, b: terms.any_of([terms.le(a, 0), terms.le(b, 0)]), "nn", lambda a, b: min(a, b) <= 0),
    "size fits": (terms.size_fits, "nn", lambda a, b: a in (1, b)),
    "size broadcast": (terms.size_broadcast, "nn", lambda a, b: b if a in (1, b) else a if b == 1 else None),
    "rank at least": (lambda s, n: terms.le(n, terms.rank(s)), "sn", lambda s, n: n <= len(s)),
    "dim": (terms.dim, "sn", lambda s, n: s[n] if -len(s) <= n < len(s) else 0),
    "dim past the rank": (lambda s, n: terms.dim(s, terms.add(terms.rank(s), n)), "sn",
                          lambda s, n: 0 if n >= 0 else s[n] if -n <= len(s) else None),
    "dim after a size": (lambda s, n: terms.dim(s, terms.add(n, -1)), "sn",
                         lambda s, n: s[n - 1] if -len(s) <= n - 1 < len(s) else 0),
    "head": (lambda s, n: terms.part(s, 0, n), "sn", lambda s, n: s[:n]),
    "tail": (lambda s, n: terms.part(s, n, terms.rank(s)), "sn", lambda s, n: s[n:]),
    "concat": (terms.concat, "ss", lambda a, b: a + b),
    "repeat": (terms.repeat, "nn", lambda a, b: (a,) * b),
    "same": (terms.same, "ss", lambda a, b: a == b),
    "fits": (terms.fits, "ss", stretches),
    "broadcast": (terms.broadcast, "ss", together),
}  # fmt: skip


def in_python(term, count):
    """The term as a shortcut computes it. A shortcut gives None where it would rather not say."""
    source = pycode.Source()
    result = source.expression(term)
    inputs = [f"v{index} = values[{index}]" for index in range(count)]
    return pycode.define(["values"], [*inputs, *source.lines, f"return {result}"], "None", {})


def in_a_graph(term, kinds):
    """The term as the stock engine computes it."""
    is_condition = term.op in ("eq", "le", "not", "all", "any", "same", "fits")
    compiled = program.compile_value(terms.select(term, 1, 0) if is_condition else term)
    specs = [tf.TensorSpec([None] * (kind == "s"), tf.int64) for kind in kinds]

    @tf.function(input_signature=specs, autograph=False)
    def lowered(*inputs):
        return stock.emit_value(compiled.program, [Contents(inputs[i]) for i in compiled.inputs])

    def run(values):
        result = lowered(*(np.array(value, np.int64) for value in values)).numpy().tolist()
        return tuple(result) if isinstance(result, list) else result

    return run


@pytest.mark.parametrize("name", TERMS)
def test_a_term_means_the_same_however_much_is_known(name):
    build, kinds, meaning = TERMS[name]
    unknowns = [terms.vector(i) if kind == "s" else terms.scalar(i) for i, kind in enumerate(kinds)]
    graphs = {}
    for values in itertools.product(*(SHAPES if kind == "s" else SIZES for kind in kinds)):
        if (expected := meaning(*values)) is None:
            continue
        for operands in itertools.product(*zip(values, unknowns, strict=True)):
            result = build(*operands)
            if isinstance(result, tuple) and not all(isinstance(size, int) for size in result):
                result = terms.pack(result)
            if not isinstance(result, terms.Term):
                assert result == expected, (values, operands)
                continue
            assert in_python(result, len(kinds))(values) in (expected, None), (values, operands)
            if result not in graphs:
                graphs[result] = in_a_graph(result, kinds)
            assert graphs[result](values) == expected, (values, operands)


@settings(max_examples=1500)
@given(problems(has_choices=False), st.data())
def test_the_verdict_is_the_same_whichever_sizes_tracing_knows(problem, data):
    specs, where, shapes = problem
    rows = []
    for index, (spec, shape) in enumerate(zip(specs, shapes, strict=True)):
        unknown = terms.unpack(terms.vector(index, len(shape)), len(shape))
        partly = tuple(
            data.draw(st.sampled_from(pair)) for pair in zip(shape, unknown, strict=True)
        )
        seen = data.draw(st.sampled_from([partly, partly, terms.vector(index)]))
        rows.append(Row(f"x{index}", parse_pattern(" ".join(spec)), seen))
    need = Constraints()
    knowledge = solve(NOTHING, need, rows, parse_where(where or ""))
    assume(need.failed or not knowledge.unresolved())
    answers = (
        [False]
        if need.failed
        else [in_python(one.condition, len(shapes))(shapes) for one in need.deferred]
    )
    holds = next((answer for answer in answers if answer is not True), True)
    assume(holds is not None)  # a shortcut would rather not divide by 0
    assume(
        holds
        or not solve(
            NOTHING,
            Constraints(),
            [Row(r.name, r.pattern, terms.vector(i)) for i, r in enumerate(rows)],
        ).unresolved()
    )
    assert holds == expectation(specs, where, shapes)


@pytest.mark.parametrize("mode", [EAGER, NONE_DIMS, UNKNOWN_RANK], ids=lambda mode: mode.name)
@pytest.mark.parametrize(
    ("specs", "good", "bad", "says"),
    [
        # Of two products, whichever has a coefficient other than 0 binds the name.
        (("g h", "g*d h*d", "#d"), [(0, 2), (0, 6), (3,)], [(0, 2), (0, 6), (2,)], "must be 1 or d = 3"),
        (("g h", "g*d h*d", "#d"), [(2, 0), (6, 0), (3,)], [(2, 0), (6, 0), (2,)], "must be 1 or d = 3"),
        (("g h", "g*d h*d", "#d"), [(0, 0), (0, 0), (7,)], [(0, 0), (0, 1), (7,)], "axis 1 is 1"),
        # Runs of axes that are settled from the right, and from both sides.
        (("... 2 *a", "*a"), [(2, 5, 6), (5, 6)], [(5, 6), (5, 6)], "must have rank 3 or more"),
        (("*a 2 ... *a", "*a"), [(5, 2, 5), (5,)], [(5, 2), (5,)], "must have rank 3 or more"),
        (("*a *b *c", "*b", "*c"), [(4, 5, 6), (5,), (6,)], [(6,), (5,), (6,)], "must have rank 2 or more"),
        # Each part of a linear form.
        (("(n-1)/2", "#n"), [(3,), (7,)], [(3,), (6,)], "must be 1 or n = 7"),
        (("9-2*n", "#n"), [(3,), (3,)], [(3,), (2,)], "must be 1 or n = 3"),
        (("n/2+n/3", "#n"), [(5,), (6,)], [(5,), (5,)], "must be 1 or n = 6"),
        (("(n+1)*3", "#n"), [(9,), (2,)], [(9,), (3,)], "must be 1 or n = 2"),
        (("a b", "a/(b-4)+3"), [(2, 2), (2,)], [(3, 2), (1,)], "does not divide exactly"),
        (("a b", "#a//b"), [(2, 0), (1,)], [(2, 0), (0,)], "divides by zero"),
        (("a", "#a>=3"), [(3,), (1,)], [(2,), (1,)], "a>=3 does not hold"),
        (("#n", "n"), [(1,), (2,)], [(0,), (2,)], "is 0, but must be 1 or n = 2"),
    ],
)  # fmt: skip
def test_rarer_contracts(specs, good, bad, says, mode):
    function = sc.checked(v=specs)(lambda *v: v[0])
    for _ in range(2):
        mode.run(function, *ones(*good))
    with rejected(says):
        mode.run(function, *ones(*bad))


@pytest.mark.parametrize("spec", ["n*n", "6/n", "n%2", "#n+1", "n**2"])
def test_what_is_not_linear_binds_nothing(spec):
    sc.checked(x=spec, y="n")(lambda x, y: x)
    with pytest.raises(sc.SpecError, match="nothing determines n"):
        sc.checked(x=spec)(lambda x: x)


def test_what_is_certain_is_not_deferred():
    assert terms.rank(terms.vector(0, 3)) == 3
    assert terms.le(0, terms.rank(terms.vector(0))) is True
    assert terms.add(terms.add(terms.scalar(0), 2), -2) is terms.scalar(0)
    assert terms.all_of([True, odd := terms.mod(terms.scalar(0), 2)]) is odd
    assert terms.mod(terms.scalar(0), 1) == 0
    for neutral in (terms.mul, terms.div):
        assert neutral(terms.scalar(0), 1) is terms.scalar(0)


def test_a_run_compares_only_the_ragged_axes_that_it_covers():
    a = tf.ragged.constant([[[1], [2, 3]], [[4]]])
    other_inside, other_outside = (
        tf.ragged.constant([[[1, 2], [3]], [[4]]]),
        tf.ragged.constant([[[1]], [[2, 3], [4]]]),
    )
    for spec, good, bad in [
        ("*r _", other_inside, other_outside),
        ("_ _ *r", other_outside, other_inside),
    ]:
        sc.check((a, good), (spec, spec))
        with rejected(
            "has length 1 in row 0, but *r has length 2"
            if bad is other_outside
            else "has length 2 in row 0, but *r has length 1"
        ):
            sc.check((a, bad), (spec, spec))


def test_a_ragged_run_does_not_broadcast():
    wide, narrow = (tf.RaggedTensor.from_row_lengths(tf.ones([3, n]), [1, 2]) for n in (4, 1))
    sc.check((wide, wide), ("*r", "*r"))
    with rejected("value[1] axes *r are (2, None, 1), but *r = (2, None, 4) (from value[0])"):
        sc.check((wide, narrow), ("*r", "*r"))


def test_a_name_keeps_its_first_origin_unless_another_knows_more():
    def body(x, y, z):
        return sc.check((x, y, z), ("n *r", "n *r", "n+1 *#r"), name="v")

    NONE_DIMS.run(body, *ones((2, 2), (2, 2), (3, 2)))
    for last, says in [((4, 2), "from v[0] axis 0)"), ((3, 5), "(from v[0])")]:
        with rejected("v 2") as caught:
            NONE_DIMS.run(body, *ones((2, 2), (2, 2), last))
        assert says in str(caught.value)


def test_a_run_of_unknown_rank_learns_from_a_known_one():
    def body(x, y, z):
        scope = sc.Scope()
        scope.check((x, y), ("*b", "*b"))
        assert scope["*b"] == (2, 3)
        return scope.check(z, "*b", name="z")

    def trace(last):
        specs = map(tf.TensorSpec, [None, (2, 3), last])
        tf.function(body, autograph=False).get_concrete_function(*specs)

    trace(None)
    with rejected("z axes *b are (2, 4), but *b = (2, 3)"):
        trace((2, 4))
