"""Leaves out the findings that an argument, a comment or `pyproject.toml` tells us to ignore."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import functools
import re
import sys
import tokenize
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tfshapecheck.analysis import locations
from tfshapecheck.analysis.report import SEVERITIES, Finding, Report
from tfshapecheck.core.report import Location

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_COMMENT = re.compile(r"#\s*tfshapecheck:\s*ignore\b\s*(?:\[([^\]]*))?")
_ON_ASSERTS = ("untied-assert", "dropped-assert")


class SilencingError(ValueError):
    """What should be ignored is not stated in a way that we can read."""


class _Settings(NamedTuple):
    folder: Path
    everywhere: frozenset[str]
    by_path: Mapping[str, frozenset[str]]


class Silencer:
    """Reads each file once, so make one for each run.

    Raises:
        SilencingError: For an unknown kind or a malformed table, now or when a file is first read.
    """

    def __init__(self, ignore: str | Iterable[str] = ()) -> None:
        self._kinds = _kinds([ignore] if isinstance(ignore, str) else ignore, "ignore")
        self._comments = functools.cache(_comments)
        self._settings = functools.cache(_settings)
        self._own = self._settings(Path.cwd())

    def applied(self, report: Report) -> Report:
        """`report`, with what is ignored moved from `findings` to `silenced`."""
        silenced = tuple(filter(self.silences, report.findings))
        kept = tuple(one for one in report.findings if one not in silenced)
        return dataclasses.replace(report, findings=kept, silenced=(*report.silenced, *silenced))

    def silences(self, finding: Finding) -> bool:
        kind, at = finding.kind, finding.location
        if kind in self._kinds or (at and kind in _ON_ASSERTS and locations.is_installed(at.file)):
            return True
        return kind in self._by_settings(at) or bool(at and kind in self._by_comments(at))

    def _by_comments(self, at: Location) -> set[str]:
        found: set[str] = set()
        for listed in self._comments(at.file).get(at.line, ()):
            names = [*SEVERITIES] if listed is None else map(str.strip, listed.split(","))
            found |= _kinds(names, f"the comment at {locations.place(at)}")
        return found

    def _by_settings(self, at: Location | None) -> frozenset[str]:
        """The nearest table above the file counts, or else the one above the working folder."""
        file = Path(at.file if at else "")
        settings = (self._settings(file.parent) if file.is_absolute() else None) or self._own
        if settings is None:
            return frozenset()
        if file.is_relative_to(settings.folder):
            file = file.relative_to(settings.folder)
        paths = [file.name, *(one.as_posix() for one in (file, *file.parents))] if at else []
        return settings.everywhere.union(
            *(kinds for glob, kinds in settings.by_path.items() if fnmatch.filter(paths, glob))
        )


def _kinds(names: Any, where: str) -> frozenset[str]:
    if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
        raise SilencingError(f"{where} must be a list of kinds of finding, not {names!r}")
    names = list(names)
    for name in names:
        if not (isinstance(name, str) and name in SEVERITIES):
            known = ", ".join(sorted(SEVERITIES))
            raise SilencingError(f"{where} names {name!r}, but the kinds of finding are {known}")
    return frozenset(names)


def _comments(file: str) -> dict[int, list[str | None]]:
    """By line, what is in the brackets of each comment. One covers all lines of its statement."""
    lines, found, start = locations.lines(file), {}, 0
    if not any("tfshapecheck:" in line for line in lines):
        return {}
    listed: list[str | None] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):  # edited since it ran
        for token in tokenize.generate_tokens(iter(lines).__next__):
            if token.type == tokenize.COMMENT and start:
                listed += [match[1] for match in _COMMENT.finditer(token.string)]
            elif token.type == tokenize.NEWLINE:
                found.update(
                    dict.fromkeys(range(start, token.start[0] + 1) if start else (), listed)
                )
                start, listed = 0, []
            elif token.string.strip() and token.type != tokenize.COMMENT:
                start = start or token.start[0]
    return found


def _settings(start: Path) -> _Settings | None:
    for folder in (start, *start.parents):
        file = folder / "pyproject.toml"
        try:
            content = file.read_bytes()
        except OSError:
            continue
        if b"tfshapecheck" in content and (table := _table(file, content)) is not None:
            where = f"in [tool.tfshapecheck] of {file}"
            by_path = table.pop("per-file-ignores", {})
            everywhere = _kinds(table.pop("ignore", ()), f"ignore {where}")
            if table:
                known = "the keys are ignore and per-file-ignores"
                raise SilencingError(f"{next(iter(table))!r} {where} is unknown: {known}")
            if not isinstance(by_path, dict):
                raise SilencingError(f"per-file-ignores {where} must be a table of paths")
            by_path = {Path(k).as_posix(): _kinds(v, f"{k!r} {where}") for k, v in by_path.items()}
            return _Settings(folder, everywhere, by_path)
    return None


def _table(file: Path, content: bytes) -> dict[str, Any] | None:
    try:
        tools = tomllib.loads(content.decode("utf-8-sig")).get("tool")
    except ValueError as error:
        raise SilencingError(f"{file} is not valid TOML: {error}") from None
    table = tools.get("tfshapecheck") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise SilencingError(f"tool.tfshapecheck of {file} must be a table")
    return table
