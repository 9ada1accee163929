"""`pytest --shapecheck`. pytest loads this in every project: without the flag it does nothing."""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from tfshapecheck.commands import output, programs

MARKER = "no_shapecheck"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tfshapecheck")
    group.addoption("--shapecheck", action="store_true", help="fail a test that meets a shape bug")
    group.addoption("--shapecheck-strict", action="store_true", help="and on a warning too")


def pytest_configure(config: pytest.Config) -> None:
    about = "have --shapecheck pass over this test, or only over these kinds of finding."
    config.addinivalue_line("markers", f"{MARKER}(*kinds): {about}")
    if (strict := config.getoption("shapecheck_strict")) or config.getoption("shapecheck"):
        config.pluginmanager.register(_Watching(strict))


def _watch(ignore: Sequence[str]) -> Any:
    from tfshapecheck.analysis.watching import watch

    return watch(ignore=ignore, on_finding=lambda _: None)  # the test's report shows them


class _Watching:
    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._watched: Any = None  # of the test that has just run
        self._tests: dict[str, list[str]] = {}  # by each line of the summary

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        marks = list(item.iter_markers(MARKER))
        if any(not mark.args for mark in marks):
            yield
            return
        ignore = [kind for mark in marks for kind in mark.args]
        deferred = programs.Deferred(functools.partial(_watch, ignore))
        deferred.__enter__()
        outcome = yield
        deferred.__exit__(*(outcome.excinfo or (None, None, None)))  # a shape error is a finding
        self._watched = deferred.value

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        watched, self._watched = self._watched, None
        findings = watched.report.findings if watched else ()
        text = "\n".join(map(output.full, findings))
        has_failed = call.excinfo is not None
        if not has_failed and output.fails(findings, self._strict):
            try:
                pytest.fail(text, pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        report = (yield).get_result()
        if watched:
            # Plain text on the report, which xdist carries to the main process.
            skipped = [output.printable(f"skipped: {one}") for one in watched.report.skipped]
            report.shapecheck = [*map(output.concise, findings), *skipped]
        if has_failed and findings:
            report.sections.append(("tfshapecheck", text))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for line in getattr(report, "shapecheck", ()):
            self._tests.setdefault(line, []).append(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("tfshapecheck")
        for line, tests in sorted(self._tests.items()):
            others = f" and {len(tests) - 1} more" * (len(tests) > 1)
            terminalreporter.line(f"{line}\n    in {output.printable(min(tests))}{others}")
        if not self._tests:
            terminalreporter.line("no findings")
