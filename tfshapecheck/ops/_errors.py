"""An op's error that needs no table of shapes."""

from __future__ import annotations

from tfshapecheck.core.constraints import Constraint
from tfshapecheck.core.report import Site, report
from tfshapecheck.runtime.errors import ShapeError


def saying(site: Site, text: str) -> ShapeError:
    record = report(site, [Constraint(False, (text,))], ())
    return ShapeError(record.text, record)
