"""`tfshapecheck verify`: source files, packages, Keras files and SavedModels."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import tfshapecheck as sc
from tfshapecheck import importing
from tfshapecheck.commands import errors, output, sources
from tfshapecheck.commands.errors import CommandError, UsageError
from tfshapecheck.core.errors import one_line

if TYPE_CHECKING:
    from tfshapecheck.analysis.report import Report

# To import one of these would run a program or a build.
_NEVER_IMPORTED = ("__main__.py", "setup.py", "conftest.py")


@dataclass
class _Result:
    path: str
    reports: list[Report] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # the names, by reason
    failure: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a .py or .keras file, a SavedModel, or a folder"
    )
    output.add_arguments(parser)
    parser.add_argument(
        "--json", action="store_const", dest="format", const="json", help="short for --format json"
    )


def verify(options: argparse.Namespace) -> int:
    """Find shape bugs with no data. This imports each .py file, and so runs its top level."""
    importing.quieten_tensorflow()
    paths = list(dict.fromkeys(one for path in options.paths for one in _found(Path(path))))
    paths.sort(key=lambda path: path.suffix == ".keras")  # after the code of their layers
    results = []
    with output.opened(options, sys.stdout, options.paths) as printer, sources.Importer() as files:
        notes = output.Printer("github" if printer.format == "github" else "full", sys.stderr)
        for index, path in enumerate(paths, 1):
            if len(paths) > 1:
                notes.lines([f"[{index}/{len(paths)}] {path}"])
            results.append(result := _Result(str(path)))
            # What the code prints must not get into the report.
            with contextlib.redirect_stdout(sys.stderr), _failure_kept(result):
                _verify(path, result, files, options)
            if result.failure:
                notes.lines([f"tfshapecheck verify: {result.failure}"])
        return _show(results, printer, options.strict)


def _found(path: Path) -> list[Path]:
    """What there is to verify in a folder, at any depth. Anything else stands for itself."""
    found: list[Path] = []
    walk = os.walk(path, onerror=lambda error: found.append(Path(error.filename)))
    for folder, folders, names in walk:
        if is_export := bool({"saved_model.pb", "saved_model.pbtxt"} & set(names)):
            found.append(Path(folder))
        is_foreign = is_export or "pyvenv.cfg" in names or "conda-meta" in folders
        folders[:] = [] if is_foreign else sorted(one for one in folders if one[0] != ".")
        names = [] if is_foreign else sorted(one for one in names if one[0] != ".")
        found += [Path(folder, name) for name in names if name.endswith((".py", ".keras"))]
    return found or [path]


@contextlib.contextmanager
def _failure_kept(result: _Result) -> Iterator[None]:
    try:
        yield
    except (UsageError, importing.NoTensorFlowError):
        raise
    except CommandError as error:
        result.failure = f"{result.path}: {error}"
    except Exception as error:
        result.failure = f"{result.path}: {one_line(error)}"


def _verify(
    path: Path, result: _Result, files: sources.Importer, options: argparse.Namespace
) -> None:
    if not os.access(path, os.R_OK):
        raise CommandError("permission denied" if path.exists() else "no such file or folder")
    if not (path.is_dir() or path.suffix in (".py", ".keras")):
        raise CommandError("give a .py or .keras file, a package, or the folder of a SavedModel")
    if path.name in _NEVER_IMPORTED:
        result.skipped["to import it would run it"] = [path.name]
        return
    # The file comes first, as it may set TensorFlow up.
    module = files.imported(path) if path.suffix == ".py" and path.is_file() else None
    importing.require_tensorflow()
    from tfshapecheck.analysis import exports, modules, silencing

    with errors.settings_as_usage():
        silencer = silencing.Silencer(options.ignore)
        if module:
            reports, result.skipped = modules.verify_module(module, options.batch)
        elif path.is_dir():
            try:
                reports = exports.verify_export(str(path), options.batch)
            except (OSError, sc.SpecError) as error:
                raise CommandError(str(error)) from error
        else:
            reports, result.skipped = modules.verify_all({path.stem: _loaded(path)}, options.batch)
        result.reports = [silencer.applied(report) for report in reports]


def _loaded(path: Path) -> object:
    import tensorflow as tf

    if not zipfile.is_zipfile(path):
        raise CommandError("this is no .keras file, which would be a zip archive")
    return tf.keras.models.load_model(str(path), compile=False, safe_mode=True)


def _show(results: Sequence[_Result], printer: output.Printer, strict: bool) -> int:
    """Writes the report, and returns the exit status."""
    reports = [(one.path, report) for one in results for report in one.reports]
    # Several functions may lead to one line. Only its file tells apart those that have no line.
    found = {(f, None if f.location else path): path for path, r in reports for f in r.findings}
    findings = [finding for finding, _ in found]
    failures = [one for one in results if one.failure]
    skipped = [(one.path, names, why) for one in results for why, names in one.skipped.items()]
    failed = bool(failures) or output.fails(findings, strict)
    printer.document(
        {
            "ok": not failed,
            "findings": [finding.to_dict() for finding in findings],
            "functions": [{**report.to_dict(), "path": path} for path, report in reports],
            "skipped": [
                {"path": path, "name": name, "reason": why}
                for path, names, why in skipped
                for name in names
            ],
            "failures": [{"path": one.path, "message": one.failure} for one in failures],
        }
    )
    if printer.format == "full":
        for path, report in reports:
            printer.text(f"{path}: " * (len(results) > 1) + f"{report}\n")
        printer.lines([output.concise(*one) for one in found if len(reports) > 1])
    else:
        for finding, file in found:
            printer.finding(finding, file)
    if printer.format == "github":
        for one in failures:
            printer.annotation("error", str(one.failure), one.path, title="tfshapecheck")
    printer.lines(
        [f"skipped in {path}: {', '.join(names)} ({why})" for path, names, why in skipped]
    )
    if len(failures) < len(results):
        parts = [f"{output.tally(findings)} in {output.counted(len(reports), 'function')}"]
        parts += [f"{sum(len(names) for _, names, _ in skipped)} skipped"] * bool(skipped)
        parts += [f"{output.counted(len(failures), 'file')} failed"] * bool(failures)
        printer.lines([f"tfshapecheck: {'; '.join(parts)}"])
    return int(failed)
