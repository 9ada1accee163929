"""`tfshapecheck infer`: contracts from a run."""

from __future__ import annotations

import argparse
import contextlib
import difflib
import importlib.util
import io
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfshapecheck.commands import programs
from tfshapecheck.commands.errors import CommandError

if TYPE_CHECKING:
    from tfshapecheck.analysis.inferring.recording import Recorder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="change the files as the diff shows")
    programs.add_arguments(parser)


def infer(options: argparse.Namespace) -> int:
    """Run a script or a module, and propose a contract for each function that took tensors."""
    program = programs.chosen(options)
    if not importlib.util.find_spec("libcst"):
        raise CommandError("it needs libcst. Install that with: pip install libcst")
    root, out, err = Path.cwd().resolve(), sys.stdout, sys.stderr
    script = None if program.is_module or program.target == "-" else Path(program.target).resolve()
    if script and not script.is_relative_to(root):
        root = script if script.is_dir() else script.parent

    def recording() -> Recorder:
        from tfshapecheck.analysis.inferring import recording, sources

        return recording.Recorder(sources.Project(root, script))

    status, recorder = programs.run(program, recording)
    if status:
        print("tfshapecheck infer: the program failed, so nothing is inferred", file=err)
        return status
    if recorder is None:
        raise CommandError("the program never imported TensorFlow")
    if recorder.was_displaced:
        raise CommandError("the program set a profiler of its own, which hid its calls")
    return conclude(recorder, root, options.write, out, err)


def conclude(recorder: Recorder, root: Path, is_written: bool, out: Any, err: Any) -> int:
    """Prints the diff and the summary, and perhaps changes the files. Gives the exit status."""
    from tfshapecheck.analysis.inferring import contracts, rewriting

    found, status = contracts.infer(recorder), 0
    for path, source in sorted(recorder.project.sources.items()):
        own = {one: new for one, new in found.contracts.items() if one.source is source}
        if not own:
            continue
        try:
            data = rewriting.rewritten(source, own)
            if is_written:
                _replace(path, source.data, data)
        except (OSError, ValueError) as error:
            status = 1
            for one in own:
                del found.contracts[one]
                found.skipped[one] = f"its file is left alone: {error}"
        else:
            with contextlib.suppress(ValueError, BrokenPipeError):  # closed
                out.flush()
                out.buffer.write(_diff(path.relative_to(root), source.data, data))
                out.flush()
    for one, reason in found.skipped.items():
        place = f"{one.source.path.relative_to(root)}:{one.node.lineno}"
        print(f"{place}: {one.node.name} has no contract: {reason}", file=err)
    new, old = len(found.contracts), len(found.existing)
    total = new + old + len(found.skipped)
    verb = "have" if is_written or not new else "would have"
    print(
        f"tfshapecheck: {new + old} of the {total} functions that ran on tensors {verb} a contract"
        f" ({new} new). {len(found.without_tensors)} more took no tensor."
        + " Add --write to change the files."
        * (verb != "have"),
        file=err,
    )
    return status


def _diff(path: Path, old: bytes, new: bytes) -> bytes:
    """In the file's own encoding and line endings, so that `git apply` takes it."""
    before, after = (io.BytesIO(one).readlines() for one in (old, new))
    old_name, new_name = (os.fsencode(f"{side}/{path.as_posix()}") for side in "ab")
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, old_name, new_name)
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(one if one.endswith(b"\n") else one + ending for one in lines)


def _replace(path: Path, old: bytes, new: bytes) -> None:
    """Whole, or not at all."""
    if path.read_bytes() != old:
        raise ValueError("it changed during the run")
    if not os.access(path, os.W_OK):
        raise ValueError("it is read-only")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(new)
        shutil.copymode(path, draft)
        draft.replace(path)
