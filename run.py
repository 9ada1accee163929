"""Sets up a virtual environment, then runs the quick start, tests, benchmark or corpus.

python3 run.py quickstart
python3 run.py test [pytest's arguments]
python3 run.py bench [suites]
python3 run.py corpus [stages] [--only PATTERN]
"""

import argparse
import os
import pathlib
import subprocess
import sys
import venv

ROOT = pathlib.Path(__file__).resolve().parent
# For each task: its environment, what to install, and what to run.
TASKS = {
    "quickstart": (".venv", ".[tensorflow]", ["examples/quickstart.py"]),
    "test": (".venv", ".[test]", ["-m", "pytest", "-n", "2"]),
    "bench": (".venv", ".[bench]", ["-m", "benchmarks"]),
    # Apart from the others, because its libraries pin Keras.
    "corpus": (".venv-corpus", ".[corpus]", ["-m", "corpus"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--venv", type=pathlib.Path, help="instead of the task's own")
    parser.add_argument("--install", action="append", default=[], help="one more requirement")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    environment, project, command = TASKS[options.task]
    options.venv = options.venv or ROOT / environment
    python = options.venv.resolve() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(options.venv, with_pip=True)
    print(f"Installing into {options.venv} ...", flush=True)
    install = ["-m", "pip", "install", "--quiet", "--editable", project, *options.install]
    failed = subprocess.call([python, *install], cwd=ROOT)
    return failed or subprocess.call([python, *command, *options.arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
