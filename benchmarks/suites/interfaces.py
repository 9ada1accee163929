"""Each way to write a check, on contracts other than the plain one, beside the peers."""

import compileall
import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import keras
import numpy as np
import tensorflow as tf
from beartype import beartype
from check_shapes import ShapeChecker, check_shapes, inherit_check_shapes
from jaxtyping import Float, Shaped, jaxtyped

import tfshapecheck as sc
from benchmarks.measuring import Result, added, beside_best, best_seconds, repeated

CALLS = 200
T = tf.Tensor
Function = Callable[..., Any]


def bare(x: Any, y: Any) -> Any:
    return x


def annotated(decorator: Function, hints: dict[str, Any]) -> Function:
    def function(x, y):
        return x

    function.__annotations__ = hints
    return decorator(function)


def jax(x: Any, y: Any, result: Any, array: Any = T) -> Function:
    hints = {"x": x, "y": y, "return": result}
    hints = {k: Shaped[array, v] if isinstance(v, str) else v for k, v in hints.items() if v}
    return annotated(jaxtyped(typechecker=beartype), hints)


def cs(*specs: str) -> Function:
    return check_shapes(*specs)(annotated(lambda function: function, {}))


def eager(
    functions: dict[str, Function], make: Callable[[], Any], calls: int = CALLS
) -> dict[str, float]:
    """Microseconds added to a call. Each gets new tensors, as in a real program."""

    def trial(function: Function) -> Callable[[], None]:
        arguments = [make() for _ in range(calls)]
        return lambda: [function(*pair) for pair in arguments]

    trials = {who: lambda f=f: trial(f) for who, f in {"unchecked": bare, **functions}.items()}
    return added(best_seconds(trials), calls * 1e-6)


def new(*shapes: Any) -> Callable[[], list[Any]]:
    return lambda: [tf.raw_ops.Fill(dims=shape, value=0.0) for shape in shapes]


class Settings:
    width = 4


def decorators() -> Iterator[Result]:
    def ours(x: Any, y: Any, result: Any, **more: Any) -> Function:
        return sc.checked(x=x, y=y, returns=result, **more)(bare)

    variables = [tf.Variable(tf.ones(shape)) for shape in [(2, 3), (3,)]]
    keras_variable, ranks = keras.Variable(tf.ones([2, 3])), itertools.cycle(range(1, 7))
    nest = new((2, 3), (2, 3), (2,))
    forms = {
        "variadics": (
            new((2, 3, 4), (2, 3)),
            ("*b d", "*b", "*b d"),
            {"check_shapes": cs("x: [b..., d]", "y: [b...]", "return: [b..., d]")},
        ),
        "broadcasts": (
            new((2, 3, 4), (3, 1)),
            ("*b d", "*#b #d", "*b d"),
            {
                "check_shapes": cs(
                    "x: [b..., d]", "y: [broadcast b..., broadcast d]", "return: [b..., d]"
                )
            },
        ),
        "arithmetic": (new((2, 3), (6, 4)), ("h d", "h*d d+1", "h d"), {}),
        "{y.width}": (lambda: [*new((2, 4))(), Settings], ("b {y.width}", None, "b _"), {}),
    }
    for name, (make, specs, peers) in forms.items():
        costs = eager({"ours": ours(*specs), "jaxtyping": jax(*specs), **peers}, make)
        yield beside_best(f"checked, {name}", "µs", costs, 1 / 10)
    plain = ("x: [b, d]", "y: [d]", "return: [b, d]")
    others = {
        "a callable spec": (
            lambda: [*new((2, 3))(), True],
            {"ours": ours(lambda y: "b d" if y else "b", None, "b _"),
             "check_shapes": cs("x: [b, d] if y", "x: [b] if not y", "return: [b, .]")},
        ),
        "a dict and a tuple": (
            lambda: [dict(zip("ab", (parts := nest())[:2], strict=True)), (parts[2], parts[2])],
            {"ours": ours({"a": "b t", "b": "b t"}, ("b", "b"), None),
             "check_shapes": cs("x.values(): [b, t]", "y[0]: [b]", "y[1]: [b]")},
        ),
        "either": (
            lambda: new((2, 3), (3,)[: next(ranks) % 2])(),
            {"ours": ours("b d", sc.either("", "#d"), "b d"),
             "check_shapes": cs("x: [b, d]", "y: [broadcast d]", "return: [b, d]"),
             "jaxtyping": jax("b d", Shaped[T, ""] | Shaped[T, "#d"], "b d")},
        ),
        "an open tuple": (
            lambda: [*new((2, 3))(), tuple(new(*[(3,)] * next(ranks))())],
            {"ours": ours("b d", ("d", ...), "b d"),
             "check_shapes": cs("x: [b, d]", "y[0]: [d]", "return: [b, d]")},
        ),
        "numpy arrays": (
            lambda: [np.ones((2, 3)), np.ones(3)],
            {"ours": ours("b d", "d", "b d"), "check_shapes": cs(*plain),
             "jaxtyping": jax("b d", "d", "b d", np.ndarray)},
        ),
        "Variables": (
            lambda: variables,
            {"ours": ours("b d", "d", "b d"), "check_shapes": cs(*plain),
             "jaxtyping": jax("b d", "d", "b d", tf.Variable)},
        ),
        "a Keras variable": (
            lambda: [keras_variable, *new((3,))()],
            {"ours": ours("b d", "d", "b d"), "jaxtyping": jax("b d", "d", "b d", Any)},
        ),
        "ranks that vary": (
            lambda: new(*[(2,) * next(ranks)] * 2)(),
            {"ours": ours("*b d", "*b d", "*b d"), "jaxtyping": jax("*b d", "*b d", "*b d")},
        ),
        "Python lists": (
            lambda: [[[1, 2, 3], [4, 5, 6]], [1, 2, 3]],
            {"ours": ours("b d", "d", "b d"), "check_shapes": cs(*plain)},
        ),
        "large tensors": (
            new((500, 500), (500,)),
            {"ours": ours("b d", "d", "b d"), "check_shapes": cs(*plain),
             "jaxtyping": jax("b d", "d", "b d")},
        ),
    }  # fmt: skip
    for name, (make, functions) in others.items():
        yield beside_best(f"checked, {name}", "µs", eager(functions, make), 1 / 10)


