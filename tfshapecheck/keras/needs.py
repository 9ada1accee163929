"""What Keras needs of a value, how that is written as a spec, and how it is checked."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.keras import verdicts
from tfshapecheck.runtime import config
from tfshapecheck.runtime.calls.guard import Guard
from tfshapecheck.runtime.graph import tying
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.tree import Spec, SpecLike
from tfshapecheck.spec.values import within


class Need(NamedTuple):
    name: str
    value: (
        Any  # with no spec, it may be a function that gives the value once all shapes have passed
    )
    spec: SpecLike
    count: Any = None  # if given, the value holds ids, from 0 up to this int or scalar tensor


def check(subject: str, location: Location | None, needs: Sequence[Need], layer: Any = None) -> Any:
    """Raises, or returns the run-time check if one is needed. The error gives `layer`'s path."""
    op = None
    if shaped := [need for need in needs if need.spec is not None]:
        names, values, specs, _ = zip(*shaped, strict=True)
        op = _guard(subject, location, names, specs).check((layer, *values))
    for name, value, _, count in needs if config.ACTIVE.get().level == "all" else ():
        if count is not None:
            with tying.after(op):
                ids = value() if callable(value) else value
                if not verdicts.carry(subject, location, layer, name, ids, count):
                    op = _id_guard(subject, location, name).check((layer, ids, count)) or op
    return op


def run_after(op: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if op is None:
        return function(*args, **kwargs)
    with tying.guarded_by(op):
        result = function(*args, **kwargs)
    return tying.tied(result, op)


@functools.lru_cache(maxsize=1024)
def _guard(
    subject: str, location: Location | None, names: tuple[str, ...], specs: tuple[SpecLike, ...]
) -> Guard:
    # One value may have several specs. Leading spaces tell them apart, and are never shown.
    distinct = [" " * index + name for index, name in enumerate(names, 1)]
    named = dict(zip(distinct, specs, strict=True))
    return Guard(subject, location, contracts.for_arguments(("self", *named), named, None), None)


@functools.lru_cache(maxsize=1024)
def _id_guard(subject: str, location: Location | None, name: str) -> Guard:
    specs = {name: Spec("...", values=within(0, "{count}"))}
    contract = contracts.for_arguments(("self", name, "count"), specs, None)
    return Guard(subject, location, contract, None)


def spec_of(sizes: Sequence[Any]) -> str:
    return " ".join(["_" if size is None else str(size) for size in sizes])


def specs_with_sizes(sizes: Mapping[int, Any], rank: int | None) -> list[str]:
    """Specs that put these sizes at these axes."""
    if rank is not None and all(-rank <= axis < rank for axis in sizes):
        placed = {axis % rank: size for axis, size in sizes.items()}
        return [spec_of([placed.get(axis) for axis in range(rank)])]
    return [
        spec_of([*[None] * axis, size, "..."] if axis >= 0 else ["...", size, *[None] * ~axis])
        for axis, size in sizes.items()
    ]


def rank_of(value: Any) -> int | None:
    shape: Any = getattr(value, "shape", None)
    rank: int | None = (shape if type(shape) is tf.TensorShape else tf.TensorShape(shape)).rank
    return rank
