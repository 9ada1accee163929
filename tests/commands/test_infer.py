"""`tfshapecheck infer`, from its arguments to its status."""

import importlib.util
import os
import subprocess
import sys

MODEL = "import tensorflow as tf\n\n\ndef add(x, y):\n    return x + y\n"
CALL = "add(tf.ones([4]), tf.ones([4]))\n"
CONTRACT = '@sc.checked(x="n", y="n", returns="n")'


def test_files_change_only_with_write(command, write, tmp_path):
    write("train.py", MODEL + CALL)
    status, out, err = command("infer", "train.py", "--write")  # that one is the script's
    assert (status, (tmp_path / "train.py").read_text()) == (0, MODEL + CALL)
    assert f"+{CONTRACT}\n def add" in out
    assert "1 of the 1 functions that ran on tensors would have a contract" in err
    assert command("infer", "--write", "train.py")[:2] == (0, out)
    assert CONTRACT in (tmp_path / "train.py").read_text()


def test_nothing_is_written_if_the_program_fails(command, write, tmp_path):
    write("train.py", text := f"{MODEL}{CALL}raise SystemExit(3)\n")
    status, out, err = command("infer", "--write", "train.py")
    assert (status, out, (tmp_path / "train.py").read_text()) == (3, "", text)
    assert "the program failed" in err
    assert sys.getprofile() is None


def test_another_profiler_is_named(command, write):
    write("train.py", f"{MODEL}import sys; sys.setprofile(None)\n{CALL}")
    status, _, err = command("infer", "train.py")
    assert status == 1
    assert "a profiler of its own" in err


def test_a_missing_libcst_is_named_before_the_run(command, write, monkeypatch):
    write("train.py", "print('ran')")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    status, out, err = command("infer", "train.py")
    assert (status, out) == (1, "")
    assert "it needs libcst" in err


def test_a_test_suite_serves_as_the_run(write, tmp_path):
    test = f"from model import add, tf\ndef helper(x): pass\ndef test_add():\n  helper({CALL})\n"
    write("model.py", MODEL)
    write("test_model.py", test)
    words = [sys.executable, "-m", "tfshapecheck", "infer", "--write", "-m", "pytest", "-q"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(words, cwd=tmp_path, env=environment, check=True)
    assert CONTRACT in (tmp_path / "model.py").read_text()
    assert (tmp_path / "test_model.py").read_text() == test