def overrides() -> Iterator[Result]:
    def method(checked: Function, inherited: Function) -> Function:
        class Base:
            @checked
            def apply(self, x, y): ...

        class Child(Base):
            @inherited
            def apply(self, x, y):
                return x

        return Child().apply

    theirs = check_shapes("x: [b, d]", "y: [d]", "return: [b, d]")
    functions = {
        "ours": method(sc.checked(x="b d", y="d", returns="b d"), sc.inherited),
        "check_shapes": method(theirs, inherit_check_shapes),
    }
    yield beside_best("inherited", "µs", eager(functions, new((2, 3), (3,))), 1 / 10)


def annotations() -> Iterator[Result]:
    texts = {"x": "b d", "y": "d", "return": "b d"}
    floats = {name: Float[T, text] for name, text in texts.items()}
    functions = {
        "keywords": sc.checked(x="b d", y="d", returns="b d")(bare),
        "Annotated": annotated(sc.checked, {n: Annotated[T, sc.Spec(t)] for n, t in texts.items()}),
        "Float": annotated(sc.checked, floats),
        "jaxtyping": jax(*floats.values()),
    }
    costs = eager(functions, new((2, 3), (3,)))
    yield Result(
        "checked, Annotated", "µs", costs["Annotated"], "keyword specs", costs["keywords"], 1.05
    )
    yield Result(
        "checked, jaxtyping's Float", "µs", costs["Float"], "jaxtyping", costs["jaxtyping"], 1 / 10
    )
    with sc.config_context(level="off"):
        off = eager({"ours": functions["keywords"]}, new((2, 3), (3,)))["ours"]
    yield Result('checked, level "off"', "µs", off, 'level "all"', costs["keywords"], 1 / 4)


def inline() -> Iterator[Result]:
    def in_scope(x: Any, y: Any) -> None:
        scope = sc.Scope()
        scope.check(x, "b d")
        scope.check(y, "d")

    def in_checker(x: Any, y: Any) -> None:
        checker = ShapeChecker()
        checker.check_shape(x, "[b, d]")
        checker.check_shape(y, "[d]")

    def in_context(x: Any, y: Any, hints: Any = (Shaped[T, "b d"], Shaped[T, "d"])) -> None:
        with jaxtyped("context"):
            assert isinstance(x, hints[0])
            assert isinstance(y, hints[1])

    functions = {
        "check": lambda x, y: sc.check((x, y), ("b d", "d")),
        "check, on a dict": lambda x, y: sc.check({"x": x, "y": y}, {"x": "b d", "y": "d"}),
        "Scope": in_scope,
        "ours": lambda x, y: sc.assert_shapes([(x, ("b", "d")), (y, ("d",))]),
        "TensorFlow's": lambda x, y: tf.debugging.assert_shapes([(x, ("b", "d")), (y, ("d",))]),
        "check_shapes": in_checker,
        "jaxtyping": in_context,
    }
    costs = eager(functions, new((2, 3), (3,)))
    peers = {name: costs[name] for name in ("check_shapes", "jaxtyping")}
    for name in list(functions)[:3]:
        yield beside_best(name, "µs", {"ours": costs[name], **peers}, 1 / 10)
    yield beside_best(
        "assert_shapes", "µs", {n: costs[n] for n in ("ours", "TensorFlow's")}, 1 / 50
    )


