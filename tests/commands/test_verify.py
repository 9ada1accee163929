"""`tfshapecheck verify` on source files, folders and Keras files."""

import importlib
import json
import re
import runpy
import shutil
import sys

import keras
import pytest

from tests.paths import ROOT

HEAD = "import keras, tensorflow as tf, tfshapecheck as sc\n"
CENTRE = """import tensorflow as tf, tfshapecheck as sc
@sc.checked(x="b t")
def centre(x):
    return x - tf.reduce_mean(x, 1, keepdims=KEEP)
"""
FAULTY, CORRECT = CENTRE.replace("KEEP", "False"), CENTRE.replace("KEEP", "True")
FOUND = r"model\.py:4: error: .* \[coincidence\]"


def as_json(command, *arguments):
    status, out, _ = command("verify", *arguments, "--json")
    result = json.loads(out)
    assert status == (not result["ok"])
    return result


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
        lambda text: text.replace("as sc", "as sc  # 形").replace("    ", "\t").encode(),
    ],
)
def test_a_file_and_its_twin(command, write, saved):
    write("model.py", saved(FAULTY))
    status, out, err = command("verify", "model.py")
    assert (status, err) == (1, "")
    assert re.search(FOUND + r"\n +> return x - tf.reduce_mean", out)
    assert "axis 0 of x" in out
    write("twin.py", saved(CORRECT))
    status, out, _ = command("verify", "twin.py")
    assert (status, out.splitlines()[-1]) == (0, "tfshapecheck: no findings in 1 function")


CALLABLE = {
    "signature": "@tf.function(input_signature=[tf.TensorSpec([None, 3])])\ndef f(x): BODY",
    "contract under tf.function": "@tf.function\n@sc.checked(x='b 3')\ndef f(x): BODY",
    "contract on tf.function": "@sc.checked(x='b 3')\n@tf.function\ndef f(x): BODY",
    "annotation": "import typing\n@sc.checked\n"
    "def f(x: typing.Annotated[tf.Tensor, sc.Spec('b 3')]): BODY",
    "keyword and default": "@sc.checked(x='b {k}', y='3')\ndef f(y, k=3, *, x): x *= y; BODY",
    "run of axes": "@sc.checked(x='*b 3')\ndef f(x): BODY",
    "nest": "@sc.checked(a={'x': ('b 3', sc.optional('b'))})\ndef f(a): x = a['x'][0]; BODY",
    "ids with no dtype": "@sc.checked(t='v 3', i='b')\ndef f(t, i): x = tf.gather(t, i); BODY",
    "method": "class M(tf.Module):\n @sc.checked(x='b 3')\n def f(self, x): BODY",
    "size from an attribute": "class M(keras.Layer):\n k = 3\n"
    " def build(self, shape): self.w = self.add_weight(shape[-1:])\n"
    " @sc.checked(x='b {self.k}')\n def call(self, x): x *= self.w; BODY",
    "ragged": "@sc.checked(r='b ~t 3')\ndef f(r): x = r.flat_values; BODY",
    "other script": "@sc.checked(长='b 3')\ndef f(长): x = 长; BODY",
    "held instance": "class M(tf.Module):\n def __init__(self, k): pass\n"
    " @tf.function(input_signature=[tf.TensorSpec([None, 3])])\n def f(self, x): BODY\nm = M(1)",
    "static method": "class M:\n @staticmethod\n @sc.checked(x='b 3')\n def f(x): BODY",
    "layer": "class M(keras.Layer):\n def build(self, _): self.w = self.add_weight((3,))\n"
    " @sc.checked(x='b 3')\n def call(self, x): x *= self.w; BODY",
}


@pytest.mark.parametrize("source", CALLABLE.values(), ids=CALLABLE)
def test_what_is_enough_to_call_a_function(command, write, source):
    for name, rows in (("faulty.py", 4), ("twin.py", 3)):
        write(name, HEAD + source.replace("BODY", f"return x @ tf.ones([{rows}, 2])"))
        result = as_json(command, name)
        assert (len(result["functions"]), result["skipped"]) == (1, [])
        assert [one["kind"] for one in result["findings"]] == ["never"] * (rows - 3)


def test_what_is_skipped_and_why(command, write):
    write(
        "model.py",
        f"""{HEAD}
from os.path import join
print("not JSON")
def plain(x): pass
@sc.checked(x="b")
def needs_more(x, depth): pass
@sc.checked(x="b")
def raises(x): raise KeyError("no")
@sc.checked(x="...")
def needs_rank_six(x): return tf.transpose(x, [5, 4, 3, 2, 1, 0])
@sc.checked(x="...")
def needs_rank_three(x): return tf.transpose(x, [2, 1, 0])
@sc.checked(x="b d")
def wants_64(x):
    if x.shape[1] != 64:
        raise ValueError("the last axis must be 64")
class Block:
    def __init__(self, units): pass
    @sc.checked(x="b")
    def call(self, x): pass
model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
""",
    )
    result = as_json(command, "model.py")
    assert result["ok"]
    assert [one["name"] for one in result["functions"]] == ["needs_rank_three", "model"]
    reasons = {one["name"]: one["reason"] for one in result["skipped"]}
    says = {
        "plain": "no contract",
        "needs_more": "pass for depth",
        "raises": "tracing raised KeyError: 'no'",
        "needs_rank_six": "leaves the rank open",
        "wants_64": "refuses the sizes that its contract leaves open, at model.py:",
        "Block.call": "Block() raised TypeError",
    }
    assert reasons.keys() == says.keys()
    assert all(says[name] in reasons[name] for name in says), reasons
    assert "skipped in model.py: plain (no contract" in command("verify", "model.py")[1]


