"""`sc.verify`: its time beside tracing, its growth, what it proves, and what recording costs."""

from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import keras
import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, best_seconds
from benchmarks.transformer import BLOCKS, SPECS, transformer
from tfshapecheck.runtime.graph import recording


def traced(function: Callable[..., Any], *specs: Any) -> Any:
    return tf.function(lambda *args: function(*args), autograph=False).get_concrete_function(*specs)


def verifying(concrete: Any) -> Trial:
    return lambda: lambda: sc.verify(concrete)


def resnet() -> Result:
    model = keras.applications.ResNet50(weights=None, include_top=False)
    spec = tf.TensorSpec([None, None, None, 3])
    trials = {
        "verify": verifying(traced(model, spec)),
        "trace": lambda: lambda: traced(model, spec),
    }
    seconds = best_seconds(trials, rounds=5)
    return Result("Verifying ResNet50", "s", seconds["verify"], "tracing it", seconds["trace"], 1)


def forward_pass() -> Result:
    model = transformer()
    trials = {
        "verify": verifying(traced(model, *SPECS)),
        "trace": lambda: lambda: traced(model, *SPECS),
    }
    seconds = best_seconds(trials, rounds=9)
    measure = "Verifying the transformer's forward pass"
    return Result(measure, "s", seconds["verify"], "tracing it", seconds["trace"], 0.5)


def growth() -> Result:
    graphs = {blocks: traced(transformer(blocks), *SPECS) for blocks in (4, 42)}
    small, large = (len(one.graph.get_operations()) for one in graphs.values())
    seconds = best_seconds({str(n): verifying(one) for n, one in graphs.items()}, rounds=3)
    measure = f"Verifying a transformer of {large} nodes"
    return Result(measure, "s", seconds["42"], f"of {small}", seconds["4"], 1.2 * large / small)


def proofs() -> Result:
    clauses = sc.verify(transformer(), *SPECS).contracts
    inner = [clause for clause in clauses if clause.contract != "model"]
    unproved = sum(clause.status != "proved" for clause in inner)
    measure = f"Inner contracts' clauses left unproved, in {BLOCKS} blocks"
    return Result(measure, "clauses", unproved, "all", len(inner), 0)


def recording_cost() -> Result:
    model = transformer(4)

    def unrecorded() -> None:
        with mock.patch.object(recording, "record", lambda *_: None):
            traced(model, *SPECS)

    trials = {"with": lambda: lambda: traced(model, *SPECS), "without": lambda: unrecorded}
    seconds = best_seconds(trials, rounds=5)
    measure = "Tracing a transformer, with its contracts recorded"
    return Result(measure, "s", seconds["with"], "not recorded", seconds["without"])


def measure() -> Iterator[Result]:
    for one in (resnet, forward_pass, growth, proofs, recording_cost):
        yield one()
