"""One table of contracts, each with a good and a bad input, in every mode."""

import dataclasses
import functools
import re

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import (
    EAGER,
    NONE_DIMS,
    UNKNOWN_RANK,
    XLA,
    native_message,
    on_native,
    ones,
    rejected,
    traced,
)


@dataclasses.dataclass
class Case:
    name: str
    specs: tuple
    good: list
    bad: list
    says: str
    where: object = None
    returns: object = None  # the last tensor is what the function returns


# fmt: off
CASES = [
    Case("scalar", ("",), [()], [(1,)], "x has rank 1, but must have rank 0"),
    Case("fixed", ("_ 3",), [(2, 3)], [(2, 4)], "x axis 1 is 4, but must be 3"),
    Case("label", ("rows=4 rows",), [(4, 2)], [(2, 2)], "x axis 0 is 2, but must be 4"),
    Case("square", ("n n",), [(3, 3)], [(3, 2)], "x axis 1 is 2, but n = 3 (from x axis 0)"),
    Case("mask would broadcast", ("b t", "b t"), [(2, 5), (2, 5)], [(2, 5), (2, 1)],
         "y axis 1 is 1, but t = 5 (from x axis 1)"),
    Case("smaller first", ("b t", "b t"), [(1, 1), (1, 1)], [(2, 1), (2, 5)], "y axis 1 is 5, but t = 1"),
    Case("scalar is not [1]", ("n", "n"), [(1,), (1,)], [(), (1,)], "x has rank 0, but must have rank 1"),
    Case("[3] is not [3, 3]", ("*s", "*s"), [(3, 3), (3, 3)], [(3,), (3, 3)],
         "y axes *s are (3, 3), but *s = (3,) (from x)"),
    Case("ranks do not shift", ("n", "n"), [(3,), (3,)], [(3, 3), (5,)], "x has rank 2, but must have rank 1"),
    Case("empty batch", ("b d", "b"), [(0, 4), (0,)], [(0, 4), (1,)], "y axis 0 is 1, but b = 0"),
    Case("attention", ("b t d", "b s d", "b s e"), [(2, 3, 4), (2, 5, 4), (2, 5, 6)],
         [(2, 3, 4), (2, 5, 4), (2, 7, 6)], "z axis 1 is 7, but s = 5 (from y axis 1)"),
    Case("three rows", ("n>=3 ...",), [(3,)], [(2,)], "x axis 0 is 2, but n>=3 does not hold"),
    Case("bound on any", ("_>0",), [(1,)], [(0,)], "x axis 0 is 0, but _>0 does not hold"),
    Case("chained bound", ("1<=n<4",), [(3,)], [(4,)], "x axis 0 is 4, but 1<=n<4 does not hold"),
    Case("bound by a name", ("n<m", "m"), [(2,), (3,)], [(3,), (3,)], "n<m does not hold (m = 3 from y axis 0)"),
    Case("ellipsis first", ("... d", "d"), [(2, 3, 4), (4,)], [(2, 3, 4), (3,)], "y axis 0 is 3, but d = 4"),
    Case("ellipsis inside", ("n ... n",), [(2, 2)], [(2, 5, 3)], "is 3, but n = 2 (from x axis 0)"),
    Case("too few for ellipsis", ("a ... b",), [(1, 1)], [(1,)], "x has rank 1, but must have rank 2 or more"),
    Case("variadic", ("*b d", "*b"), [(2, 3, 4), (2, 3)], [(2, 3, 4), (2, 5)],
         "y axes *b are (2, 5), but *b = (2, 3) (from x)"),
    Case("a run does not broadcast", ("*s", "*s"), [(2, 3), (2, 3)], [(2, 3), (2, 1)], "y axes *s are (2, 1), but *s = (2, 3)"),
    Case("ten axes", ("*s", "*s"), [(2,) + (1,) * 9] * 2, [(2,) + (1,) * 9, (3,) + (1,) * 9], "y axes *s are (3, 1, 1"),
    Case("every rank too low", ("a b c", "a b c"), [(1, 2, 3)] * 2, [(), ()], "x has rank 0, but must have rank 3"),
    Case("cube", ("n n n",), [(2, 2, 2)], [(2, 2, 3)], "x axis 2 is 3, but n = 2"),
    Case("empty variadic", ("*b d", "*b"), [(4,), ()], [(4,), (1,)], "y axes *b are (1,), but *b = ()"),
    Case("a is not *a", ("a *a", "*a"), [(2, 3), (3,)], [(2, 3), (2,)], "y axes *a are (2,), but *a = (3,)"),
    Case("two variadics", ("*a *b", "*a", "*b"), [(2, 3, 4), (2,), (3, 4)], [(2, 3, 4), (2,), (3, 5)],
         "*b = (3, 5) (from z)"),
    Case("axis between variadics", ("*a 3 ...", "*a"), [(2, 3, 4), (2,)], [(2, 4, 3), (2,)], "is 4, but must be 3"),
    Case("too few for two", ("*a n ...", "*a"), [(2, 3), (2,)], [(2,), (2,)],
         "x has rank 1, but must have rank 2 or more"),
    Case("one or n", ("#n", "n"), [(1,), (5,)], [(2,), (5,)], "x axis 0 is 2, but must be 1 or n = 5"),
    Case("broadcast never binds", ("#n", "n"), [(5,), (5,)], [(5,), (1,)], "x axis 0 is 5, but must be 1 or n = 1"),
    Case("only broadcasts", ("#n", "#n", "#n"), [(1,), (0,), (0,)], [(1,), (2,), (3,)],
         "z axis 0 is 3, which does not broadcast with n = 2"),
    Case("one or fixed", ("#3",), [(1,)], [(2,)], "x axis 0 is 2, but must be 1 or 3"),
    Case("one or sum", ("n", "#n+1"), [(2,), (1,)], [(2,), (2,)], "y axis 0 is 2, but must be 1 or n+1 = 3"),
    Case("variadic broadcast", ("*b", "*#b"), [(2, 3, 4), (3, 1)], [(2, 3, 4), (2, 1)],
         "y axes *#b are (2, 1), which do not broadcast to *b = (2, 3, 4)"),
    Case("broadcast adds no axis", ("*b", "#*b"), [(3,), ()], [(3,), (1, 3)], "which do not broadcast to *b = (3,)"),
    Case("only variadic broadcasts", ("*#b", "*#b"), [(3, 1), (4,)], [(3, 2), (4,)],
         "does not broadcast with *b = (3, 2)"),
    Case("mask", ("*b t d", "*b s d", "*#b #t s"), [(2, 5, 8), (2, 7, 8), (1, 7)],
         [(2, 5, 8), (2, 7, 8), (2, 5, 1)], "z axis 2 is 1, but s = 7 (from y axis 1)"),
    Case("sum", ("t+1", "t"), [(4,), (3,)], [(3,), (3,)], "x axis 0 is 3, but t+1 = 4 (t = 3 from y axis 0)"),
    Case("product", ("h d", "h*d"), [(2, 3), (6,)], [(2, 3), (5,)], "y axis 0 is 5, but h*d = 6"),
    Case("floor", ("d", "d//2"), [(5,), (2,)], [(5,), (3,)], "y axis 0 is 3, but d//2 = 2"),
    Case("remainder", ("d", "d%3"), [(5,), (2,)], [(5,), (1,)], "y axis 0 is 1, but d%3 = 2"),
    Case("exact", ("d", "d/2"), [(4,), (2,)], [(5,), (2,)], "d/2 does not divide exactly (d = 5"),
    Case("zero divisor", ("a b", "a//b"), [(4, 2), (2,)], [(4, 0), (0,)], "a//b divides by zero"),
    Case("min and max", ("m n", "min(m, n) max(m,n)"), [(2, 3), (2, 3)], [(2, 3), (3, 3)],
         "y axis 0 is 3, but min(m, n) = 2"),
    Case("power", ("n", "n**2"), [(3,), (9,)], [(3,), (6,)], "y axis 0 is 6, but n**2 = 9"),
    Case("linear binds", ("2*n+1 n-1",), [(7, 2)], [(7, 3)], "x axis 1 is 3, but n-1 = 2 (n = 3"),
    Case("odd is not 2*n", ("2*n",), [(4,)], [(5,)], "x axis 0 is 5, but no size n makes 2*n that"),
    Case("no negative size", ("t+1",), [(1,)], [(0,)], "x axis 0 is 0, but no size t makes t+1 that"),
    Case("coefficient is a size", ("h", "h*d", "#d"), [(2,), (6,), (3,)], [(2,), (6,), (2,)],
         "z axis 0 is 2, but must be 1 or d = 3"),
    Case("zero coefficient", ("h", "h*d", "#d"), [(0,), (0,), (7,)], [(0,), (3,), (1,)], "no size d makes h*d that"),
    Case("where", ("b d", "h"), [(2, 8), (4,)], [(2, 8), (3,)],
         "d % h == 0 does not hold (d = 8 from x axis 1, h = 3 from y axis 0)", where="d % h == 0"),
    Case("where list", ("a b",), [(2, 3)], [(3, 3)], "a != b does not hold", where=["a > 0", "a != b"]),
    Case("another's shape", ("...", "{x.shape[-1]}"), [(2, 3), (3,)], [(2, 3), (2,)],
         "y axis 0 is 2, but {x.shape[-1]} = 3"),
    Case("another's axes", ("...", "*{x.shape[:-1]} 1"), [(2, 3), (2, 1)], [(2, 3), (3, 1)], "= (2,)"),
    Case("larger than int32", ("b n", "b n"), [(0, 2**32), (0, 2**32)], [(0, 2**32), (0, 1)], "y axis 1 is 1"),
    Case("other scripts", ("批 长", "批"), [(2, 3), (2,)], [(2, 3), (3,)], "y axis 0 is 3, but 批 = 2"),
    Case("result", ("b t",), [(2, 3), (2,)], [(2, 3), (3,)], "return axis 0 is 3, but b = 2", returns="b"),
    Case("result binds", ("#n",), [(1,), (4,)], [(3,), (4,)], "3 (from x axis 0) does not broadcast to n = 4", returns="n"),
    Case("result settles", ("h*d",), [(6,), (2, 3)], [(6,), (2, 2)], "x axis 0 is 6, but h*d = 4", returns="h d"),
    Case("two broadcast runs", ("*a", "*b", "*#a *#b"), [(2, 3), (4,), (3, 1)], [(2, 3), (4,), (2, 4)],
         "z axes *#a are (2,), which do not broadcast to *a = (2, 3)"),
    Case("either: a scalar", ("b d", sc.either("", "#d")), [(2, 3), ()], [(2, 3), (2,)],
         "y fits none of [] or [#d]; d = 3 (from x axis 1)"),
    Case("either: one rank", ("n", sc.either("n 3", "3 n")), [(2,), (3, 2)], [(2,), (3, 3)],
         "y fits none of [n 3] or [3 n]; n = 2"),
    Case("either binds", (sc.either("b d", "b t d"),), [(2, 5, 3), (2, 3)], [(2, 5, 3), (2, 5)],
         "return axis 1 is 5, but d = 3 (from x axis 2)", returns="b d"),
    Case("either stays open", (sc.either("a b", "b a"),), [(2, 3), (3,)], [(2, 3), (4,)],
         "return axis 0 is 4, but a = 2 (from x axis 0)", returns="a"),
    Case("two eithers", (sc.either("n", "n 1"),) * 2, [(2, 1), (2,)], [(2, 1), (3,)],
         "y fits none of [n] or [n 1]; n = 2 (from x axis 0)"),
]
# fmt: on


