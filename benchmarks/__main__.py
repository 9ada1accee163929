"""Runs the benchmark: `python -m benchmarks [suite ...]`. Keep the machine otherwise idle."""

import importlib
import os
import pkgutil

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from absl import app

from benchmarks import suites
from benchmarks.measuring import HEADER


def main(argv: list[str]) -> None:
    available = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(argv[1:]) - set(available):
        raise app.UsageError(f"no suite {', '.join(unknown)}; there are {', '.join(available)}")
    for name in argv[1:] or available:
        print(f"\n## {name}\n\n{HEADER}")
        for result in importlib.import_module(f"{suites.__name__}.{name}").measure():
            print(result, flush=True)


app.run(main)
