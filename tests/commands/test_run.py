"""`tfshapecheck run` does what python does, and tells what it finds."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.paths import ROOT

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}
NO_TENSORFLOW = "skipped: the program never imported TensorFlow\ntfshapecheck: no findings\n"

WHO_AM_I = """
import sys, __main__
print(sys.argv, sys.path, __name__, __package__, __spec__ and __spec__.name, vars().get("__file__"))
print(sorted(vars()), vars(__main__) is vars(), type(__builtins__))
"""
WORKERS = """
import atexit, multiprocessing, pickle
class Own: pass
def make(_): return Own()
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(type(pool.map(make, [0])[0]) is Own)
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))) is Own))
"""
THREADS = """
import concurrent.futures, sys, threading, time
concurrent.futures.ThreadPoolExecutor().submit(print, "pool").result()
threading.Thread(target=lambda: (time.sleep(0.1), print("late", file=sys.stderr))).start()
"""
# What `a.py` holds, and what follows `python` or `tfshapecheck run`.
PROGRAMS = {
    "arguments": (WHO_AM_I, "a.py --format x -m -h -- --strict"),
    "after two dashes": (WHO_AM_I, "-- a.py -- x"),
    "in a folder": (WHO_AM_I, "./pack/__main__.py"),
    "link": (WHO_AM_I, "link.py"),
    "module": (WHO_AM_I, "-m a --output x -m"),
    "package": (WHO_AM_I, "-m pack x"),
    "folder": (WHO_AM_I, "pack x"),
    "zip file": (WHO_AM_I, "a.zip"),
    "script on standard input": ("", "- x"),
    "standard input": ("print(input())", "a.py"),
    "as Windows saves it": ("\ufeffprint('长')\r\nprint(2)".encode(), "a.py"),
    "declared encoding": (b"# coding: latin-1\nprint('\xe9')", "a.py"),
    "annotations": ("x: int = 1\nprint(__annotations__)", "a.py"),
    "status": ("raise SystemExit(7)", "a.py"),
    "message": ("raise SystemExit('no data')", "a.py"),
    "traceback": ("def f(): 1 / 0\ntry: f()\nexcept Exception: {}[0]", "a.py"),
    "traceback of a module": ("1 / 0", "-m a"),
    "syntax error": ("def f(:", "a.py"),
    "own hook": ("import sys\nsys.excepthook = lambda *a: print(a[0])\n1 / 0", "a.py"),
    "no such module": ("", "-m absent"),
    "Ctrl-C": ("import signal\nsignal.raise_signal(signal.SIGINT)", "a.py"),
    "pickles and workers": (WORKERS, "a.py"),
    "threads": (THREADS, "a.py"),
    "rewrapped errors": (
        "import io, sys\nsys.stderr = io.TextIOWrapper(sys.stderr.detach())",
        "a.py",
    ),
    "fork": ("import os\nif os.fork(): os.wait()", "a.py"),
}


def python(*arguments, folder, **options):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=200,
        # A shell's background job starts with Ctrl-C switched off.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"env": ENVIRONMENT, "input": "import sys; print(sys.argv, sys.path)", **options},
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(("source", "words"), PROGRAMS.values(), ids=PROGRAMS)
def test_it_does_what_python_does(write, tmp_path, source, words):
    write("a.py", source)
    write("pack/__main__.py", source)
    (tmp_path / "link.py").symlink_to("pack/__main__.py")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("__main__.py", source)
    status, out, err = python(*words.split(), folder=tmp_path)
    ours = python("-m", "tfshapecheck", "run", *words.split(), folder=tmp_path)
    assert ours == (status, out, err + NO_TENSORFLOW)


FAULTY = """import sys, tensorflow as tf
def centre(x):
    return x - tf.reduce_mean(x, 1, keepdims="keep" in sys.argv)
for step in range(3):
    centre(tf.ones([4, 4]))
    print("step", step, file=sys.stderr)
