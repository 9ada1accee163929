"""What the preconditions add to every op of `sc.ops`.

Every op is timed, and the terminal shows them all. The table has the median and the worst of each
measure. The checks of values are timed apart from those of shapes, except on large inputs.

An eager op takes far longer than its check, so the difference of two timings would be mostly noise.
An eager check is therefore timed around a function that does nothing.
"""

import collections
import functools
import gc
import inspect
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, added, best_seconds, repeated
from tests.modes import signature
from tests.ops import samples
from tests.ops.samples import CHECKED, T, made, spread, tensors_in, with_tensors
from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.ops._checked import CheckedOp, make
from tfshapecheck.ops._table import OPS
from tfshapecheck.runtime.engines.native import building
from tfshapecheck.runtime.reading.observe import Observer

GOAL = 3.0  # µs, for an eager check of shapes
CALLS = 50  # in one eager round
USES = 6  # of an op in one graph
LARGE = 200_000  # the most elements in a large input or result
ENGINES = ("stock", "native")
WITH_VALUES = (
    *("gather", "gather_nd", "scatter_nd", "embedding_lookup", "one_hot", "invert_permutation"),
    *("dropout", "sparse_softmax_cross_entropy_with_logits"),
)
NOT_IN_XLA = ("lu", "dilation2d", "erosion2d")
Call = dict[str, Any]


class Cost(NamedTuple):
    measure: str
    unit: str
    added: float
    bare: float
    goal: float | None = None


def shapes_in(call: Call) -> list[tuple[int, ...]]:
    return [one.shape for one in tf.nest.flatten(call) if isinstance(one, T)]


def typical_call(name: str) -> Call:
    """Of the first random calls with no empty tensor, the one whose ranks add up to the most."""
    full = (
        call
        for call, _ in samples.pairs(name, 40)
        if all(map(all, shapes_in(call))) and not isinstance(call.get("padding"), list)  # for XLA
    )
    return made(max(itertools.islice(full, 3), key=lambda call: sum(map(len, shapes_in(call)))))


class LargeDraw(samples.Draw):
    def size(self, least: int = 0) -> int:
        return self.choice([2, 4, 8, 16, 32, 64, 256, 4096])


def large_call(name: str) -> Call:
    op, draw = CheckedOp(name, OPS[name]), LargeDraw(name)

    def elements(call: Call) -> int:
        need = Constraints()
        results = op.rule(need, **op.read(op.bind(*spread(call)), Observer(need)))
        results = results if isinstance(results, list) else [results]
        most = max(map(math.prod, shapes_in(call) + results))
        return 0 if need.failed or most > LARGE else most

    possible = filter(elements, (samples.SAMPLERS[name](draw) for _ in itertools.count()))
    return made(max(itertools.islice(possible, 10), key=elements))


def invoke(function: Callable[..., Any], call: Call) -> Any:
    args, kwargs = spread(call)
    return function(*args, **kwargs)


@functools.cache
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


def eager_check(name: str, calls: Callable[[], list[Call]], rounds: int = 10) -> float:
    idle, checked = idle_pair(name)
    trials = {"unchecked": calling(idle, calls), "ours": calling(checked, calls)}
    return added(best_seconds(trials, rounds), CALLS / 1e6)["ours"]


def eager_op(name: str, call: Call, rounds: int) -> float:
    trial = calling(OPS[name].function, lambda: [call])
    return best_seconds({"bare": trial}, rounds)["bare"] * 1e6


def eager(name: str, call: Call) -> Iterator[Cost]:
    def renewed() -> list[Call]:
        tensors = tensors_in(call)
        return [with_tensors(call, map(tf.identity, tensors)) for _ in range(CALLS)]

    bare = eager_op(name, call, 30)
    yield Cost("eager", "µs", eager_check(name, lambda: [call] * CALLS), bare, GOAL)
    yield Cost("eager, new tensors", "µs", eager_check(name, renewed, 4), bare, GOAL)
    if samples.numeric_arguments(name):
        calls = [samples.with_numbers_as_tensors(name, call)] * CALLS
        yield Cost("eager, numbers as tensors", "µs", eager_check(name, lambda: calls), bare, GOAL)
    large = large_call(name)
    with sc.config_context(level="all"):
        check = eager_check(name, lambda: [large] * CALLS, 4)
    yield Cost("eager, large inputs", "µs", check, eager_op(name, large, 3))


def traced(
    function: Callable[..., Any], call: Call, uses: int, **options: Any
) -> tuple[Callable[[], Any], list[float]]:
    """A graph that uses the op on separate inputs of unknown sizes, and the time of each use."""
    tensors, seconds = tensors_in(call) * uses, []

    def body(*inputs: Any) -> list[Any]:
        remaining, results = iter(inputs), []
        for _ in range(uses):
            own = with_tensors(call, remaining)
            start = time.perf_counter()
            results.append(invoke(function, own))
            seconds.append(time.perf_counter() - start)
        return results

    graph = tf.function(body, signature(tensors), autograph=False, **options)
    gc.disable()
    concrete = graph.get_concrete_function()
    gc.enable()
    return functools.partial(concrete, *tensors), seconds


