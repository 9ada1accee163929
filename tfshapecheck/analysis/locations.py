"""How a report names a line of code, and finds its text."""

from __future__ import annotations

import linecache
import os
import re

from tfshapecheck.core.report import Location

_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")


def is_installed(file: str) -> bool:
    return bool(_INSTALLED.match(file))


def place(location: Location) -> str:
    """From its package if it is installed, or from the working folder if it is in there."""
    file = _INSTALLED.sub("", location.file).removeprefix(os.path.join(os.getcwd(), ""))
    return f"{file}:{location.line}"


def lines(file: str) -> list[str]:
    """Nothing for a bare name: the working folder may hold another file of that name."""
    if not (os.path.dirname(file) or file in linecache.cache):
        return []
    linecache.checkcache(file)
    return linecache.getlines(file)


def source(location: Location) -> str | None:
    return "".join(lines(location.file)[location.line - 1 : location.line]).strip() or None
