"""Turns a shape error that stopped tracing into a finding.

TensorFlow and Keras have no type for such an error, so here alone we go by a message's words.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator

import tensorflow as tf

from tfshapecheck.analysis import locations
from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.report import Location
from tfshapecheck.inference.records import parsed
from tfshapecheck.runtime.callers import is_users_frame
from tfshapecheck.runtime.errors import ShapeError

_TYPES = (ValueError, IndexError, tf.errors.InvalidArgumentError)
_ABOUT_SHAPES = re.compile(
    r"\b(shapes?|ranks?|dimensions?|dimensional|n?dims?|axis|axes|broadcast\w*|\d-?D)\b(?!=\()"
    r"|\b(in)?compatible with the layer\b(?!: expected dtype)|\btotal size\b",
    re.IGNORECASE,
)
# Then the specs say too little for this code, which is no fault of the code.
_ABOUT_UNKNOWNS = re.compile(r"(?<![<-])\b(unknown|undefined|defined|known|statically|infer)\b")
# These are about shapes if the line that fails is.
_VAGUE = re.compile(r"index out of range|values to unpack|Condition x .* did not hold")
_MISFIT = re.compile(r"Can not cast \w*Spec\(.*(dtype=tf\.\w+).* to \w*Spec\(.*\1\b")
_QUOTED_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+).*\n.*')
# What AutoGraph and Keras put around a message, a node's name and attributes, and bold type.
_CLUTTER = re.compile(
    r"(?s:\b(Call a|A)rguments received by .*)|Exception encountered when calling .*"
    r"|^ *\w+Error: |\{\{node [^}]*\}\} = |(?<=\w)\[\w+=.*\]\(.*\)(?=' with)|\x1b\[\dm"
    r"|\{\{function_node [^}]*\}\} | \[Op:\w+\] name:.*",
    re.MULTILINE,
)


def finding(error: BaseException) -> Finding | None:
    """None if the error is about something else."""
    lines = _CLUTTER.sub("", _QUOTED_FRAME.sub("", str(error))).strip().splitlines()
    lines = [line.strip() for line in lines if line.strip() not in ("", "in user code:")]
    if ours := next((one for one in _chain(error) if isinstance(one, ShapeError)), None):
        lines = str(ours).splitlines()
        places = re.findall(r"(?:contract at|called from) ([^\s,]+)", lines[-1])
        at = ours.contract_at or ours.called_from or parsed(next(iter(places), None))
        if isinstance(error, ShapeError) or lines[0] in str(error):
            return Finding("never", lines[0].strip(), at, tuple(filter(None, lines[1:])))
    # AutoGraph moves the user's frames from the traceback into the message.
    frames = [
        (one.filename, one.lineno, one.name) for one in traceback.extract_tb(error.__traceback__)
    ]
    frames += _QUOTED_FRAME.findall(str(error))
    own = [Location(file, int(n or 0)) for file, n, name in frames if is_users_frame(file, name)]
    at = own[-1] if own else None
    if misfit := next(filter(_MISFIT.search, lines), None):
        return Finding("never", misfit.partition(" Received args")[0], at)
    if not any(isinstance(one, _TYPES) for one in _chain(error)):
        return None
    reads_a_shape = "shape" in ((at and locations.source(at)) or "")
    for line in lines:
        if _ABOUT_SHAPES.search(line) or (reads_a_shape and _VAGUE.search(line)):
            is_unsure = _ABOUT_UNKNOWNS.search(line) and "with input shapes" not in line
            return None if is_unsure else Finding("never", line, at)
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """`error`, and each that AutoGraph or Keras has raised anew as the one before."""
    while error is not None:
        yield error
        error = error.__context__ if str(error.__context__) in str(error) else None
