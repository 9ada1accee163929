"""What one watch has found, each thing once, and the telling of it."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterable
from typing import TextIO

from tfshapecheck.analysis import locations, rendering
from tfshapecheck.analysis.report import ERROR, Finding, LineShape, Report
from tfshapecheck.analysis.silencing import Silencer, SilencingError
from tfshapecheck.analysis.watching import holders
from tfshapecheck.analysis.watching.listing import WatchedReport
from tfshapecheck.core.report import Location
from tfshapecheck.runtime import callers

_MOST_SKIPPED = 20


class Ledger:
    def __init__(self, silencer: Silencer, on_finding: Callable[[Finding], object] | None) -> None:
        self.thread: int | None = None  # that which has opened the block, while that lasts
        # As it was then: the program may put another in its place, to catch its own output.
        self.stderr: TextIO = sys.stderr
        self.shapes: dict[Location, LineShape] = {}
        self._silencer, self._on_finding = silencer, on_finding
        self._findings: dict[object, Finding] = {}
        self._silenced: dict[object, Finding] = {}
        self._skipped: dict[str, None] = {}
        self._untold: list[Finding] = []

    def report(self) -> Report:
        return WatchedReport(
            "watch",
            tuple(self._findings.values()),
            shapes=tuple(self.shapes.values()),
            skipped=tuple(self._skipped),
            silenced=tuple(self._silenced.values()),
        )

    def take(self, findings: Iterable[Finding]) -> None:
        for finding in map(self.placed, findings):
            key = finding.kind, finding.location
            if key in self._findings:
                if finding.severity == ERROR != self._findings[key].severity:
                    self._findings[key] = finding
            elif self._is_silenced(finding):
                self._silenced.setdefault(key, finding)
            else:
                self._findings[key] = finding
                self._untold.append(finding)

    def placed(self, finding: Finding) -> Finding:
        """A replica's thread, or a loaded function, may have no line of the user's."""
        if finding.location:
            return finding
        opener = holders.users_frame(sys._current_frames().get(self.thread or 0))
        return dataclasses.replace(finding, location=callers.here() or holders.location(opener))

    def skip(self, error: Exception, what: str | None = None) -> None:
        if len(self._skipped) < _MOST_SKIPPED:
            with contextlib.suppress(RecursionError):
                what = what or f"an op or a function at {callers.here() or 'an unknown line'}"
                self._skipped[f"{what}, because of {type(error).__name__}: {error}"] = None

    def untold(self) -> list[Finding]:
        found, self._untold = self._untold, []
        return found

    def tell(self, finding: Finding) -> None:
        try:
            if self._on_finding:
                self._on_finding(finding)
            else:
                self._print(finding.text())
        except Exception as error:
            self.skip(error, "on_finding")

    def sum_up(self) -> None:
        if self._on_finding is None and (self._findings or self._skipped):
            brief = Report("summary", tuple(self._findings.values()))
            lines = [rendering.headline(brief), *(f"{one} [{one.kind}]" for one in brief.findings)]
            self._print("\n  ".join([*lines, *(f"skipped: {one}" for one in self._skipped)]))

    def _is_silenced(self, finding: Finding) -> bool:
        at = finding.location
        if at and finding.severity != ERROR and locations.is_installed(at.file):
            return True
        try:
            return self._silencer.silences(finding)
        except SilencingError as error:
            self.skip(error, "a way of silencing findings")
            return False

    def _print(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError, AttributeError):  # closed, or None
            self.stderr.write(f"tfshapecheck: {text}\n")
            self.stderr.flush()
