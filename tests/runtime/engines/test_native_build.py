"""Building, caching and finding the library. A script stands in for the compiler, to be quick."""

import concurrent.futures
import json
import os
import pathlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import hatchling.build
import pytest
import tensorflow as tf

from tests.paths import ROOT
from tfshapecheck.commands import cli
from tfshapecheck.runtime.engines.native import building, flags, loading

# Writes its output in two halves. What $ON_LINK says happens between those of the library.
COMPILER = """
for output; do :; done
echo "$1" >> "$(dirname "$0")/calls"
printf 'half' > "$output"
if [ "$1" = -shared ]; then eval "$ON_LINK"; fi
printf ' and half' >> "$output"
"""


@pytest.fixture
def links(tmp_path, monkeypatch):
    """Gives an empty cache and the stand-in compiler. Call it for the number of links so far."""
    (tmp_path / "compiler").write_text(COMPILER)
    monkeypatch.setenv("CXX", shlex.join(["sh", str(tmp_path / "compiler")]))
    monkeypatch.setenv("TFSHAPECHECK_CACHE", str(tmp_path / "a cache"))
    return lambda: (tmp_path / "calls").read_text().count("-shared")


def command(*arguments):
    return cli.main(cli.parse(["tfshapecheck", *map(str, arguments)]))


def load_afresh():
    loading._load.__wrapped__()


def test_the_command_shows_progress_and_builds_once(links, capsys):
    assert command("build-ops") == 0
    shown = capsys.readouterr()
    assert pathlib.Path(shown.out.strip()).read_text() == "half and half"
    assert "compiling xla_kernels.cc" in shown.err
    assert command("build-ops") == 0
    assert capsys.readouterr() == (shown.out, "")
    assert links() == 1
    assert command("build-ops", "--force") == 0
    assert links() == 2


def test_builds_at_once_share_one_result(links, monkeypatch):
    monkeypatch.setenv("ON_LINK", "sleep 0.3")
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        texts = list(pool.map(lambda _: building.build_ops().read_text(), range(3)))
    assert texts == ["half and half"] * 3
    assert links() == 1


def test_a_killed_build_leaves_no_library_and_the_next_one_tidies_up(links):
    killed = subprocess.run(
        [sys.executable, "-m", "tfshapecheck", "build-ops"],
        cwd=ROOT,
        env={**os.environ, "ON_LINK": "kill -9 $PPID; exit"},
        capture_output=True,
    )
    assert killed.returncode == -signal.SIGKILL
    library = building.library_path()
    assert not library.exists()
    assert any(path.is_dir() for path in library.parent.iterdir())
    assert building.build_ops().read_text() == "half and half"
    assert not any(path.is_dir() for path in library.parent.iterdir())


def test_a_failed_build_shows_why_and_keeps_the_library_before_it(links, monkeypatch, capsys):
    library = building.build_ops()
    monkeypatch.setenv("ON_LINK", "echo no room >&2; exit 3")
    assert command("build-ops", "--force") == 1
    assert "no room" in capsys.readouterr().err
    assert library.read_text() == "half and half"


