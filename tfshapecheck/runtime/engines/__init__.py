"""Hands deferred checks to the engine that is configured."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tfshapecheck.core.programs.program import Program
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import config
from tfshapecheck.runtime.engines import stock
from tfshapecheck.runtime.graph import graph_notes, tying
from tfshapecheck.runtime.graph.sources import Source


def emit_checks(program: Program, inputs: Sequence[Source], site: Site) -> tf.Operation:
    """Adds the op that fails if a check of `program` does."""
    if config.ACTIVE.get().engine == "native":
        from tfshapecheck.runtime.engines import native  # on first use, to keep the import quick

        check = native.emit_checks(program, inputs, site)
    else:
        check = stock.emit_checks(program, inputs, site)
    graph_notes.of(check.graph).checked[check] = [source.tensor for source in inputs]
    tying.adopt(check)
    return check