def test_packages_and_files_of_one_name(command, write):
    write("pack/__init__.py", "")
    write("pack/__main__.py", "raise SystemExit('ran')")
    write("pack/sizes.py", "KEEP = False")
    write("pack/deep/__init__.py", "")
    write("pack/deep/model.py", CENTRE + "from ..sizes import KEEP")
    write("pack/env/pyvenv.cfg", "")
    write("pack/env/other.py", "1 / 0")
    for folder, keep in (("a", True), ("b", False)):
        write(f"{folder}/sizes.py", f"KEEP = {keep}")
        write(f"{folder}/model.py", CENTRE + "from sizes import KEEP")
    write("c/types.py", FAULTY)
    write("c/v1.2.py", FAULTY)
    before = list(sys.path)
    status, out, err = command(
        "verify", "pack", "a/model.py", "b/model.py", "c", "--format=concise"
    )
    assert status == 1
    found = re.findall(r"(?m)^(\S+):4: error", out)
    assert found == ["pack/deep/model.py", "b/model.py", "c/types.py", "c/v1.2.py"]
    assert out.endswith("tfshapecheck: 4 errors in 5 functions; 1 skipped\n")
    assert err.splitlines()[::8] == ["[1/9] pack/__init__.py", "[9/9] c/v1.2.py"]
    assert (sys.path, {"pack", "sizes", "model"} & sys.modules.keys()) == (before, set())


def test_a_library_is_never_imported_twice(command, write, tmp_path, monkeypatch):
    write("site-packages/once/__init__.py", "print('imported')")
    write("lib/early/__init__.py", "")
    write("lib/early/late.py", "print('imported')")
    write("a.py", "import once, early.late")
    for folder in ("site-packages", "lib"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    importlib.import_module("early")
    status, _, err = command("verify", "site-packages/once", "lib/early", "a.py")
    assert (status, err.count("imported")) == (0, 2)


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("gone.py", None, "no such file or folder"),
        ("notes.txt", "", "give a .py or .keras file"),
        ("bad.py", "def f(:", "its import failed: SyntaxError"),
        ("bad.py", b"x = '\xff'", "its import failed: SyntaxError"),
        ("bad.py", "\nimport absent", "its import failed at line 2: ModuleNotFoundError"),
        ("bad.py", "raise SystemExit(0)", "its import failed at line 1: SystemExit: 0"),
        ("bad.keras", "text", "this is no .keras file"),
    ],
)
def test_a_bad_file_gets_one_line_and_the_rest_are_verified(command, write, name, content, says):
    write("model.py", CORRECT)
    if content is not None:
        write(name, content)
    status, out, err = command("verify", name)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"tfshapecheck verify: {name}: {says}")
    result = as_json(command, name, "model.py")
    assert (result["ok"], len(result["functions"])) == (False, 1)
    assert [one["path"] for one in result["failures"]] == [name]


def test_keras_files_load_in_safe_mode(command, tmp_path):
    shutil.copy(ROOT / "tests/data/check_format_1.keras", tmp_path)
    keras.Sequential([keras.Input([2]), keras.layers.Lambda(lambda x: x)]).save("unsafe.keras")
    result = as_json(command, ".")
    assert [one["ok"] for one in result["functions"]] == [True]
    assert re.match(r"unsafe\.keras: .*Lambda", result["failures"][0]["message"])


def test_a_keras_file_finds_the_layers_that_a_source_file_registers(command, write):
    source = "@keras.saving.register_keras_serializable('own')\nclass Own(keras.layers.ReLU): pass"
    write("z.py", HEAD + source)
    own = runpy.run_path("z.py")["Own"]
    keras.Sequential([keras.Input([2]), own()]).save("a.keras")
    del keras.saving.get_custom_objects()["own>Own"]
    assert not as_json(command, "a.keras")["ok"]
    assert as_json(command, "a.keras", "z.py")["ok"]


def test_formats_and_statuses(command, write, tmp_path):
    write("model.py", FAULTY)
    assert re.match(FOUND + "\ntfsh", command("verify", "model.py", "--format=concise")[1])
    assert command("verify", "model.py", "--format=github", "--output=out") == (1, "", "")
    start = "::error file=model.py,line=4,title=tfshapecheck%3A coincidence::"
    assert (tmp_path / "out").read_text().startswith(start)
    assert command("verify", "model.py", "--ignore=coincidence")[0] == 0
    for wrong, says in [("--ignore=typo", "names 'typo'"), ("--output=model.py", "overwrite")]:
        status, _, err = command("verify", "model.py", wrong)
        assert (status, says in err) == (2, True)


def test_a_warning_fails_only_if_strict(command, write):
    body = "tf.debugging.assert_positive(x); return x"
    write("model.py", f"{HEAD}@tf.function(jit_compile=True)\n@sc.checked(x='b')\ndef f(x): {body}")
    status, out, _ = command("verify", "model.py")
    assert (status, ": warning: " in out) == (0, True)
    assert command("verify", "model.py", "--strict")[0] == 1
