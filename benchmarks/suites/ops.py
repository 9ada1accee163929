"""What the preconditions add to every op of `sc.ops`.

An op takes far longer than its check, so the difference of two timings would be mostly noise. Each
check is therefore timed around a function that does nothing, and shown beside the bare op.
"""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, added, best_seconds, repeated
from tests.ops.samples import CHECKED, T, made, pairs, spread
from tfshapecheck.ops._checked import make
from tfshapecheck.ops._table import OPS

GOAL = 3.0  # µs
CALLS = 200
Call = dict[str, Any]


def typical_call(name: str) -> Call:
    """Of the first random calls with no empty tensor, the one whose ranks add up to the most."""

    def shapes(call: Call) -> list[tuple[int, ...]]:
        return [one.shape for one in tf.nest.flatten(call) if isinstance(one, T)]

    full = (call for call, _ in pairs(name, 40) if all(map(all, shapes(call))))
    return made(max(itertools.islice(full, 3), key=lambda call: sum(map(len, shapes(call)))))


def idle_pair(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A function with the op's signature that does nothing, without and with the op's check."""

    def idle(*args: Any, **kwargs: Any) -> None:
        pass

    idle.__signature__ = inspect.signature(OPS[name].function)
    return idle, make(name, OPS[name]._replace(function=idle))


def calling(function: Callable[..., Any], calls: Callable[[], list[Call]]) -> Trial:
    def prepare() -> Callable[[], None]:
        arguments = [spread(call) for call in calls()]

        def run() -> None:
            for args, kwargs in arguments:
                function(*args, **kwargs)

        return run

    return prepare


def shape_check(measure: str, name: str, calls: Callable[[], list[Call]]) -> Result:
    idle, checked = idle_pair(name)
    trials = {"unchecked": calling(idle, calls), "ours": calling(checked, calls)}
    few = CALLS // 10
    with sc.config_context(level="shapes"):
        ours = added(best_seconds(trials, 10), CALLS / 1e6)["ours"]
    bare = best_seconds({"bare": calling(OPS[name].function, lambda: calls()[:few])}, 5)["bare"]
    bare /= few / 1e6
    return Result(measure, "µs", ours, "bare op", bare, GOAL / bare)


def ever_new(name: str, call: Callable[[int], Call]) -> Result:
    sizes = itertools.count(3)
    return shape_check(
        f"`{name}`, eager, new sizes at each call",
        name,
        lambda: [call(next(sizes)) for _ in range(CALLS)],
    )


def value_check(name: str, call: Call, argument: str, high: Any) -> Result:
    _, checked = idle_pair(name)
    value = call[argument]

    def with_tensorflow() -> None:
        tf.debugging.assert_non_negative(value)
        tf.debugging.assert_less(value, high)

    trials = {"ours": repeated(lambda: checked(**call), 50), "tf": repeated(with_tensorflow, 50)}
    costs = {key: seconds / 50 * 1e6 for key, seconds in best_seconds(trials).items()}
    return Result(
        f"`{name}`, eager, shapes and values",
        "µs",
        costs["ours"],
        "tf.debugging, values alone",
        costs["tf"],
        0.5,
    )


def static_nodes(function: Callable[..., Any], call: Call) -> int:
    def body(tensors: Call) -> Any:
        args, kwargs = spread(tensors)
        return function(*args, **kwargs)

    with sc.config_context(level="shapes"):
        return len(
            tf.function(body, autograph=False).get_concrete_function(call).graph.get_operations()
        )


def measure() -> Iterator[Result]:
    calls = {name: typical_call(name) for name in CHECKED}
    for name, call in calls.items():
        yield shape_check(f"`{name}`, eager", name, lambda call=call: [call] * CALLS)
    weights, filters = tf.ones([2, 2]), tf.ones([1, 3, 1, 1])
    yield ever_new("matmul", lambda n: {"a": tf.ones([n, 2]), "b": weights})
    yield ever_new("reshape", lambda n: {"tensor": tf.ones([n, 2]), "shape": [-1, n]})
    yield ever_new(
        "conv2d",
        lambda n: {
            "input": tf.ones([1, 1, n, 1]),
            "filters": filters,
            "strides": 1,
            "padding": "VALID",
        },
    )

    table, ids, rows = tf.ones([8, 2]), tf.constant([3, 1, 0, 2]), tf.constant([[7, 1], [0, 0]])
    yield value_check("gather", {"params": table, "indices": ids}, "indices", 8)
    yield value_check("gather_nd", {"params": table, "indices": rows}, "indices", [8, 2])
    yield value_check("invert_permutation", {"x": ids}, "x", 4)
    yield value_check("dropout", {"x": table, "rate": tf.constant(0.1)}, "rate", 1.0)

    ours = sum(static_nodes(getattr(sc.ops, name), call) for name, call in calls.items())
    bare = sum(static_nodes(OPS[name].function, call) for name, call in calls.items())
    yield Result("all ops, static shapes", "nodes", ours, "bare ops", bare, 1)
