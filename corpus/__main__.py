"""Tries the library on real models. The status is 1 if a stage misses its goal."""

import argparse
import gc
import importlib
import logging
import os
import re
import shlex
import sys
import time
import warnings

# Each is a module of this folder with `run(only: re.Pattern[str]) -> bool`.
STAGES = (
    "verifying",
    "enforcing",
    "watching",
    "mutating",
    "inferring",
    "reports",
)

ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "HF_HUB_OFFLINE": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TRANSFORMERS_VERBOSITY": "error",
    # Threads only cost time on tensors this small.
    "TF_NUM_INTRAOP_THREADS": "1",
}


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.py corpus", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}; by default, all")
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="a regular expression to find in names"
    )
    parser.add_argument(
        "--stay",
        action="store_true",
        help="then read more arguments, a line for each run. Models and their traces are kept,"
        " and tfshapecheck is imported afresh",
    )
    options = parser.parse_args(arguments)
    if unknown := [stage for stage in options.stages if stage not in STAGES]:
        parser.error(f"no stage is called {unknown[0]!r}; there are {', '.join(STAGES)}")
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only takes a regular expression: {error}")
    return options


def run(options: argparse.Namespace) -> bool:
    passed = []
    for stage in options.stages or STAGES:
        print(f"== {stage}")
        start = time.process_time()
        passed.append(importlib.import_module(f"corpus.{stage}").run(options.only))
        verdict = "meets its goals" if passed[-1] else "MISSES a goal"
        print(f"== {stage} {verdict}, in {time.process_time() - start:.0f} CPU-seconds\n")
    return all(passed)


def forget_library() -> None:
    """Makes the next run read the source of tfshapecheck, and of the stages, again."""
    stages = [f"corpus.{stage}" for stage in STAGES]
    for name in list(sys.modules):
        if name.partition(".")[0] == "tfshapecheck" or name in stages:
            del sys.modules[name]
    importlib.invalidate_caches()


def main() -> int:
    options = parse(sys.argv[1:])
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # The libraries warn of their own habits, which would bury the findings.
    warnings.filterwarnings("ignore", module="keras|tf_keras")
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
    gc.set_threshold(100_000)  # each full collection walks through every graph that is kept
    sys.stdout.reconfigure(line_buffering=True)
    passed = run(options)
    for line in sys.stdin if options.stay else ():
        forget_library()
        try:
            passed = run(parse(shlex.split(line)))
        except (Exception, SystemExit):  # a slip in one edit must not cost the models
            sys.excepthook(*sys.exc_info())
            passed = False
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
