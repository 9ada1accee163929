"""Timing, and the rows of the benchmark's tables."""

import gc
import importlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

HEADS = ("Measure", "Ours", "Against", "Ratio", "Goal", "Met")

# Prepares a round, off the clock, and returns the work to time.
Trial = Callable[[], Callable[[], object]]


@dataclass(frozen=True)
class Result:
    """One cost beside another. The goal is met if `ours` is at most `allowed` times `theirs`."""

    measure: str
    unit: str
    ours: float
    against: str
    theirs: float
    allowed: float | None = None
    is_for_users: bool = True  # whether the manual shows it

    def cells(self) -> list[str]:
        """One for each of `HEADS`."""
        cells = [
            self.measure,
            f"{_figure(self.ours)} {self.unit}".strip(),
            f"{self.against}: {_figure(self.theirs)} {self.unit}".strip(),
            _times(self.ours / self.theirs),
        ]
        if self.allowed is None:
            return [*cells, "", ""]
        return [
            *cells,
            _times(self.allowed),
            "yes" if self.ours <= self.allowed * self.theirs else "no",
        ]


def table(*rows: Sequence[str]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _figure(number: float) -> str:
    """Three significant digits, with no exponent."""
    return np.format_float_positional(number, 3, fractional=False, trim="-")


def _times(share: float) -> str:
    if share <= 0:
        return "none"
    return f"{_figure(1 / share)}× less" if share < 0.75 else f"{_figure(share)}×"


def best_seconds(trials: Mapping[str, Trial], rounds: int = 15) -> dict[str, float]:
    """The least time of each trial. Rounds are interleaved, so that drift hits all alike."""
    best = dict.fromkeys(trials, float("inf"))
    for _ in range(rounds):
        for name, trial in trials.items():
            work = trial()
            gc.disable()
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
            gc.enable()
    return best


def repeated(work: Callable[[], object], times: int) -> Trial:
    def run() -> None:
        for _ in range(times):
            work()

    return lambda: run


def added(seconds: Mapping[str, float], per: float, base: str = "unchecked") -> dict[str, float]:
    """What each trial takes beyond `base`, divided by `per`."""
    return {name: (value - seconds[base]) / per for name, value in seconds.items() if name != base}


def beside_best(
    measure: str, unit: str, costs: Mapping[str, float], allowed: float | None
) -> Result:
    """The cost called "ours" beside the least of the others."""
    peer = min((name for name in costs if name != "ours"), key=costs.__getitem__)
    return Result(measure, unit, costs["ours"], peer, costs[peer], allowed)


def run_suite(name: str) -> list[Result]:
    print(f"\n## {name}\n\n{table(HEADS)}", end="")
    results = []
    for result in importlib.import_module(f"benchmarks.suites.{name}").measure():
        print(table(result.cells()), end="", flush=True)
        results.append(result)
    return results
