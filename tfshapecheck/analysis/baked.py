"""Carries names past the constants that tracing made of an example's static sizes.

This serves only the search for coincidences in a graph whose inputs have known sizes. There
`ones_like(x)` and `reshape(x, x.shape...)` hold plain numbers where the source has names.
"""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from tfshapecheck.analysis.graphs import Function
from tfshapecheck.analysis.values import Call, Value
from tfshapecheck.core.terms import Term


def reshape(function: Function, call: Call) -> Any:
    """The result's sizes, with the names of the leading axes that keep theirs."""
    (producer, output), after = call.node.inputs[0], call.static()
    before = function[producer].shapes[output] or ()
    kept = len(list(itertools.takewhile(bool, map(operator.eq, before, after))))
    return call.shape(0)[:kept] + after[kept:]


def operands(call: Call) -> Sequence[Value]:
    """The operands of a broadcast, in which each number yields to a name that it meets."""
    shapes = call.shapes()
    names = {
        axis: size
        for shape in shapes
        for axis, size in enumerate(shape, -len(shape))
        if isinstance(size, Term)
    }
    return [
        dataclasses.replace(
            value,
            shape=tuple(
                size if isinstance(size, Term) or size == 1 else names.get(axis, size)
                for axis, size in enumerate(shape, -len(shape))
            ),
        )
        for value, shape in zip(call.inputs, shapes, strict=True)
    ]
