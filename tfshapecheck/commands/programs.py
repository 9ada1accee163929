"""Runs a script or a module as `python` would, inside a context that needs TensorFlow."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import importlib.machinery
import os
import pkgutil
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Generic, NamedTuple, TypeVar

from tfshapecheck import importing
from tfshapecheck.commands.errors import CommandError, UsageError

T = TypeVar("T")

INTERRUPTED = -signal.SIGINT  # the status after Ctrl-C; `cli.start` then ends by that signal


class Program(NamedTuple):
    target: str  # a file, a folder with a __main__.py, "-" for standard input, or a module's name
    arguments: list[str]
    is_module: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """All that follows the script or the module belongs to it."""
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module in place of a script"
    )
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]", help="as you give to python"
    )


def chosen(options: argparse.Namespace) -> Program:
    words = options.program[options.program[:1] == ["--"] :]
    if not words:
        raise UsageError("give a script to run, or -m and a module")
    program = Program(words[0], words[1:], options.is_module)
    if not (program.is_module or program.target == "-" or os.access(program.target, os.R_OK)):
        why = "permission denied" if os.path.exists(program.target) else "there is no such file"
        raise UsageError(f"cannot open {program.target}: {why}")
    return program


class Deferred(contextlib.ExitStack, Generic[T]):
    """Enters a context once TensorFlow is imported, so that a program can first set it up."""

    value: T | None = None  # what the context gave, if it was ever entered

    def __init__(self, make: Callable[[], AbstractContextManager[T]]) -> None:
        super().__init__()
        self._make = make

    def __enter__(self) -> Deferred[T]:
        self.callback(importing.when_imported("tensorflow", self._start))
        return self

    def _start(self) -> None:
        importing.require_tensorflow()
        self.value = self.enter_context(self._make())


def run(program: Program, make: Callable[[], AbstractContextManager[T]]) -> tuple[int, T | None]:
    """Runs `program` inside `make()`, from the moment that it has imported TensorFlow.

    The program takes over `sys.argv`, `sys.path[0]` and `__main__` for good, as its exit handlers
    may need them. An exception passes through the context, after Python's own report of it.

    Returns:
        The program's exit status, and the context's value: None if it never used TensorFlow.
    """
    status, raised, process = 0, None, os.getpid()
    threads, deferred = set(threading.enumerate()), Deferred(make)
    try:
        with deferred:
            try:
                _start(program)
            except CommandError:  # from the context, in the middle of the program's import
                raise
            except BaseException as error:
                status, raised = _reported(error), error
                raise
            finally:
                if any(not one.daemon for one in set(threading.enumerate()) - threads):
                    threading._shutdown()  # type: ignore[attr-defined]  # a join would hang on pools
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BaseException as error:
        if error is not raised:
            raise
    if os.getpid() != process:  # a fork has reached the program's end, and must not report too
        sys.exit(status)
    return status, deferred.value


def _start(program: Program) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.argv = ["-m" if program.is_module else program.target, *program.arguments]
    path = os.path.join(os.getcwd(), program.target)
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]  # what python itself calls
    if program.is_module:
        _search_first(os.getcwd())
        run_module(program.target)
    elif program.target == "-":
        _search_first("")
        exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), vars(main))
    elif pkgutil.get_importer(path):  # a folder or a zip file
        sys.path[: not _has_safe_path()] = [path]
        run_module("__main__", alter_argv=False)
    else:
        _search_first(os.path.dirname(os.path.realpath(path)))
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __loader__=loader, __cached__=None)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _has_safe_path() -> bool:
    return getattr(sys.flags, "safe_path", False)


def _search_first(folder: str) -> None:
    if not _has_safe_path():
        sys.path[0] = folder  # in place of the folder of our own command


def _reported(error: BaseException) -> int:
    """Says what Python says when a program ends by `error`, and returns its status."""
    if isinstance(error, SystemExit):
        if isinstance(error.code, int | None):
            return (error.code or 0) % 256
        print(error.code, file=sys.stderr)
        return 1
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
