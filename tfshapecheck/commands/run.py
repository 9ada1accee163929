"""`tfshapecheck run`: a program under `watch`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from tfshapecheck.commands import errors, output, programs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    programs.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    """Run a script or a module as python would, and report the shape bugs that it meets."""
    program, folder = programs.chosen(options), os.getcwd()
    with output.opened(options, sys.stderr, [program.target]) as printer:
        screen = output.Printer("full", sys.stderr) if options.output else printer

        @contextlib.contextmanager
        def watching() -> Iterator[Any]:
            from tfshapecheck.analysis.watching import watch

            with errors.settings_as_usage():
                it = watch(ignore=options.ignore, batch=options.batch, on_finding=screen.finding)
            with it:
                yield it

        status, watched = programs.run(program, watching)
        with contextlib.suppress(ValueError, OSError, AttributeError):  # the program has closed it
            sys.stdout.flush()
        with _back_in(folder):
            report = watched and watched.report
            findings = report.findings if report else ()
            skipped = report.skipped if report else ["the program never imported TensorFlow"]
            failed = output.fails(findings, options.strict)
            content = report.to_dict() if report else {"findings": [], "skipped": skipped}
            printer.document(content | {"name": program.target, "ok": not failed, "status": status})
            closing = [f"skipped: {one}" for one in skipped]
            closing.append(f"tfshapecheck: {output.tally(findings)}")
            if options.output:
                for finding in findings:
                    printer.finding(finding)
                printer.lines(closing)
            if findings and screen.format != "github":  # which would annotate each line twice
                screen.lines(["", *map(output.concise, findings)])
            screen.lines(closing)
    return status or int(failed)


@contextlib.contextmanager
def _back_in(folder: str) -> Iterator[None]:
    """Paths are shown from where the command began. Exit handlers get the program's folder back."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # it may have been deleted
            stack.callback(os.chdir, os.getcwd())
        with contextlib.suppress(OSError):
            os.chdir(folder)
        yield
