"""Turns a shape error that stopped tracing into a finding."""

from __future__ import annotations

import re
import traceback

from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.report import Location
from tfshapecheck.inference.records import parsed
from tfshapecheck.runtime.callers import is_users_frame
from tfshapecheck.runtime.errors import ShapeError

# The words of an op's shape function, and those of Keras's tests of a layer's inputs.
_ABOUT_SHAPES = re.compile(
    r"with input shapes|Invalid input shape|is incompatible with the layer: (?!expected dtype)"
)
# The type, a node's name, its attributes and inputs, and a terminal's bold type.
_CLUTTER = re.compile(
    r"^ValueError: |\{\{node [^}]*\}\} = |(?<=\w)\[\w+=.*\]\(.*\)(?=' with)|\x1b\[\dm"
)
_QUOTED_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')


def finding(error: ValueError) -> Finding | None:
    """None if the error is about something else."""
    lines = [line.strip() for line in str(error).splitlines()]
    if isinstance(error, ShapeError):
        places = re.findall(r"(?:contract at|called from) ([^\s,]+)", lines[-1])
        return Finding(
            "never",
            lines[0],
            error.contract_at or error.called_from or parsed(next(iter(places), None)),
        )
    message = next(filter(_ABOUT_SHAPES.search, lines), None)
    if message is None:
        return None
    # AutoGraph moves the user's frames from the traceback into the message.
    frames = [
        (one.filename, one.lineno, one.name) for one in traceback.extract_tb(error.__traceback__)
    ]
    frames += _QUOTED_FRAME.findall(str(error))
    own = [Location(file, int(at or 0)) for file, at, name in frames if is_users_frame(file, name)]
    return Finding("never", _CLUTTER.sub("", message), own[-1] if own else None)