def as_decorator(case):
    specs = dict(zip("xyz", case.specs, strict=False))

    @sc.checked(**specs, returns=case.returns, where=case.where)
    def body(x, y=None, z=None):
        return [tensor for tensor in (x, y, z) if tensor is not None][-1] * 2

    return body


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, any_mode):
    if any_mode.xla and case.name == "larger than int32":
        pytest.skip("XLA's own sizes are int32")
    function = as_decorator(case)
    good = ones(*case.good)
    for _ in range(2):  # in eager any_mode, the second call takes the shortcut
        assert any_mode.run(function, *good).shape == case.good[-1]
        if any_mode.name != "eager":
            break
    with rejected(case.says, shows_sizes=True):
        any_mode.run(function, *ones(*case.bad))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("graph", [NONE_DIMS, UNKNOWN_RANK], ids=lambda mode: mode.name)
def test_the_native_engine_says_what_eager_mode_does(case, graph):
    messages = []
    for mode in (EAGER, on_native(graph)):
        with rejected(case.says) as caught:
            mode.run(as_decorator(case), *ones(*case.bad))
        text = native_message(caught.value).partition(", called from")[0]
        if graph is UNKNOWN_RANK:  # a trace then counts some axes from the right
            text = re.sub(r"axis -?\d", "axis", text)
        if case.name in (
            "two variadics",
            "axis between variadics",
            "two broadcast runs",
        ):  # no fixed place for a caret
            text = re.sub(r"\n[ ^]+\n", "\n", text)
        if case.name == "only broadcasts":  # a trace cannot know which of the two is not 1
            text = re.sub(r"x axis (0 )?and ", "", text)
        messages.append(text)
    if not isinstance(caught.value, sc.ShapeError):
        assert messages[1].endswith(messages[0]), "\n" + "\n".join(messages)


