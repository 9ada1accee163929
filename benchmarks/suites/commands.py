"""The command line, from a process's start to its end."""

import compileall
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, best_seconds, repeated
from benchmarks.transformer import SPECS, transformer
from tfshapecheck.runtime.engines.native import building

HEADER = ["header", "Warp", "image=b h w c", "flow=b h w 2", "--returns=b h w c"]
LOAD = "import sys, tensorflow as tf; tf.saved_model.load(sys.argv[1])"
FIRST_USE = "import tensorflow, tfshapecheck as sc; sc.check([1], 'n')"
TRAINING = """
import keras, numpy as np
model = keras.Sequential([keras.Input([32]), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(np.ones([6400, 32]), np.ones([6400, 1]), verbose=0)
"""


def python(*arguments: str) -> Trial:
    command = [sys.executable, *arguments]
    return repeated(lambda: subprocess.run(command, capture_output=True, check=True), 1)


def beside(
    measure: str, arguments: Sequence[str], against: str, baseline: Trial, rounds: int
) -> Result:
    trials = {"ours": python("-m", "tfshapecheck", *arguments), "theirs": baseline}
    seconds = best_seconds(trials, rounds)
    return Result(measure, "s", seconds["ours"], against, seconds["theirs"])


def verifying(blocks: int) -> Result:
    module = tf.Module()
    module.model = tf.function(transformer(blocks), input_signature=SPECS, autograph=False)
    graph = module.model.get_concrete_function().graph
    module.weights = list(graph.variables)
    measure = f"`verify`, on an export of {len(graph.get_operations())} nodes"
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        loading = python("-c", LOAD, folder)
        return beside(measure, ["verify", folder], "tf.saved_model.load", loading, rounds=1)


def running(name: str, source: str, rounds: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        script = pathlib.Path(folder, "script.py")
        script.write_text(source)
        return beside(f"`run`, {name}", ["run", str(script)], "python", python(str(script)), rounds)


def measure() -> Iterator[Result]:
    compileall.compile_dir(sc.__path__[0], quiet=1)  # as after an install
    building.build_ops()
    for arguments in (["--help"], HEADER):
        yield beside(f"`{arguments[0]}`", arguments, "Python's start", python("-c", ""), rounds=3)
    importing = python("-c", "import tensorflow")
    yield beside("`build-ops`, cached", ["build-ops"], "import tensorflow", importing, rounds=1)
    seconds = best_seconds({"ours": python("-c", FIRST_USE), "theirs": importing}, 2)
    yield Result(
        "imports and one check", "s", seconds["ours"], "import tensorflow", seconds["theirs"]
    )
    yield running("an empty script", "", rounds=3)
    yield running("a script that fits a model for 200 steps", TRAINING, rounds=2)
    yield from map(verifying, (1, 12))
