"""The error for a broken contract."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint, Row
from tfshapecheck.core.report import Failure, Location, Report, Site, report
from tfshapecheck.runtime.compat import private


class ShapeError(private.PassesThroughRewrites, tf.errors.InvalidArgumentError, ValueError):  # type: ignore[misc]
    """A contract is broken.

    A check that fails while a graph runs raises TensorFlow's `InvalidArgumentError`, so catching
    that type serves every mode.

    Attributes:
        function: The name of the function whose contract it is.
        failures: Each broken constraint, with `text`, `argument`, `axis`, `actual` and `expected`.
        shapes: The shape of each checked value, by name.
        contract_at: The `file` and `line` of the contract.
        called_from: The `file` and `line` of the call.
    """

    # Keras rebuilds an exception from its message alone, so the facts are optional.
    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(None, None, message)
        self.args = (message,)
        self._report = report
        self.function: str | None = report.site.subject if report else None
        self.failures: tuple[Failure, ...] = report.failures if report else ()
        self.shapes = report.shapes if report else {}
        self.contract_at: Location | None = report.site.contract_at if report else None
        self.called_from: Location | None = report.site.called_from if report else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self._report)


def shape_error(site: Site, failed: Sequence[Constraint], rows: Sequence[Row] = ()) -> ShapeError:
    record = report(site, failed, rows)
    return ShapeError(record.text, record)