def in_graph(name: str, call: Call) -> Iterator[Cost]:
    runs, traces = {}, {}
    traced(OPS[name].function, call, 1)  # so that TensorFlow's own first use is off the clock
    runs["unchecked"], traces["unchecked"] = traced(OPS[name].function, call, USES)
    for engine in ENGINES:
        with sc.config_context(engine=engine):
            runs[engine], traces[engine] = traced(getattr(sc.ops, name), call, USES)
    first, later = ({who: pick(s) for who, s in traces.items()} for pick in (max, min))
    running = best_seconds({who: repeated(run, 1) for who, run in runs.items()}, 40)
    for measure, unit, seconds, per in [
        ("first trace", "ms", first, 1e-3),
        ("each later trace", "ms", later, 1e-3),
        ("graph run", "µs", running, USES * 1e-6),
    ]:
        for engine, cost in added(seconds, per).items():
            yield Cost(f"{measure}, {engine}", unit, cost, seconds["unchecked"] / per)


def under_xla(name: str, call: Call) -> Iterator[Cost]:
    if name in NOT_IN_XLA:
        return
    runs = {}

    def compiling(who: str, function: Callable[..., Any]) -> Callable[[], Any]:
        runs[who], _ = traced(function, call, 1, jit_compile=True)
        return runs[who]

    functions = {"unchecked": OPS[name].function, "ours": getattr(sc.ops, name)}
    compiled = best_seconds(
        {w: functools.partial(compiling, w, f) for w, f in functions.items()}, 2
    )
    running = best_seconds({who: repeated(run, 1) for who, run in runs.items()}, 40)
    for measure, unit, seconds, per in [
        ("XLA compilation", "ms", compiled, 1e-3),
        ("XLA run", "µs", running, 1e-6),
    ]:
        yield Cost(measure, unit, added(seconds, per)["ours"], seconds["unchecked"] / per)


def value_check(name: str, call: Call, argument: str, high: Any) -> Result:
    _, checked = idle_pair(name)
    value = call[argument]

    def with_tensorflow() -> None:
        tf.debugging.assert_non_negative(value)
        tf.debugging.assert_less(value, high)

    trials = {"ours": repeated(lambda: checked(**call), 10), "tf": repeated(with_tensorflow, 10)}
    ours, theirs = (seconds / 10 * 1e6 for seconds in best_seconds(trials).values())
    measure = f"eager, shapes and values: `{name}`, {int(tf.size(value)):,} checked"
    return Result(measure, "µs", ours, "tf.debugging, values alone", theirs, 0.5)


def value_checks() -> Iterator[Result]:
    table, ids, rows = tf.ones([8, 2]), tf.constant([3, 1, 0, 2]), tf.constant([[7, 1], [0, 0]])
    for indices in (ids, tf.tile(ids, [250_000])):
        yield value_check("gather", {"params": table, "indices": indices}, "indices", 8)
    yield value_check("gather_nd", {"params": table, "indices": rows}, "indices", [8, 2])
    yield value_check("invert_permutation", {"x": ids}, "x", 4)
    yield value_check("dropout", {"x": table, "rate": tf.constant(0.1)}, "rate", 1.0)


def static_nodes(function: Callable[..., Any], call: Call) -> int:
    body = tf.function(lambda tensors: invoke(function, tensors), autograph=False)
    return len(body.get_concrete_function(call).graph.get_operations())


def summary(costs: dict[str, Cost]) -> Iterator[Result]:
    """The op at the median, unless there are few, and the worst."""
    names = sorted(costs, key=lambda name: -costs[name].added)
    median, worst = names[len(names) // 2], names[0]
    rows = [(f"worst, `{worst}` (then `{names[1]}`, `{names[2]}`)", worst)]
    if len(names) > len(WITH_VALUES):
        rows.insert(0, (f"median of {len(names)}, `{median}`", median))
    for label, name in rows:
        measure, unit, cost, bare, goal = costs[name]
        allowed, is_typical = goal and goal / bare, name == median
        yield Result(f"{measure}: {label}", unit, cost, "bare op", bare, allowed, is_typical)


def measure() -> Iterator[Result]:
    building.build_ops()
    calls = {name: typical_call(name) for name in CHECKED}
    costs: dict[str, dict[str, Cost]] = collections.defaultdict(dict)

    def record(name: str, found: list[Cost]) -> None:
        cells = (f"{one.measure} +{one.added:.3g}/{one.bare:.3g} {one.unit}" for one in found)
        print(f"{name} (added/bare): {'; '.join(cells)}", flush=True)
        for one in found:
            costs[one.measure][name] = one

    list(in_graph("add", made({"x": T((2,) * 5), "y": T((2,) * 5)})))  # loads both engines
    with sc.config_context(level="shapes"):
        for name, call in calls.items():
            record(name, [*eager(name, call), *in_graph(name, call), *under_xla(name, call)])
        ours = sum(static_nodes(getattr(sc.ops, name), call) for name, call in calls.items())
    for name in WITH_VALUES:
        found = [*in_graph(name, calls[name]), *under_xla(name, calls[name])]
        record(name, [one._replace(measure=f"with values, {one.measure}") for one in found])

    for label in sorted(costs, key=lambda label: not label.startswith("eager")):
        yield from summary(costs[label])
    yield from value_checks()
    bare = sum(static_nodes(OPS[name].function, call) for name, call in calls.items())
    yield Result("all ops, static shapes", "nodes", ours, "bare ops", bare, 1)
