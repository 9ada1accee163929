"""Findings in the form that suits their reader: a person, an editor, a program or GitHub."""

from __future__ import annotations

import argparse
import collections
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from tfshapecheck.commands.errors import UsageError

if TYPE_CHECKING:
    from tfshapecheck.analysis.report import Finding

FORMATS = ("full", "concise", "json", "github")

# What could steer a terminal, break a line or turn text around.
_CONTROLS = re.compile(r"[\x00-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_STYLES = {
    r"(?m)(?:^|(?<=: ))error(?=:)": "bold red",
    r"(?m)(?:^|(?<=: ))warning(?=:)": "bold yellow",
    r"(?m)^ *\S+:\d+(?=: )": "bold",
    r"(?m)^ +> .*": "cyan",
    r"(?m)^ +fix:": "green",
    r"(?m)^skipped.*| \[[a-z-]+\]$": "dim",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="full", help="by default, full")
    parser.add_argument("--output", metavar="FILE", help="write the report there")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on a warning too")
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="KIND", help="a kind of finding to omit"
    )
    parser.add_argument("--batch", metavar="NAME", help="the batch axis, if not b, B or batch")


def fails(findings: Iterable[Finding], strict: bool) -> bool:
    return any(strict or one.severity == "error" for one in findings)


def tally(findings: Iterable[Finding]) -> str:
    counts = collections.Counter(one.severity for one in findings)
    return ", ".join(counted(n, noun) for noun, n in sorted(counts.items())) or "no findings"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def printable(line: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], line)


def concise(finding: Finding, path: str | None = None) -> str:
    """`path` is the file that was verified, for a finding that has no line."""
    return printable(f"{path}: " * bool(path and not finding.place) + f"{finding} [{finding.kind}]")


def full(finding: Finding) -> str:
    return "\n".join(map(printable, finding.text().split("\n")))


class Printer:
    """Writes in one format, to one stream. In JSON it writes only the closing document."""

    def __init__(self, format: str, stream: TextIO) -> None:
        self.format, self._stream = format, stream
        self._root = os.path.join(os.environ.get("GITHUB_WORKSPACE") or os.getcwd(), "")

    def finding(self, finding: Finding, path: str | None = None) -> None:
        if self.format == "github":
            at = finding.location
            where = {"file": at.file, "line": at.line} if at else {"file": path}
            text = finding.message + finding.text().removeprefix(f"{finding} [{finding.kind}]")
            self.annotation(finding.severity, text, **where, title=f"tfshapecheck: {finding.kind}")
        else:
            self.text(full(finding) if self.format == "full" else concise(finding, path))

    def annotation(self, severity: str, text: str, file: str | None, **more: object) -> None:
        def escaped(value: object, special: str) -> str:
            text = re.sub(f"[%\r\n{special}]", lambda found: f"%{ord(found[0]):02X}", str(value))
            return printable(text)

        fields = {"file": file and file.removeprefix(self._root), **more}
        listed = ",".join(f"{key}={escaped(value, ':,')}" for key, value in fields.items() if value)
        self._write(f"::{severity} {listed}::{escaped(text, '')}")

    def lines(self, lines: Sequence[str]) -> None:
        self.text("\n".join(map(printable, lines)))

    def text(self, text: str) -> None:
        if self.format == "json" or not text:
            return
        text = "\n".join(map(printable, text.split("\n")))
        if self.format == "github":  # it takes orders from any line that looks like one
            self._write(re.sub(r"(?m)^(\s*:):", r"\1 :", text).replace("##[", "## ["))
        else:
            self._write(self._coloured(text))

    def document(self, content: Mapping[str, Any]) -> None:
        if self.format == "json":
            self._write(json.dumps(content, indent=2))

    def _coloured(self, text: str) -> str:
        from rich.console import Console
        from rich.text import Text

        console = Console(file=self._stream, soft_wrap=True, force_jupyter=False)
        if not console.is_terminal:
            return text
        styled = Text(text)
        for pattern, style in _STYLES.items():
            styled.highlight_regex(pattern, style)
        with console.capture() as captured:
            console.print(styled, end="")
        return captured.get()

    def _write(self, text: str) -> None:
        for stream in (self._stream, sys.stderr):
            with contextlib.suppress(ValueError):  # the program has closed or rewrapped it
                encoding = getattr(stream, "encoding", None) or "utf-8"
                stream.write(f"{text}\n".encode(encoding, "backslashreplace").decode(encoding))
                stream.flush()
                return


@contextlib.contextmanager
def opened(
    options: argparse.Namespace, default: TextIO, inputs: Iterable[str]
) -> Iterator[Printer]:
    """Opens `--output` before the work starts, so that a wrong path costs no time."""
    if not options.output:
        yield Printer(options.format, default)
        return
    if options.output.endswith((".py", ".keras")) or os.path.realpath(options.output) in map(
        os.path.realpath, inputs
    ):
        raise UsageError(f"--output would overwrite {options.output}. Name a file for the report.")
    with open(options.output, "w", encoding="utf-8") as file:
        yield Printer(options.format, file)
