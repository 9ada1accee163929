"""Compiles the C++ ops, and keeps the result in the user's cache."""

from __future__ import annotations

import concurrent.futures
import hashlib
import os
import pathlib
import platform
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence

import filelock
import platformdirs
import tensorflow as tf

from tfshapecheck.runtime.engines.native import flags

Progress = Callable[[str], object]

_PACKAGE = pathlib.Path(__file__).resolve().parents[3]
# The folder that holds custom_ops/: the package in a wheel, and its parent in a checkout.
INCLUDE = _PACKAGE if (_PACKAGE / "custom_ops").is_dir() else _PACKAGE.parent
_SOURCES = ("xla_kernels.cc", "ops.cc", "values.cc")  # the slowest first
_MOST_JOBS = 4  # each takes a gigabyte or more


class BuildError(RuntimeError):
    """The C++ ops are not built, or cannot be."""

    ag_pass_through = True  # AutoGraph would turn it into a StagingError


def library_path() -> pathlib.Path:
    """Where the library for this TensorFlow and these sources is, once it is built."""
    folder = INCLUDE / "custom_ops"
    files = [*sorted(folder.glob("*.h")), *(folder / name for name in _SOURCES)]
    digest = hashlib.sha256(repr(flags.tensorflow_build()).encode())
    for file in [*files, pathlib.Path(flags.__file__)]:
        digest.update(file.read_bytes())
    cache = os.environ.get("TFSHAPECHECK_CACHE") or platformdirs.user_cache_dir("tfshapecheck")
    name = f"tensorflow-{tf.version.VERSION}-{digest.hexdigest()[:20]}"
    return pathlib.Path(cache).absolute() / name / "tfshapecheck_ops.so"


def build_ops(progress: Progress = lambda _: None, force: bool = False) -> pathlib.Path:
    """Builds the native engine's library, unless the cache has it."""
    library = library_path()
    if library.exists() and not force:
        return library
    _compiler()  # without one, leave the cache as it is
    library.parent.mkdir(parents=True, exist_ok=True)
    progress(f"Building for TensorFlow {tf.version.VERSION}. This takes a minute or two.")
    if (system := platform.system()) != "Linux":
        progress(f"The ops are tested on Linux only, and may not build on {system}.")
    with filelock.FileLock(library.with_suffix(".lock")):
        for abandoned in library.parent.glob(f".{library.name}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        if force or not library.exists():
            compile_library([INCLUDE / "custom_ops" / name for name in _SOURCES], library, progress)
    return library


def compile_library(
    sources: Sequence[pathlib.Path], library: pathlib.Path, progress: Progress = lambda _: None
) -> None:
    """Compiles `sources` for the installed TensorFlow. `library` appears whole or not at all."""
    _require_usable_paths(sources, library)
    compiler, options = _compiler(), flags.flags()
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix=f".{library.name}-", dir=library.parent) as work,
        concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_JOBS)) as pool,
    ):

        def compile_one(index: int) -> str:
            source, result = sources[index].absolute(), os.path.join(work, f"{index}.o")
            progress(f"  compiling {source.name}")
            _run([*compiler, *options.compile, f"-iquote{INCLUDE}", "-c", source, "-o", result])
            progress(f"  compiled {source.name} ({time.monotonic() - started:.0f} s)")
            return result

        objects = list(pool.map(compile_one, range(len(sources))))
        progress(f"  linking {library.name}")
        linked = pathlib.Path(work, library.name)
        _run([*compiler, "-shared", *objects, *options.link, "-o", linked])
        with linked.open("rb") as file:
            os.fsync(file.fileno())
        linked.replace(library)


def _require_usable_paths(sources: Sequence[pathlib.Path], library: pathlib.Path) -> None:
    for source in sources:
        if not source.is_file():
            raise BuildError(f"there is no file {source}")
        if source.suffix == library.suffix:
            raise BuildError(f"{library} is named like a source. Name a library, such as my_op.so.")
    if library.is_dir():
        raise BuildError(f"{library} is a folder. Name a library, such as {library / 'my_op.so'}.")
    if not library.parent.is_dir():
        raise BuildError(f"there is no folder {library.parent} for {library.name}")


def require_platform() -> None:
    """An op links to TensorFlow's shared libraries, which its builds for Windows lack."""
    if platform.system() == "Windows":
        problem = "on Windows; they can under WSL 2"
    elif not any(pathlib.Path(tf.sysconfig.get_lib()).glob("libtensorflow_cc*")):
        problem = "for this TensorFlow, which comes without the library libtensorflow_cc"
    else:
        return
    raise BuildError(
        f"C++ ops cannot be built {problem}. The stock engine, which is the default, needs none."
    )


def _compiler() -> list[str]:
    require_platform()
    try:
        command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    except ValueError as error:
        raise BuildError(f"CXX is not a command: {error}") from None
    if shutil.which(command[0]) is None:
        raise BuildError(
            f"there is no C++ compiler called {command[0]}. Install one, as with "
            "`sudo apt-get install g++`, or name yours in CXX; then run `tfshapecheck build-ops`. "
            "The stock engine needs none."
        )
    return command


def _run(command: Sequence[str | pathlib.Path]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BuildError(
            f"this command failed with status {done.returncode}:\n"
            f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}"
        )
