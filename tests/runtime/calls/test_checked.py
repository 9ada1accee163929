"""The decorator, on every kind of function and argument."""

import asyncio
import collections
import dataclasses
import functools
import inspect

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, XLA, ones, rejected

VECTOR = tf.TensorSpec([None])
SAME = {"x": "n", "y": "n"}
GOOD, BAD = ones([2], [2]), ones([2], [1])
SAYS = "y axis 0 is 1, but n = 2"


def holds_and_fails(function, good=GOOD, bad=BAD, says=SAYS):
    for _ in range(2):  # the second round meets the shortcut, and whatever a failure left behind
        function(*good)
        with rejected(says):
            function(*bad)


class Methods(tf.Module):
    width = 2

    @sc.checked(**SAME)
    def plain(self, x, y):
        return x + y

    @sc.checked(x="{cls.width}", y="{cls.width}")
    @classmethod
    def above_class(cls, x, y):
        return x + y

    @classmethod
    @sc.checked(**SAME)
    def below_class(cls, x, y):
        return x + y

    @sc.checked(**SAME)
    @staticmethod
    def above_static(x, y):
        return x + y

    @staticmethod
    @sc.checked(**SAME)
    def below_static(x, y):
        return x + y

    @sc.checked(**SAME)
    @tf.function(input_signature=[VECTOR, VECTOR])
    def above_function(self, x, y):
        if tf.reduce_sum(x) > 0:
            x = x * self.width
        return x + y

    @tf.function(input_signature=[VECTOR, VECTOR])
    @sc.checked(**SAME)
    def below_function(self, x, y):
        if tf.reduce_sum(x) > 0:
            x = x * self.width
        return x + y


@pytest.mark.parametrize(
    "name", [name for name in vars(Methods) if name.startswith(("pl", "ab", "be"))]
)
def test_methods(name):
    instance = Methods()
    holds_and_fails(getattr(instance, name), says="y axis 0 is 1")


