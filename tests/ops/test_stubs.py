"""Editors and type checkers know `sc.ops`."""

import re

import mypy.api

import tfshapecheck as sc
from tests.ops import stubs


def test_the_stub_is_current():
    stored = stubs.PATH.read_text()
    assert re.findall(r"^def (\w+)", stored, re.MULTILINE) == sc.ops.__all__
    if stored.startswith(stubs.HEADER):  # other versions of TensorFlow have other signatures
        assert stored == stubs.text(), "run python -m tests.ops.stubs"


def test_mypy_knows_each_op(tmp_path):
    calls = ["matmul(1, 2, transpose_b=True)", "matmull(1, 2)", "matmul(1, 2, transpose=True)"]
    (tmp_path / "ops.pyi").write_text(stubs.PATH.read_text())  # alone, which is quicker
    (tmp_path / "program.py").write_text("".join(["import ops\n", *(f"ops.{c}\n" for c in calls)]))
    said = mypy.api.run(["--cache-dir", str(tmp_path), str(tmp_path / "program.py")])[0]
    assert re.findall(r"program\.py:(\d): error", said) == ["3", "4"]