def test_open_tuples_and_alternative_nests(any_mode):
    @sc.checked(x="b d", returns=sc.either("b d", ("b d", ...)))
    def layer(x, y, count):
        return (y, None, x)[:count] if count else y

    def body(x, y):
        first, *_ = sc.check(layer(x, y, 3), ("_ 3", ...), name="outputs")
        return first + layer(x, x, 1)[0] + layer(x, x, 0)

    assert any_mode.run(body, *ones((2, 3), (2, 3))).shape == (2, 3)
    with rejected("return fits none of [b d] or ([b d], ...)"):
        any_mode.run(body, *ones((2, 3), (1, 3)))
    with rejected("outputs[0] axis 1 is 4, but must be 3"):
        any_mode.run(body, *ones((2, 4), (2, 4)))


def test_inherited(any_mode):
    class Kernel:
        @sc.checked(x="n d", y="d", returns="n")
        def apply(self, x, y): ...

    class Linear(Kernel):
        @sc.inherited
        def apply(self, x, y):
            return tf.reduce_sum(x * y, axis=1)

    assert any_mode.run(Linear().apply, *ones((2, 3), (3,))).shape == (2,)
    with rejected("Linear.apply: y axis 0 is 1, but d = 3"):
        any_mode.run(Linear().apply, *ones((2, 3), (1,)))


