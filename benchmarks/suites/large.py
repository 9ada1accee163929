"""`sc.each` over a nest, and over one with ten times the items. Each size runs in a new process."""

import gc
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result

ITEMS = {"eager": 2000, "stock": 200, "native": 200}
ALLOWED = 12
ROUNDS = 2


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds, and the megabytes by which the peak of the process's memory rises."""
    peak, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return seconds * 1e3, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def costs(mode: str, count: int) -> dict[str, tuple[float, float]]:
    items = [tf.ones((2, 3)) for _ in range(count)]

    def check(items: list[tf.Tensor]) -> tf.Tensor:
        return sc.check(items, sc.each("b d"))[0] * 2

    if mode == "eager":
        return {"eager check": cost(lambda: check(items))}
    sc.set_config(engine=mode)
    function = tf.function(check, [[tf.TensorSpec([None, None])] * count], autograph=False)
    return {
        f"{mode}, tracing": cost(function.get_concrete_function),
        f"{mode}, first run": cost(lambda: function(items)),
    }


def least_costs(mode: str, count: int) -> dict[str, list[float]]:
    command = [sys.executable, "-m", __name__, mode, str(count)]
    rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
    return {
        name: [min(one[name][index] for one in rounds) for index in (0, 1)] for name in rounds[0]
    }


def measure() -> Iterator[Result]:
    for mode, count in ITEMS.items():
        few, many = least_costs(mode, count), least_costs(mode, 10 * count)
        for name in few:
            for index, (what, unit) in enumerate([("time", "ms"), ("memory", "MB")]):
                small = max(few[name][index], 1.0)  # a peak moves in steps
                label = f"{name}, {what}, {10 * count:,} items"
                yield Result(label, unit, many[name][index], f"{count:,} items", small, ALLOWED)


if __name__ == "__main__":
    costs(sys.argv[1], 3)  # loads what any check needs
    gc.freeze()  # or only the larger run would pay for one sweep over all of TensorFlow's objects
    print(json.dumps(costs(sys.argv[1], int(sys.argv[2]))))
