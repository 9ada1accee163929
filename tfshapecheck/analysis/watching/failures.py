"""Turns the shape error that has ended a program into findings."""

from __future__ import annotations

import dataclasses
import re
import traceback
from collections.abc import Iterator
from types import FrameType

from tfshapecheck.analysis import locations, trace_errors
from tfshapecheck.analysis.report import ERROR, Finding
from tfshapecheck.analysis.watching import holders
from tfshapecheck.analysis.watching.following import Follower
from tfshapecheck.core.report import Location
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import watching

_NOTE = "_tfshapecheck_findings"


def note(error: BaseException, findings: list[Finding]) -> None:
    """Keeps findings with the error that they explain. If the program handles it, they go too."""
    setattr(error, _NOTE, findings)


def findings(error: BaseException, follower: Follower) -> list[Finding]:
    found = [one for cause in watching.causes(error) for one in getattr(cause, _NOTE, ())]
    stated = trace_errors.finding(error)
    if refused := watching.refused(error):
        judged = follower.refusal(*refused, _last_line(error))
        at = (stated and stated.location) or _last_line(error)
        found += [dataclasses.replace(one, location=at) for one in judged]
    if stated and not any(one.severity == ERROR for one in found):
        details = (*stated.details, *_operands(error, follower))
        found.append(dataclasses.replace(stated, details=details))
    return found


def _users_frames(error: BaseException) -> list[tuple[FrameType, Location]]:
    return [
        (frame, Location(frame.f_code.co_filename, line))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if callers.is_users_frame(frame.f_code.co_filename, frame.f_code.co_name)
    ]


def _last_line(error: BaseException) -> Location | None:
    return next((at for _, at in reversed(_users_frames(error))), None)


def _operands(error: BaseException, follower: Follower) -> Iterator[str]:
    """Where no op has failed, the tensors that the line names stand for the operands."""
    for frame, at in _users_frames(error)[-1:]:
        words = set(re.findall(r"\w+", locations.source(at) or ""))
        for name, tensor in holders.held(frame):
            if name.partition("[")[0] in words:
                known = follower.tensors.find(tensor)
                shape = follower.stream.text(known.value) if known else tuple(tensor.shape)
                yield f"{name} is {shape}"