def test_size_from_a_shape(any_mode):
    def body(x, y):
        return sc.check(y, "n+1 _", n=tf.shape(x)[0], name="y")

    any_mode.run(body, *ones((2,), (3, 1)))
    with rejected("y axis 0 is 4, but n+1 = 3"):
        any_mode.run(body, *ones((2,), (4, 1)))


def test_sizes_from_a_shape(any_mode):
    def body(x, y):
        return sc.check(y, "*{lead} d", lead=tf.shape(x), name="y")

    any_mode.run(body, *ones((2, 3), (2, 3, 4)))
    with rejected("are (2, 5), but *{lead} = (2, 3)"):
        any_mode.run(body, *ones((2, 3), (2, 5, 4)))


def test_our_error_comes_before_the_slice(any_mode):
    def third(x):
        return sc.check(x, "n>=3 ...", name="x")[2]

    assert any_mode.run(third, tf.constant([1.0, 2.0, 3.0])) == 3
    short = tf.ones([2])
    prepared = any_mode.prepare(third, [short])
    for _ in range(3 if any_mode.xla else 30):  # an untied assert would lose some of these races
        with rejected("x axis 0 is 2, but n>=3 does not hold"):
            prepared(short)


def test_scope(any_mode):
    def body(ids, logits):
        scope = sc.Scope(v=4)
        scope.check(ids, "b t", name="ids")
        logits = scope.check(logits, "b t v", name="logits")
        return tf.reshape(logits, [scope["b"] * scope["t"], scope["v"]])

    assert any_mode.run(body, *ones((2, 3), (2, 3, 4))).shape == (6, 4)
    with rejected("logits axis 1 is 6, but t = 3 (from ids axis 1)"):
        any_mode.run(body, *ones((2, 3), (2, 6, 4)))


