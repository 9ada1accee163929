"""The attention contract, `q: b t d, k: b s d, v: b s e`, in eager mode and in a graph."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from beartype import beartype
from check_shapes import check_shapes
from jaxtyping import Float, jaxtyped

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, added, beside_best, best_seconds, repeated

CALLS = 500  # few enough for the tensors to stay in the CPU's cache, as results just made do
USES = 30
UNKNOWN = [tf.TensorSpec([None] * 3)] * 3
Function = Callable[..., Any]
_serial = itertools.count()


def bare(q: Any, k: Any, v: Any, result: Any) -> Any:
    return result


def with_bare_reads(q: Any, k: Any, v: Any, result: Any) -> Any:
    """The floor: what TensorFlow takes to tell the four shapes, with nothing compared."""
    q._shape_tuple()
    k._shape_tuple()
    v._shape_tuple()
    result = bare(q, k, v, result)
    result._shape_tuple()
    return result


@jaxtyped(typechecker=beartype)
def with_jaxtyping(
    q: Float[tf.Tensor, "b t d"],  # noqa: F722
    k: Float[tf.Tensor, "b s d"],  # noqa: F722
    v: Float[tf.Tensor, "b s e"],  # noqa: F722
    result: Any,
) -> Float[tf.Tensor, "b t e"]:  # noqa: F722
    return result


EAGER = {
    "unchecked": bare,
    "ours": sc.checked(q="b t d", k="b s d", v="b s e", returns="b t e")(bare),
    "jaxtyping": with_jaxtyping,
    "check_shapes": check_shapes("q: [b,t,d]", "k: [b,s,d]", "v: [b,s,e]", "return: [b,t,e]")(bare),
}


def tensors(t: int, b: int = 2) -> list[Any]:
    return [tf.zeros(shape) for shape in [(b, t, 4), (b, 5, 4), (b, 5, 6), (b, t, 6)]]


def eager_trial(function: Function, make_calls: Callable[[], list[list[Any]]]) -> Trial:
    def prepare() -> Callable[[], None]:
        calls = make_calls()

        def run() -> None:
            for q, k, v, result in calls:
                function(q, k, v, result)

        return run

    return prepare


def eager() -> Iterator[Result]:
    # TensorFlow keeps a tensor's shape once it has been read, so new tensors cost everyone more.
    same = tensors(3)
    inputs: dict[str, Callable[[], list[list[Any]]]] = {
        "the same tensors": lambda: [same] * CALLS,
        "new tensors, repeated shapes": lambda: [tensors(3) for _ in range(CALLS)],
        "new tensors, ever-new shapes": lambda: [tensors(next(_serial), 0) for _ in range(CALLS)],
    }
    for name, make_calls in inputs.items():
        trials = {who: eager_trial(function, make_calls) for who, function in EAGER.items()}
        costs = added(best_seconds(trials, rounds=60), CALLS * 1e-6)
        yield beside_best(f"eager call, {name}", "µs", costs, 1 / 20)
    whole = {"ours": EAGER["ours"], "floor": with_bare_reads}
    make_calls = inputs["new tensors, repeated shapes"]
    seconds = best_seconds({who: eager_trial(f, make_calls) for who, f in whole.items()}, 100)
    ours, floor = (seconds[who] / CALLS * 1e6 for who in whole)
    yield Result("eager call, new tensors, whole", "µs", ours, "four bare reads", floor, 1.15)


def body(q: Any, k: Any, v: Any) -> Any:
    return tf.sin(q), tf.sin(k), tf.sin(v)


def with_assert_shapes(q: Any, k: Any, v: Any) -> Any:
    # The v1 name is the same function, but returns the op to depend on.
    check = tf.compat.v1.debugging.assert_shapes([(q, "btd"), (k, "bsd"), (v, "bse")])
    with tf.control_dependencies([check]):
        return body(q, k, v)


def with_ours(name: str = "b") -> Function:
    return sc.checked(q=f"{name} t d", k=f"{name} s d", v=f"{name} s e")(body)


def separate_uses(step: Function, uses: int, specs: Any = UNKNOWN) -> Any:
    """Each use has inputs of its own, or the first check would prove the others."""

    def run(*inputs: Any) -> Any:
        return [step(*inputs[start : start + 3]) for start in range(0, len(inputs), 3)]

    return tf.function(run, autograph=False).get_concrete_function(*specs * uses)


def nodes(function: Any) -> int:
    graph = function.graph.as_graph_def()
    return len(graph.node) + sum(len(inner.node_def) for inner in graph.library.function)


def graph() -> Iterator[Result]:
    # Ours is a contract never seen before, every time: parsing and building it are on the clock.
    steps: dict[str, Callable[[], Function]] = {
        "unchecked": lambda: body,
        "ours": lambda: with_ours(f"b{next(_serial)}"),
        "assert_shapes": lambda: with_assert_shapes,
    }
    for label, uses, allowed in [("first use", 1, 1 / 2), (f"per use over {USES}", USES, 1 / 20)]:
        trials = {
            w: repeated(lambda s=s, n=uses: separate_uses(s(), n), 1) for w, s in steps.items()
        }
        costs = added(best_seconds(trials, rounds=9), uses * 1e-3)
        yield beside_best(f"trace time, {label}", "ms", costs, allowed)
    graphs = {who: separate_uses(step(), USES) for who, step in steps.items()}
    counts = added({who: nodes(function) for who, function in graphs.items()}, USES)
    yield beside_best(f"nodes, per use over {USES}", "nodes", counts, 1 / 20)
    x = tf.ones((2, 3, 4))
    runs = {who: repeated(lambda f=f: f(*[x] * (3 * USES)), 50) for who, f in graphs.items()}
    yield beside_best("run time", "µs", added(best_seconds(runs, 60), 50 * USES * 1e-6), 1 / 2)
    static = {
        who: nodes(separate_uses(step(), 1, [tf.TensorSpec(x.shape)] * 3))
        for who, step in steps.items()
    }
    yield beside_best("nodes, proved statically", "nodes", added(static, 1), 0)


def measure() -> Iterator[Result]:
    yield from eager()
    yield from graph()
