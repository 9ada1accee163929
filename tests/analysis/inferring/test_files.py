"""Files as editors save them get the same contracts, and nothing else in them changes."""

import os
import subprocess
import sys

import pytest

from tests.analysis.inferring.projects import contracts, infer

BEFORE = '''\
#!/usr/bin/env python
# A comment, with an accent: é
"""The docstring."""
import tensorflow as tf  # kept


class Model:
    # Above the method.
    @staticmethod
    def f(x,   y):  # beside it
        return x + y

    @staticmethod
    def long(the_first_of_the_tensors, the_second_of_the_tensors, the_third_of_the_tensors):
        return the_first_of_the_tensors + the_second_of_the_tensors + the_third_of_the_tensors


Model.f(tf.ones([4]), tf.ones([4]))
Model.long(*(tf.ones([4]) for _ in "abc"))
'''
LONG = """\
    @sc.checked(
        the_first_of_the_tensors="n",
        the_second_of_the_tensors="n",
        the_third_of_the_tensors="n",
        returns="n",
    )
"""
AFTER = (
    BEFORE.replace("# kept\n", "# kept\nimport tfshapecheck as sc\n")
    .replace("    def f", '    @sc.checked(x="n", y="n", returns="n")\n    def f')
    .replace("    def long", f"{LONG}    def long")
)


def declared(encoding, text):
    return text.replace("!/usr/bin/env python", f" coding: {encoding}").encode(encoding)


SAVED = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "a form feed": lambda text: text.replace("\nclass", "\f\nclass").encode(),
    "another script": lambda text: text.replace("first", "первый").replace("third", "値").encode(),
    "latin-1": lambda text: declared("latin-1", text),
    "Shift JIS": lambda text: declared("shift_jis", text.replace("é", "形").replace("first", "一")),
    "all at once": lambda text: (
        text.replace("    ", "\t").rstrip().replace("\n", "\r\n").encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_comes_back_undamaged(saved, tmp_path):
    script = tmp_path / "model.py"
    script.write_bytes(saved(BEFORE))
    script.chmod(0o750)
    assert infer(script).status == 0
    assert script.read_bytes() == saved(AFTER)
    assert (script.stat().st_mode & 0o777, os.listdir(tmp_path)) == (0o750, ["model.py"])
    again = infer(script)
    assert (again.diff, script.read_bytes()) == (b"", saved(AFTER))
    assert "2 of the 2 functions that ran on tensors have a contract (0 new)" in again.summary


@pytest.mark.parametrize("name", ["plain", "latin-1", "all at once"])
def test_the_diff_is_what_write_does(name, tmp_path):
    script = tmp_path / "model.py"
    script.write_bytes(SAVED[name](BEFORE))
    diff = infer(script, write=False).diff
    assert script.read_bytes() == SAVED[name](BEFORE)
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True)
    assert script.read_bytes() == SAVED[name](AFTER)


@pytest.mark.parametrize(
    ("start", "added"),
    [
        ("import tfshapecheck as shapes", "@shapes.checked"),
        ("sc = 3", "import tfshapecheck\n@tfshapecheck.checked"),
        ("import os as sc", "import tfshapecheck\n@tfshapecheck.checked"),
    ],
)
def test_the_import_fits_the_file(start, added, tmp_path):
    script = tmp_path / "model.py"
    script.write_text(f"{start}\nimport tensorflow as tf\ndef f(x): pass\nf(tf.ones([4]))\n")
    infer(script)
    assert script.read_text().startswith(f'{start}\nimport tensorflow as tf\n{added}(x="n")\n')


def test_a_file_that_was_edited_during_the_run_is_left_alone(tmp_path):
    script = tmp_path / "model.py"
    script.write_text(BEFORE, "utf-8")
    outcome = infer(script, afterwards=lambda: script.write_text("edited"))
    assert (outcome.status, script.read_text()) == (1, "edited")
    assert "f has no contract: its file is left alone: it changed during the run" in outcome.summary


def test_a_file_that_libcst_cannot_read_is_left_alone(tmp_path):
    script = tmp_path / "model.py"
    script.write_bytes(data := BEFORE.replace("A comment", "coding: latin-1").encode("latin-1"))
    outcome = infer(script)
    assert (outcome.status, script.read_bytes()) == (1, data)
    assert "libcst cannot read it" in outcome.summary


def test_only_the_projects_own_functions_change(tmp_path, monkeypatch):
    helper = "def f(x): return x\n"
    others = [tmp_path / "beyond.py", tmp_path / "project/env/site-packages/installed.py"]
    for path in others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(helper)
        monkeypatch.syspath_prepend(path.parent)
        monkeypatch.delitem(sys.modules, path.stem, raising=False)
    script = tmp_path / "project/model.py"
    script.write_text(
        "import beyond, installed, tensorflow as tf\nfrom tfshapecheck import checked as held\n"
        "@held(x='...')\ndef old(x): return beyond.f(installed.f(x))\n"
        "def new(x): return old(x)\nnew(tf.ones([4]))\n"
    )
    assert "2 of the 2 functions" in infer(script).summary
    assert contracts(script) == {"new": 'x="n", returns="n"'}
    assert [path.read_text() for path in others] == [helper] * 2
