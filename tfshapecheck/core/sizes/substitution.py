"""Puts values in place of a term's inputs, and folds what they decide."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Term

# Each step of a term, as the function that makes it.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **vectors.SCALAR_OPS,
    **{f"each_{op}": functools.partial(vectors.each, op) for op in vectors.SCALAR_OPS},
    **{op: getattr(terms, op) for op in ("select", "eq", "le", "rank", "dim", "part", "concat")},
    **{op: getattr(terms, op) for op in ("repeat", "same", "fits", "broadcast")},
    **{op: getattr(vectors, op) for op in ("product", "iota", "gather", "counts", "compress")},
    "sum": vectors.total,
    "not": terms.negate,
    "all": lambda *parts: terms.all_of(parts),
    "any": lambda *parts: terms.any_of(parts),
    "pack": lambda *sizes: sizes,
}


def substituted(roots: Sequence[Term], inputs: Mapping[int, Any]) -> list[Any]:
    """`roots`, with a size or a tuple of sizes for each input that `inputs` has."""
    values: dict[Any, Any] = {}
    for node in terms.in_order(roots, set()):
        if node.op in terms.INPUTS:
            values[node] = inputs.get(node.args[0], node)
        elif node.op in OPERATIONS:
            values[node] = OPERATIONS[node.op](*(values.get(arg, arg) for arg in node.args))
        else:
            values[node] = node
    return [values[root] for root in roots]


@functools.lru_cache(maxsize=1024)
def inputs_of(roots: tuple[Term, ...]) -> list[Term]:
    return [node for node in terms.in_order(roots, set()) if node.op in terms.INPUTS]
