"""The native engine: the attention contract in a graph, and a range check on 4 million ids."""

import itertools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, added, beside_best, best_seconds, repeated
from benchmarks.suites.contracts import (
    USES,
    body,
    nodes,
    separate_uses,
    with_assert_shapes,
    with_ours,
)
from tfshapecheck.runtime.engines.native import building

IDS, VOCABULARY = 4_000_000, 32_000
_serial = itertools.count()


def shapes() -> Iterator[Result]:
    # Ours is a contract never seen before, every time: parsing and encoding it are on the clock.
    steps = {
        "unchecked": lambda: body,
        "ours": lambda: with_ours(f"n{next(_serial)}"),
        "assert_shapes": lambda: with_assert_shapes,
    }
    for label, uses, allowed in [("first use", 1, None), (f"per use over {USES}", USES, 1 / 50)]:
        trials = {
            w: repeated(lambda s=s, n=uses: separate_uses(s(), n), 1) for w, s in steps.items()
        }
        costs = added(best_seconds(trials, rounds=9), uses * 1e-3)
        yield beside_best(f"trace time, {label}", "ms", costs, allowed)
    graphs = {who: separate_uses(step(), USES) for who, step in steps.items()}
    counts = added({who: nodes(function) for who, function in graphs.items()}, USES)
    yield beside_best(f"nodes, per use over {USES}", "nodes", counts, None)
    x = tf.ones((2, 3, 4))
    runs = {who: repeated(lambda f=f: f(*[x] * (3 * USES)), 50) for who, f in graphs.items()}
    yield beside_best("run time", "µs", added(best_seconds(runs, 60), 50 * USES * 1e-6), 1 / 6)


def first(ids: Any) -> Any:
    return ids[0]


def with_asserts(ids: Any) -> Any:
    top = tf.constant(VOCABULARY, ids.dtype)
    checks = [tf.debugging.assert_non_negative(ids), tf.debugging.assert_less(ids, top)]
    with tf.control_dependencies(checks):
        return first(ids)


def values() -> Iterator[Result]:
    functions = {
        "unchecked": first,
        "ours": sc.checked(ids=sc.Spec("n", values=sc.within(0, VOCABULARY)))(first),
        "assert_non_negative with assert_less": with_asserts,
    }
    for dtype in (tf.int32, tf.int64):
        ids = tf.random.stateless_uniform([IDS], (0, 0), 0, VOCABULARY, dtype)
        traced = {
            who: tf.function(function, autograph=False).get_concrete_function(ids)
            for who, function in functions.items()
        }
        runs = {who: repeated(lambda f=f, ids=ids: f(ids), 5) for who, f in traced.items()}
        costs = added(best_seconds(runs, rounds=40), 5 * 1e-3)
        yield beside_best(f"range of 4 million {dtype.name} ids", "ms", costs, 1 / 3)


def measure() -> Iterator[Result]:
    building.build_ops()
    sc.load_ops()
    with sc.config_context(engine="native"):
        results = [*shapes(), *values()]
    yield from results