def nests() -> Iterator[Result]:
    functions = {"ours": sc.checked(x=sc.each("b _"))(bare), "check_shapes": cs("x[all]: [b, .]")}
    small, large = (
        eager(functions, lambda n=n: [new(*[(2, 3)] * n)(), 0], 10_000 // n) for n in (100, 1000)
    )
    yield beside_best("a nest of 1,000", "µs", large, 1 / 10)
    yield Result("a nest of 1,000", "µs", large["ours"], "one of 100", small["ours"], 12)
    lengths = itertools.cycle(range(1, 41))
    costs = eager(functions, lambda: [new(*[(2, 3)] * next(lengths))(), 0], 40)
    yield beside_best("nests of 1 to 40", "µs", costs, 1 / 10)


def values() -> Iterator[Result]:
    def with_asserts(x: Any, y: Any) -> None:
        tf.debugging.assert_non_negative(x)
        tf.debugging.assert_less(x, 5.0)

    ours = sc.checked(x=sc.Spec("b t", values=sc.within(0, 5)))(bare)
    for name, shape, calls in [("6", (2, 3), 50), ("a million", (1000, 1000), 3)]:
        costs = eager({"ours": ours, "tf.debugging": with_asserts}, new(shape, ()), calls)
        yield beside_best(f"checked, the range of {name} numbers", "µs", costs, 1 / 2)


def graphs() -> Iterator[Result]:
    """Contracts that assert_shapes can also state, where the graph knows less."""
    uses, (x, y) = 20, new((2, 3, 4), (3, 4))()
    for name, spec, theirs, shapes in [
        ("outer axes", ("... t d", "t d"), [(..., "t", "d"), ("t", "d")], ([None] * 3, [None] * 2)),
        ("unknown rank", ("b t d", "t d"), [("b", "t", "d"), ("t", "d")], (None, None)),
    ]:

        def with_theirs(pair: Any, theirs: Any = theirs) -> Any:
            check = tf.compat.v1.debugging.assert_shapes(list(zip(pair, theirs, strict=True)))
            with tf.control_dependencies([check]):
                return tuple(map(tf.identity, pair))

        def trace(step: Function, shapes: Any = shapes) -> Any:
            def run(*inputs: Any) -> Any:  # with its own inputs, no use proves another
                pairs = zip(inputs[::2], inputs[1::2], strict=True)
                return [tuple(map(tf.sin, step(pair))) for pair in pairs]

            function = tf.function(run, autograph=False)
            return function.get_concrete_function(*map(tf.TensorSpec, shapes * uses))

        steps = {
            "unchecked": tuple,
            "ours": lambda p, s=spec: sc.check(p, s),
            "assert_shapes": with_theirs,
        }
        traces = {who: repeated(lambda s=step: trace(s), 1) for who, step in steps.items()}
        yield beside_best(
            f"check, {name}: trace", "ms", added(best_seconds(traces, 3), uses * 1e-3), 1 / 2
        )
        runs = {
            who: repeated(partial(trace(step), *[x, y] * uses), 50) for who, step in steps.items()
        }
        yield beside_best(
            f"check, {name}: run", "µs", added(best_seconds(runs, 40), 50 * uses * 1e-6), 1 / 2
        )


def dataset() -> Iterator[Result]:
    rows = tf.data.Dataset.from_tensor_slices((tf.ones([8000, 128]), tf.ones([8000])))
    batches = rows.repeat(16).batch(256)
    pipelines = {"unchecked": batches, "ours": sc.check_dataset(batches, ("b 128", "b"))}

    def started(data: Any) -> Callable[[], Any]:
        iterator = iter(data)
        next(iterator)
        return lambda: sum(1 for _ in iterator)

    prefetched = {who: data.prefetch(1) for who, data in pipelines.items()}
    for name, trial, datasets, allowed in [
        ("500 batches of 256", started, pipelines, 1 / 0.95),
        ("the same, prefetched", started, prefetched, 1 / 0.95),
        ("the first batch", lambda data: partial(started, data), pipelines, None),
    ]:
        seconds = best_seconds({who: partial(trial, data) for who, data in datasets.items()})
        ours, theirs = seconds["ours"] * 1e3, seconds["unchecked"] * 1e3
        yield Result(f"check_dataset, {name}", "ms", ours, "unchecked", theirs, allowed)


def importing() -> Iterator[Result]:
    script = (
        "import time; a = time.perf_counter(); import tensorflow; b = time.perf_counter(); "
        "from tfshapecheck import checked; print(b - a, time.perf_counter() - b)"
    )
    # With compiled bytecode, as after an install.
    compileall.compile_dir(sc.__path__[0], quiet=1)
    runs = [
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        for _ in range(3)
    ]
    theirs, ours = (
        min(map(float, column)) * 1e3
        for column in zip(*(r.stdout.split() for r in runs), strict=True)
    )
    yield Result("importing `checked`", "ms", ours, "TensorFlow's", theirs, 0.02)


def measure() -> Iterator[Result]:
    parts = decorators, overrides, annotations, inline, nests, values, graphs, dataset, importing
    for part in parts:
        yield from part()
