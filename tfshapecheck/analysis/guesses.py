"""Guesses which axis a number came from, in a trace whose inputs had static sizes.

There `ones_like(x)` and `reshape(x, x.shape...)` hold plain numbers where the source has names.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules import elementwise, kernels, layout
from tfshapecheck.rules.calls import Value
from tfshapecheck.rules.registry import RAW_OPS

BROADCASTS = (elementwise.binary, kernels.broadcast_all)


def inputs(facts: Facts, node: Node, values: Sequence[Value]) -> Sequence[Value]:
    rule = RAW_OPS[node.type].rule if facts.keeps_examples and node.type in RAW_OPS else None
    if rule is layout.reshape and values[0].shape and values[1].numbers:
        # The leading axes that keep their sizes keep their names.
        pairs = zip(values[0].shape, node.outputs[0].shape or (), strict=False)
        kept = [a for a, _ in itertools.takewhile(lambda p: facts.example(p[0]) == p[1], pairs)]
        return [values[0], values[1]._replace(numbers=(*kept, *values[1].numbers[len(kept) :]))]
    if rule not in BROADCASTS or not all(one.shape is not None for one in values):
        return values
    # Each number yields to a name that it meets.
    axes = [list(enumerate(one.shape or (), -len(one.shape or ()))) for one in values]
    names = {(at, facts.example(n)): n for one in axes for at, n in one if isinstance(n, Term)}
    return [
        value._replace(shape=tuple(names.get(axis, axis[1]) for axis in one))
        for value, one in zip(values, axes, strict=True)
    ]
