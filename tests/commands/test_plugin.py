"""`pytest --shapecheck`, and what a wheel offers to pytest, a shell and pre-commit."""

import importlib.metadata
import re
import shlex
import zipfile

import hatchling.build
import pytest

from tests.commands.test_run import ENVIRONMENT, python
from tests.paths import ROOT
from tfshapecheck.commands import cli

PLUGIN = ["-p", "tfshapecheck.commands.plugin", "-p", "no:cacheprovider", "-rA", "--strict-markers"]
TESTS = """import unittest, pytest, tensorflow as tf, tfshapecheck as sc
@tf.function(input_signature=[tf.TensorSpec([None, None])])
@sc.checked(x="b t")
def centre(x):
    return x - tf.reduce_mean(x, 1)
def bug(): centre(tf.ones([4, 4]))

def test_fails_on_a_bug(): bug()
def test_fails_on_it_again(): bug()
def test_fails_by_itself(): tf.ones([2, 3]) @ tf.ones([4, 5])
def test_passes(): tf.ones([2, 3]) @ tf.ones([3, 5])
def test_passes_as_it_expects_the_error():
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.ones([2, 3]) @ tf.ones([4, 5])
@pytest.mark.no_shapecheck
def test_passes_as_exempt(): bug()
@pytest.mark.no_shapecheck("coincidence")
def test_passes_for_that_kind(): bug()
@pytest.mark.no_shapecheck("scramble")
def test_fails_for_another_kind(): bug()
@pytest.mark.no_shapecheck("typo")
def test_fails_on_a_typo(): pass
def test_warns():
    tf.function(lambda x: (tf.debugging.assert_positive(x), x)[1], jit_compile=True)(tf.ones([2]))
class Old(unittest.TestCase):
    def test_fails_in_a_class(self): bug()
    def test_passes_in_a_class(self): pass
"""


def assert_outcomes(out, strict):
    outcomes = {name: how for how, name in re.findall(r"(?m)^(PASSED|FAILED) .*?::(test\w+)", out)}
    failing = ("test_fails", "test_warns") if strict else "test_fails"
    names = re.findall(r"def (test\w+)", TESTS)
    assert outcomes == {n: "FAILED" if n.startswith(failing) else "PASSED" for n in names}, out
    summary = out.partition("= tfshapecheck =")[2]
    assert re.search(r"\.py:5: error: .*\n +in .*::test_fails_in_a_class and 3 more\n", summary)
    assert re.search(r"\.py:10: error: .*\n +in .*::test_fails_by_itself\n", summary)
    assert "names 'typo'" in out


def test_a_warning_fails_a_test_if_strict(command, write, monkeypatch, capsys):
    write("test_theirs.py", TESTS)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert pytest.main([*PLUGIN, "--shapecheck-strict", "--import-mode=importlib"]) == 1
    assert_outcomes(capsys.readouterr().out, strict=True)


def test_an_error_fails_a_test_under_xdist(write, tmp_path):
    write("test_theirs.py", TESTS)
    environment = {**ENVIRONMENT, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = ["-m", "pytest", *PLUGIN, "-p", "xdist.plugin", "-n", "1", "--shapecheck"]
    assert_outcomes(python(*words, folder=tmp_path, env=environment)[1], strict=False)


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / hatchling.build.build_wheel(str(tmp_path))) as archive:
        archive.extractall(tmp_path / "site")
    (found,) = importlib.metadata.distributions(path=[str(tmp_path / "site")])
    return found


def test_a_wheel_offers_the_command_and_a_plugin_that_imports_no_tensorflow(wheel, write, tmp_path):
    (script,) = wheel.entry_points.select(group="console_scripts")
    assert (script.name, script.load()) == ("tfshapecheck", cli.start)
    assert not [one for one in wheel.requires if "tensorflow" in one and "extra ==" not in one]
    write(
        "work/test_light.py",
        "import sys, pytest\n@pytest.mark.no_shapecheck\ndef test():\n"
        "    assert 'site' in sys.modules['tfshapecheck'].__file__\n"
        "    assert not {'tensorflow', 'numpy', 'rich'} & sys.modules.keys()",
    )
    environment = {**ENVIRONMENT, "PYTHONPATH": str(tmp_path / "site")}
    words = ["-m", "pytest", "--strict-markers", "-p", "no:jaxtyping"]
    status, out, _ = python(*words, folder=tmp_path / "work", env=environment)
    assert (status, "= tfshapecheck =" in out) == (0, False), out


def test_the_pre_commit_hook_is_a_command_of_ours():
    entry = re.search(r"entry: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())[1]
    options = cli.parse([*shlex.split(entry), "a.py", "b.py"])
    assert (options.command, options.paths) == ("verify", ["a.py", "b.py"])