"""
FOUND = r"a\.py:3: (?:error|warning): .* \[[a-z-]+\]\n"


def test_a_finding_is_told_when_first_seen_and_in_the_summary(command, write):
    write("a.py", FAULTY)
    status, out, err = command("run", "--strict", "a.py")
    assert (status, out) == (1, "")
    steps = "step 0\nstep 1\nstep 2\n"
    summary = rf"\n{FOUND}tfshapecheck: 1 (error|warning)\n"
    assert re.fullmatch(rf"{FOUND} +> return x - .*\n(?:    .*\n)*{steps}{summary}", err), err
    assert command("run", "a.py", "keep") == (0, "", f"{steps}tfshapecheck: no findings\n")


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(0)", 1), ("sys.exit(5)", 5), ("1 / 0", 1), ("raise KeyboardInterrupt", -2)],
)
def test_the_summary_comes_however_it_ends(command, write, ending, status):
    write("a.py", FAULTY + ending)
    result = command("run", "--strict", "a.py")
    assert result[0] == status
    assert re.search(rf"\n{FOUND}tfshapecheck: 1 \w+\n$", result[2])


def test_tensorflows_own_error_is_a_finding(command, write):
    write("a.py", "import tensorflow as tf\ntf.ones([2, 3]) @ tf.ones([4, 5])")
    status, _, err = command("run", "a.py")
    assert status == 1
    assert "InvalidArgumentError" in err
    assert re.search(r"\na\.py:2: error: .*\ntfshapecheck: 1 error\n$", err)


def test_formats(command, write, tmp_path):
    write("a.py", FAULTY + "import os; os.chdir('..')")
    _, _, err = command("run", "--strict", "--format=json", "--output=out.json", "a.py")
    result = json.loads((tmp_path / "out.json").read_text())
    assert (result["ok"], result["status"]) == (False, 0)
    assert [one["place"] for one in result["findings"]] == ["a.py:3"]
    assert len(re.findall(f"(?m)^{FOUND}", err)) == 2
    os.chdir(tmp_path)
    assert command("run", "--format=github", "a.py")[2].count(" file=a.py,line=3,") == 1
    os.chdir(tmp_path)
    assert command("run", "--strict", f"--ignore={result['findings'][0]['kind']}", "a.py")[0] == 0


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        ("", 2, "give a script"),
        ("b.py", 2, "cannot open b.py: there is no such file"),
        ("--ignore=typo a.py", 2, "names 'typo'"),
        ("--output=a.py a.py", 2, "would overwrite a.py"),
        ("--output=no/out a.py", 1, "No such file or directory: 'no/out'"),
    ],
)
def test_a_mistake_stops_it_before_the_program_runs(command, write, words, status, says):
    write("a.py", "print('ran')")
    result = command("run", *words.split())
    assert result[:2] == (status, "")
    assert re.fullmatch(rf"tfshapecheck run: .*{says}.*\n", result[2])
    assert command("run", "a.py")[:2] == (0, "ran\n")


def test_a_script_sets_tensorflow_up_as_it_would_alone(write, tmp_path):
    setup = """import os, sys
assert "tensorflow" not in sys.modules and "TF_CPP_MIN_LOG_LEVEL" not in os.environ
os.environ.update(TF_USE_LEGACY_KERAS="1", CUDA_VISIBLE_DEVICES="", TF_CPP_MIN_LOG_LEVEL="3")
import tf_keras, tensorflow as tf
from absl import flags
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
print(tf.keras.Model is tf_keras.Model, len(tf.config.list_logical_devices()))
assert not flags.FLAGS.is_parsed()
import a
"""
    write("a.py", FAULTY)
    write("train.py", setup)
    environment = {k: v for k, v in ENVIRONMENT.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    words = ["-m", "tfshapecheck", "run", "--strict", "train.py"]
    status, out, err = python(*words, folder=tmp_path, env=environment)
    assert (status, out) == (1, "True 2\n"), err
    assert re.search(FOUND, err)
