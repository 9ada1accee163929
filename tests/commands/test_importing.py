"""A plain import is light, and all that the manual promises of it holds."""

import ast
import importlib
import pathlib
import subprocess
import sys

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tfshapecheck import importing
from tfshapecheck.commands import cli

ROOT = pathlib.Path(__file__).parents[2]


def test_type_checkers_see_the_names_that_a_program_gets():
    tree = ast.parse(pathlib.Path(sc.__file__).read_text())
    (block,) = [node.body for node in tree.body if isinstance(node, ast.If)]
    homes = {alias.name: node.module for node in block for alias in node.names}
    assert sorted(homes) == sorted(sc.__all__)
    assert set(sc.__all__) <= set(dir(sc))
    for name, module in homes.items():
        assert getattr(sc, name) is getattr(importlib.import_module(module), name)
    assert not hasattr(sc, "chek")


def test_a_fresh_process_that_imports_us_first(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""
import sys
import tfshapecheck as sc
assert "tensorflow" not in sys.modules
import keras, tensorflow as tf
assert type(keras.__loader__).__name__ == "SourceFileLoader"
assert not any(name.startswith("tfshapecheck.runtime") for name in sys.modules)

@tf.function(input_signature=[tf.TensorSpec([None])])
def first_use(x):
    with sc.config_context(level="all"):
        return sc.check([x], sc.each(sc.optional("2")))

first_use(tf.ones([2]))
try:
    first_use(tf.ones([3]))
except tf.errors.InvalidArgumentError as error:
    print(error)
assert all(hasattr(f, "autograph_info__") for f in (sc.config_context, sc.each, sc.check))
model = keras.models.load_model({str(ROOT / "tests/data/check_format_1.keras")!r})
assert any(isinstance(layer, sc.keras.Check) for layer in model.layers)
""")
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(script)!r})"]
    assert "contract at script.py" in subprocess.check_output(command, cwd=ROOT, text=True)


@pytest.fixture
def fakes(tmp_path, monkeypatch):
    """Two packages that import each other, as TensorFlow and Keras do."""
    (tmp_path / "lower.py").write_text("import upper\nready = True")
    (tmp_path / "upper.py").write_text("import lower\nready = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(importing, "_ENTANGLED", ("lower", "upper"))
    yield lambda: [hasattr(sys.modules[name], "ready") for name in ("lower", "upper")]
    del sys.modules["lower"], sys.modules["upper"]


@pytest.mark.parametrize("first", ["lower", "upper"])
def test_a_hook_waits_until_both_are_whole(fakes, first):
    seen, finders = [], list(sys.meta_path)
    importing.when_imported("lower", lambda: seen.append(fakes()))
    importing.when_imported("upper", lambda: seen.append(fakes()))
    importing.when_imported("lower", seen.clear)()
    assert importlib.util.find_spec(first)
    assert not seen
    module = importlib.import_module(first)
    assert seen == [[True, True]] * 2
    assert sys.meta_path == finders
    assert type(module.__spec__.loader) is importlib.machinery.SourceFileLoader


def test_a_missing_or_old_tensorflow_is_named_with_the_fix(monkeypatch, capsys):
    monkeypatch.delitem(vars(sc), "check", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(tf, "__version__", "2.9.1")
        with pytest.raises(ImportError, match=r"TensorFlow 2\.16 or later, but this is 2\.9\.1"):
            _ = sc.check
        patch.setitem(sys.modules, "tensorflow", None)
        assert cli.main(cli.parse(["", "flags"])) == 1
        assert "none is installed. Run `pip install" in capsys.readouterr().err
    assert sc.check([1], "1") == [1]
