"""Runs the benchmark: `python -m benchmarks [suite ...]`. Keep the machine otherwise idle."""

import multiprocessing
import os
import pathlib
import pkgutil
import re

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from absl import app, flags

from benchmarks import chart, suites
from benchmarks.measuring import HEADER, run_suite

DOCS = pathlib.Path(__file__).parent.parent / "docs"
PUBLISH = flags.DEFINE_bool("publish", False, "Put the figures and the chart into the manual.")


def main(argv: list[str]) -> None:
    available = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(argv[1:]) - set(available):
        raise app.UsageError(f"no suite {', '.join(unknown)}; there are {', '.join(available)}")
    page = (DOCS / "speed.md").read_text()
    for name in argv[1:] or available:
        # A process each, so that no suite inherits another's heap and threads.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            table = "\n".join([HEADER, *map(str, pool.apply(run_suite, [name]))])
        before, marker, after = page.partition(f"<!-- {name} -->\n")
        page = before + marker + table + "\n" + re.sub(r"\A(\|.*\n)*", "", after)
    folder = DOCS if PUBLISH.value else pathlib.Path("build")
    folder.mkdir(exist_ok=True)
    (folder / "speed.md").write_text(page)
    chart.draw(page, folder / "speed.png")
    print(f"\nWrote speed.md and speed.png to {folder}.")


if __name__ == "__main__":
    app.run(main)
