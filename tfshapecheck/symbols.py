"""`assert_shapes`: the symbolic shapes of `tf.debugging.assert_shapes`, as a contract."""

from __future__ import annotations

import dataclasses
import functools
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.calls import checking, inline
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.contracts import FastPathState
from tfshapecheck.scope import routed
from tfshapecheck.spec.contract import Contract

Symbols = tuple[Hashable, ...] | None


@dataclasses.dataclass(frozen=True)
class _Given:
    """Stands in a cache key for a size that is a tensor."""

    name: str


@private.unconverted
def assert_shapes(
    shapes: Iterable[tuple[Any, Any]] | Mapping[Any, Any],
    data: Iterable[Any] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> list[Any]:
    """`tf.debugging.assert_shapes`, checked in every mode. Unlike there, a scalar is not `[1]`.

    Args:
        shapes: Pairs of a tensor and its shape. In a shape, an integer is that size, `None` or
            `"."` is any size, a leading `...` or `"*"` is any outer axes, and anything else names a
            size. A shape of `None` checks nothing.
        data: Its strings are added to the error. No tensor's contents are ever shown.
        summarize: Has no effect, for that reason.
        message: Starts the error.
        name: Starts the error, if there is no `message`.

    Returns:
        The tensors, in order. Their later readers wait for the check.
    """
    pairs = list(shapes.items() if isinstance(shapes, Mapping) else shapes)
    tensors = [tensor for tensor, _ in pairs]
    if isinstance(shapes, Mapping):  # whose keys, in TensorFlow 2, are references
        tensors = [key.deref() if hasattr(key, "deref") else key for key in tensors]
    sizes: dict[str, Any] = {}
    try:
        contract, root = _contract(tuple([tuple(s) if type(s) is list else s for _, s in pairs]))
    except TypeError:  # a tensor or an array, which cannot be a key
        contract, root = _contract(tuple(_frozen(shape, sizes) for _, shape in pairs))
    arguments = (tensors, *sizes.values())
    if inline.is_settled(contract, root, arguments):
        return tensors

    def site() -> Site:
        found = callers.inline_site()
        notes = [message or name or found.subject, *(d for d in data or () if isinstance(d, str))]
        return dataclasses.replace(found, subject=" ".join(notes))

    outcome = checking.run(contract, arguments, State(root), callers.once(site))
    return outcome.tied(routed(tensors, outcome))


def _frozen(shape: Any, sizes: dict[str, Any]) -> Symbols:
    if shape is None:
        return None
    if not isinstance(shape, Iterable):
        raise SpecError(f"a shape must be a list of sizes and names, not {shape!r}")
    symbols = []
    for symbol in tf.unstack(shape) if tf.is_tensor(shape) else shape:
        if tf.is_tensor(symbol):
            sizes[name := f"given{len(sizes)}"] = symbol
            symbol = _Given(name)
        symbols.append(symbol)
    return tuple(symbols)


@functools.lru_cache(maxsize=1024)
def _contract(shapes: tuple[Any, ...]) -> tuple[Contract, FastPathState]:
    names: dict[Hashable, str] = {}
    given: list[str] = []

    def axis(symbol: Hashable, position: int) -> str:
        if isinstance(symbol, _Given):
            given.append(symbol.name)
            return f"{{{symbol.name}}}"
        if symbol in (..., "*"):
            if position:
                raise SpecError(f"{symbol!r} stands for outer axes, so it must come first")
            return "..."
        if symbol in (None, "."):
            return "_"
        try:
            return str(int(symbol))  # type: ignore[call-overload]
        except (TypeError, ValueError):
            return names.setdefault(symbol, _spelling(symbol, len(names)))

    symbols = [_frozen(shape, {}) for shape in shapes]
    specs = tuple(s if s is None else " ".join(map(axis, s, range(len(s)))) for s in symbols)
    return inline.contract_for(specs, None, "shapes", given, True)


def _spelling(symbol: Hashable, number: int) -> str:
    """The symbol itself, unless a spec would read it as something else."""
    is_name = (
        isinstance(symbol, str)
        and symbol.isidentifier()
        and unicodedata.is_normalized("NFKC", symbol)
        and symbol not in ("None", "min", "max")
        and not symbol.startswith(("_", "symbol"))
    )
    return str(symbol) if is_name else f"symbol{number}"