@pytest.mark.parametrize(
    ("compiler", "says"),
    [
        ("no-such-compiler", "called no-such-compiler. Install one, as with `sudo"),
        ("'g++", "CXX is not a command"),
    ],
)
def test_a_missing_compiler_is_named_and_nothing_is_cached(
    links, monkeypatch, capsys, compiler, says
):
    monkeypatch.setenv("CXX", compiler)
    assert command("build-ops") == 1
    assert says in capsys.readouterr().err
    assert not os.path.exists(os.environ["TFSHAPECHECK_CACHE"])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("build-ops po.cc --output op.so", "there is no file po.cc"),
        ("build-ops op.cc --output op.cc", "op.cc is named like a source"),
        ("build-ops --output op.cc more.cc", "op.cc is named like a source"),
        ("build-ops op.cc --output out", "out is a folder"),
        ("build-ops op.cc --output build/op.so", "there is no folder build for op.so"),
        ("header Op x=n --output build/op.h", "No such file or directory: 'build/op.h'"),
        ("verify op.cc", "op.cc: give a .py or .keras file"),
        ("verify out", "SavedModel file does not exist at: out"),
    ],
)
def test_a_wrong_path_is_named_and_no_file_changes(
    links, tmp_path, monkeypatch, capsys, arguments, says
):
    def files():
        return {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")}

    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    for name in ("op.cc", "more.cc"):
        (tmp_path / name).write_text("source")
    before = files()
    assert command(*arguments.split()) == 1
    assert says in capsys.readouterr().err
    assert files() == before
    assert command("build-ops", "op.cc", "more.cc", "--output", "out/op.so") == 0


@pytest.mark.parametrize("name", ["build-ops", "flags"])
@pytest.mark.parametrize(
    ("change", "says"),
    [
        (("platform.system", lambda: "Windows"), "cannot be built on Windows"),
        (("tensorflow.sysconfig.get_lib", lambda: "nowhere"), "without the library"),
    ],
)
def test_a_platform_that_cannot_build_is_named(links, monkeypatch, capsys, name, change, says):
    with monkeypatch.context() as patch:
        patch.setattr(*change)
        assert command(name) == 1
    assert says in capsys.readouterr().err
    assert not os.path.exists(os.environ["TFSHAPECHECK_CACHE"])
    assert command(name) == 0


def test_the_flags_are_those_of_a_build(capsys):
    assert command("flags") == 0
    shown = json.loads(capsys.readouterr().out)
    assert [shown["compile"], shown["link"]] == list(flags.flags())
    assert pathlib.Path(shown["include"], "custom_ops/contract.h").exists()


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_has_help_and_refuses_a_typo(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        command(name, "--help")
    assert f"usage: tfshapecheck {name}" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        command(name, "--ouptut", "word")
    assert re.search("unrecognized arguments: .*--ouptut", capsys.readouterr().err)


def test_sources_need_an_output(links, capsys):
    assert command("build-ops", "my_op.cc") == 2
    assert "--output" in capsys.readouterr().err


def test_a_missing_or_damaged_library_is_named_with_the_fix(links):
    with pytest.raises(RuntimeError, match=r"not built .* Run `tfshapecheck build-ops`"):
        load_afresh()
    building.build_ops()
    with pytest.raises(RuntimeError, match="Run `tfshapecheck build-ops --force`"):
        load_afresh()


@pytest.mark.parametrize("fact", ["VERSION", "GIT_VERSION", "COMPILER_VERSION"])
def test_a_library_for_another_tensorflow_is_not_loaded(links, monkeypatch, fact):
    building.build_ops()
    monkeypatch.setattr(tf.version, fact, "another")
    with pytest.raises(RuntimeError, match="not built for TensorFlow"):
        load_afresh()


@pytest.mark.parametrize("name", ["program.h", "ops.cc"])
def test_the_cache_is_keyed_by_the_sources_and_not_by_their_place(tmp_path, monkeypatch, name):
    original = building.library_path()
    shutil.copytree(building.INCLUDE / "custom_ops", tmp_path / "custom_ops")
    monkeypatch.setattr(building, "INCLUDE", tmp_path)
    assert building.library_path() == original
    with (tmp_path / "custom_ops" / name).open("a") as file:
        file.write("\n")
    assert building.library_path() != original


def test_the_wheel_carries_the_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / hatchling.build.build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path)
    library = building.library_path()
    run = [sys.executable, "-m", "tfshapecheck", "build-ops"]
    # The same key, so the same sources, and found inside the package.
    assert subprocess.check_output(run, cwd=tmp_path, text=True).strip() == str(library)
    assert (tmp_path / "tfshapecheck/custom_ops/xla_kernels.cc").exists()