@pytest.mark.parametrize(("spec", "good", "bad"), [("b t", 5, 1), ("b 5", 5, 1), ("b 0", 0, 4)])
def test_xla_shows_both_sizes(spec, good, bad):
    function = as_decorator(Case("", ("b t", spec), [], [], ""))
    XLA.run(function, *ones((2, 5), (2, good)))
    with rejected("y axis 1") as caught:
        XLA.run(function, *ones((2, 5), (2, bad)))
    shown = "in [0, 1], but got 5" if good else "size[1] == 0 (got 4)"
    assert shown in str(caught.value)


def masked(x):
    return tf.boolean_mask(x, x > 0)


def looped(x):
    grow = lambda i, y: (i + 1, y * 2)  # noqa: E731
    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(lambda i, y: i < 2, grow, (0, masked(x)), shape_invariants=shapes)[1]


def filtered(x):
    return tf.gather(x, tf.where(x > 0)[:, 0])


@pytest.mark.parametrize("source", [masked, looped, filtered, lambda x: tf.unique(x[:4])[0]])
@pytest.mark.parametrize(
    ("other", "spec", "where"),
    [
        (lambda y: y + 1, "n", None),
        (lambda y: tf.ones([4]), "n", None),
        (lambda y: y[:1], "#n", None),
        (lambda y: y + 1, "#n", None),
        (lambda y: tf.ones([2]), "n//2", None),
        (lambda y: tf.concat([y, y], 0), "2*n", None),
        (lambda y: y + 1, "*any", "n % 2 == 0"),
    ],
)
@pytest.mark.parametrize("xla", [XLA, on_native(XLA)], ids=lambda mode: mode.engine)
def test_xla_accepts_sizes_that_depend_on_data(source, other, spec, where, xla):
    def body(x, wrong=False):
        y = source(x)
        specs = ("n", spec, "3" if wrong else "_")
        return tf.reduce_sum(sc.check((y, other(y), x), specs, where=where)[0])

    x = tf.constant([1.0, 2.0, 3.0, 4.0, -1.0, -1.0, -1.0])
    assert xla.run(body, x) == tf.reduce_sum(source(x))
    with rejected("value 2 axis 0 is 7, but must be 3"):  # the static sizes are still checked
        xla.run(functools.partial(body, wrong=True), x)


@pytest.mark.parametrize("spec", ["*b", "*#b"])
@pytest.mark.parametrize("bad", [(3, 5), (3, 4, 4, 4)], ids=["size", "rank"])
@pytest.mark.parametrize("engine", ["stock", "native"])
def test_xla_checks_the_rest_of_a_run_that_holds_a_size_from_data(spec, bad, engine):
    def body(x, y, keep):
        x, y = (tf.gather(one, tf.where(keep)[:, 0]) for one in (x, y))
        return tf.reduce_sum(sc.check((x, y), ("*b d", spec))[0])

    specs = [tf.TensorSpec(None), tf.TensorSpec(None), tf.TensorSpec([None], tf.bool)]
    function, keep = traced(body, specs, jit_compile=True), tf.constant([True, False, True])
    with sc.config_context(engine=engine):
        assert function(*ones((3, 4, 2), (3, 4)), keep) == 16
        with rejected("value[1] axes"):
            function(*ones((3, 4, 2), bad), keep)


def test_a_size_from_values_is_checked_in_a_graph_and_never_makes_xla_recompile():
    def body(x, lengths):
        return sc.check(x, "b t", t=tf.reduce_max(lengths), name="x")

    specs = [tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)]
    function = tf.function(body, input_signature=specs)
    function(tf.ones((2, 3)), [1, 3])
    with rejected("x axis 1 is 3, but t = 2"):
        function(tf.ones((2, 3)), [1, 2])
    compiled = tf.function(body, input_signature=specs, jit_compile=True)
    program = compiled.experimental_get_compiler_ir(tf.ones((2, 3)), tf.constant([1, 3]))("hlo")
    assert "s32[2]{0} parameter(1)" in program
