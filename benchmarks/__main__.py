"""Runs the benchmark: `python -m benchmarks [suite ...]`. Keep the machine otherwise idle."""

import multiprocessing
import os
import pathlib
import pkgutil
import re

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from absl import app, flags

from benchmarks import suites
from benchmarks.measuring import HEADS, run_suite, table

PAGE = pathlib.Path(__file__).parent.parent / "docs" / "speed.md"
PUBLISH = flags.DEFINE_bool("publish", False, "Put the figures into the manual.")
COSTS = 4  # the columns that the manual shows; goals are for those who work on the code


def main(argv: list[str]) -> None:
    available = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(argv[1:]) - set(available):
        raise app.UsageError(f"no suite {', '.join(unknown)}; there are {', '.join(available)}")
    for name in argv[1:] or available:
        # A process each, so that no suite inherits another's heap and threads.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results = pool.apply(run_suite, [name])
        rows = [result.cells()[:COSTS] for result in results if result.is_for_users]
        before, marker, after = PAGE.read_text().partition(f"<!-- {name} -->\n")
        if PUBLISH.value and marker:
            figures = table(HEADS[:COSTS], ["---"] * COSTS, *rows)
            PAGE.write_text(before + marker + figures + re.sub(r"\A(\|.*\n)*", "", after))


if __name__ == "__main__":
    app.run(main)