@pytest.mark.parametrize("name", ["above_function", "below_function"])
def test_a_tf_function_still_exports(name, tmp_path):
    tf.saved_model.save(Methods(), tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert getattr(loaded, name)(*GOOD).numpy().tolist() == [3, 3]
    holds_and_fails(getattr(loaded, name))


def test_a_tf_function_keeps_its_options():
    original = tf.function(lambda x, y: x + y, input_signature=[VECTOR, VECTOR], jit_compile=True)
    function = sc.checked(**SAME)(original)
    assert type(function) is type(original)
    assert function.input_signature == original.input_signature
    assert function.get_concrete_function().function_def.attr["_XlaMustCompile"].b
    holds_and_fails(function)
    original(*BAD)


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def branching(x, y):
    if tf.reduce_sum(x) > 0:
        return x + y
    return x - y


@pytest.mark.parametrize(
    "decorate",
    [
        lambda f: sc.checked(**SAME)(f),
        lambda f: passing_through(sc.checked(**SAME)(f)),
        lambda f: sc.checked(**SAME)(passing_through(f)),
        lambda f: sc.checked(x="_")(sc.checked(**SAME)(f)),
        lambda f: sc.checked(**SAME)(functools.partial(f)),
    ],
)
@pytest.mark.parametrize("level", ["all", "off"])
def test_the_body_gets_autograph(decorate, level):
    function = decorate(branching)
    function(*GOOD)
    with sc.config_context(level=level):
        assert tf.function(function)(*GOOD)[0] == 2
        assert tf.function(lambda: function(*GOOD))()[0] == 2  # on eager tensors, while tracing


def test_the_body_gets_no_autograph_where_it_had_none():
    function = sc.checked(**SAME)(branching)
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(function, autograph=False)(*GOOD)


def test_the_function_looks_the_same():
    def original(x: tf.Tensor, /, y=1.0, *more, scale: float = 2, **rest) -> tf.Tensor:
        """Words."""
        return x, y, more, scale, rest

    function = sc.checked(x="n")(original)
    assert inspect.signature(function) == inspect.signature(original)
    assert function.__name__ == "original"
    assert function.__doc__.startswith("Words.\n\nShapes:")
    x = GOOD[0]
    for _ in range(2):
        assert function(x)[1:] == (1.0, (), 2, {})
        assert function(x, 3, 4, scale=5, x=6)[1:] == (3, (4,), 5, {"x": 6})
    with pytest.raises(TypeError, match=r"original\(\) missing 1 required"):
        function()


def test_another_decorator_sees_the_call_as_it_was_made():
    def original(x, y=None): ...

    @functools.wraps(original)
    def spy(*args, **kwargs):
        return len(args), list(kwargs)

    function = sc.checked(**SAME)(spy)
    assert [function(GOOD[0]), function(GOOD[0], y=GOOD[1])] == [(1, []), (1, ["y"])]


def test_keywords_and_defaults():
    @sc.checked({"returns": "n"}, x="n", y="n")
    def function(x, *, y=BAD[1], returns=None): ...

    holds_and_fails(lambda x, y: function(y=y, x=x))
    holds_and_fails(lambda x, y: function(x, y=x, returns=y), says="returns axis 0 is 1")
    with rejected(SAYS):
        function(GOOD[0])


def test_recursion_binds_names_afresh():
    @sc.checked(x="n", returns="n")
    def reverse(x):
        if sc.Scope.current()["n"] == 1:
            return x
        rest = reverse(x[1:])
        assert sc.Scope.current()["n"] == len(x)
        return tf.concat([rest, x[:1]], 0)

    assert reverse(tf.range(4)).numpy().tolist() == [3, 2, 1, 0]


Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass(frozen=True)
class Record:
    a: object
    b: object
    note: str = ""


@pytest.mark.parametrize(
    ("build", "spec", "name"),
    [
        (lambda a, b: {"a": a, "b": b, "more": 1}, {"a": "n", "b": "n"}, "v.b"),
        (lambda a, b: {"a": a, 7: [b]}, {"a": "n", 7: ["n"]}, "v[7][0]"),
        (lambda a, b: (a, b), ("n", "n"), "v[1]"),
        (lambda a, b: [a, "text", b], ("n", None, "n"), "v[2]"),
        (Pair, ("n", "n"), "v.b"),
        (Pair, {"a": "n", "b": "n"}, "v.b"),
        (Record, {"a": "n", "b": "n"}, "v.b"),
        (lambda a, b: {"p": [a], "q": Pair(a, b)}, sc.each("n"), "v.q.b"),
        (lambda a, b: [{"k": a}, {"k": b}], sc.each({"k": "n"}), "v[1].k"),
        (lambda a, b: [a, None, b], sc.each(sc.optional("n")), "v[2]"),
        (lambda a, b: {"a": a, "b": b}, {"a": "n", "b": "n", "c": sc.optional("n")}, "v.b"),
    ],
)
@pytest.mark.parametrize("mode", [EAGER, NONE_DIMS, XLA], ids=lambda mode: mode.name)
def test_nests(build, spec, name, mode):
    def body(x, y):
        value = build(x, y)
        result = sc.check(value, spec, name="v")
        assert type(result) is type(value)
        return x

    holds_and_fails(functools.partial(mode.run, body), says=f"{name} axis 0 is 1, but n = 2")


@pytest.mark.parametrize(
    ("spec", "good", "bad", "says"),
    [
        ({"ids": "n"}, {"ids": [1]}, {"idz": [1]}, "v has no key ids. Did you mean idz?"),
        ({"a": "n"}, Pair([1], 0), [[1]], "v has no field a"),
        (("n", "n"), ([1], [1]), ([1],), "v has 1 items, but its spec is a list of 2"),
        (("n", "n"), ([1], [1]), tf.ones([2, 2]), "v is a tensor, but its spec is a list of 2"),
        ("n", [1], None, "v is None; to allow that, use sc.optional"),
        (sc.optional({"a": "2"}), None, {"a": [1]}, "v.a axis 0 is 1"),
        ("n", [1], object(), "v is an object, which has no shape"),
        ("2 2", [[1, 2], [3, 4]], [[1, 2], [3]], "v is a list whose items differ in shape"),
        ("2 3", np.zeros((2, 3)), np.zeros((3, 2)), "v axis 0 is 3, but must be 2"),
        ("2 3", tf.Variable(tf.ones((2, 3))), tf.Variable(tf.ones((2, 4))), "v axis 1 is 4"),
        ("2", tf.Variable([1, 2], shape=[None]), tf.Variable([1], shape=[None]), "v axis 0 is 1"),
        ("", 1.5, [1.5], "v has rank 1, but must have rank 0"),
        (
            sc.Spec("n", dtype=tf.int32),
            tf.range(2),
            tf.ones(2),
            "v has dtype float32, but must have int32",
        ),
        (
            sc.Spec("n", dtype=[tf.int32, tf.int64]),
            np.arange(2),
            np.ones(2),
            "must have int32 or int64",
        ),
        (sc.Spec("n", dtype=tf.int32), [1, 2], [1, 2.5], "v has dtype Python float"),
    ],
)
def test_kinds_of_value(spec, good, bad, says):
    holds_and_fails(sc.checked(v=spec)(lambda v: v), [good], [bad], says)


def test_a_list_of_symbolic_tensors():
    function = NONE_DIMS.prepare(lambda x, y: sc.check([x, y], "2 2", name="v")[0], GOOD)
    holds_and_fails(function, says="v has items of shapes (2,) and (1,)")
    holds_and_fails(function, bad=ones([3], [3]), says="v axis 1 is 3, but must be 2")


def test_a_variable_of_unknown_shape_is_checked_at_run_time():
    variable = tf.Variable([1.0, 2.0], shape=[None])
    function = tf.function(lambda: sc.check(variable, "2", name="v") * 2)
    function()
    variable.assign([1.0])
    with rejected("v axis 0 is 1, but must be 2"):
        function()


def test_an_absent_value_binds_nothing():
    @sc.checked(x="t//2", mask="t", returns="{width}")
    def function(x, mask=None, width=None):
        return x

    holds_and_fails(function, [tf.ones(3)], ones([3], [4]), "x axis 0 is 3, but t//2 = 2")
    holds_and_fails(function, [tf.ones(3), None, 3], [tf.ones(3), None, 4], "return axis 0 is 3")


def test_references():
    @sc.checked(x='{options["sizes"][-1]} *{shape} {depth}+1')
    def function(x, options, shape, depth): ...

    x, options = tf.ones([2, 3, 4, 6]), {"sizes": [9, 2]}
    for shape in [(3, 4), tf.TensorShape([None, 4]), tf.constant([3, 4]), np.array([3, 4])]:
        for depth in [5, np.int32(5), tf.constant(5), tf.Variable(5)]:
            holds_and_fails(
                function, [x, options, shape, depth], [x, options, shape, 4], "axis 3 is 6"
            )
    good = [x, options, (3, 4), 5]
    holds_and_fails(function, good, [x, options, (3,), 5], "are (3, 4), but *{shape} = (3,)")
    holds_and_fails(
        function, good, [x, options, (3, 4), 5.0], "{depth} is a float, but must be an integer"
    )
    holds_and_fails(function, good, [x, options, (3, 4), None], "{depth} is None, not a size")
    with pytest.raises(sc.SpecError, match="cannot be read: 'sizes'"):
        function(x, {}, (3, 4), 5)


def test_callable_specs():
    @sc.checked(x="b", returns=lambda full: ("b", "b b" if full else "b"))
    def function(x, full, honest=True):
        return x, tf.linalg.diag(x) if full == honest else x

    x = tf.ones(2)
    holds_and_fails(function, [x, True], [x, True, False], "return[1] has rank 1")
    holds_and_fails(function, [x, False], [x, False, False], "return[1] has rank 2")
    with pytest.raises(sc.SpecError, match="nothing determines m"):
        sc.checked(x=lambda: "m//2")(lambda x: x)(x)


def test_a_coroutine_keeps_its_own_scope():
    @sc.checked(x="n", returns="n")
    async def function(x, extra=0):
        await asyncio.sleep(0)
        return tf.ones(sc.Scope.current()["n"] + extra)

    async def both():
        return await asyncio.gather(function(tf.ones(2)), function(tf.ones(3)))

    assert inspect.iscoroutinefunction(function)
    assert [len(result) for result in asyncio.run(both())] == [2, 3]
    with rejected("return axis 0 is 3, but n = 2"):
        asyncio.run(function(tf.ones(2), 1))


def test_a_generator_has_its_scope_only_while_it_runs():
    @sc.checked(**SAME)
    def sizes(x, y):
        yield sc.Scope.current()["n"]

    @sc.checked(**SAME)
    async def async_sizes(x, y):
        yield sc.Scope.current()["n"]

    async def collect(*args):
        return [size async for size in async_sizes(*args)]

    running = sizes(*GOOD)
    assert next(running) == 2
    with pytest.raises(sc.SpecError, match="only during a call"):
        sc.Scope.current()
    assert asyncio.run(collect(*GOOD)) == [2]
    holds_and_fails(lambda *args: list(sizes(*args)))
    holds_and_fails(lambda *args: asyncio.run(collect(*args)))


def test_many_layouts_outlast_the_shortcuts():
    function = sc.checked(parts=sc.each("n"))(lambda parts: None)
    for count in range(1, 20):
        holds_and_fails(function, [GOOD * count], [GOOD * count + BAD], "axis 0 is 1, but n = 2")
