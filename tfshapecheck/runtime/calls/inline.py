"""The contracts of inline checks, which are kept by their text."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.contracts import FastPathState
from tfshapecheck.runtime.reading.dtypes import require_dtypes
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.contract import Contract
from tfshapecheck.spec.tree import to_node


def contract_for(
    spec: Any, where: Any, name: str, keywords: Iterable[str], alone: bool
) -> tuple[Contract, FastPathState]:
    """The contract, and the state from which its shortcuts start."""
    try:
        kind = type(spec)
        key = (dict, *spec.items()) if kind is dict else tuple(spec) if kind is list else spec
        if not keywords:  # a plain call is quicker
            return _cached(key, where, name, alone)
        return _cached(key, where, name, alone, *keywords)
    except TypeError:  # an inner list or dict, which cannot be a key
        pass
    try:
        return _cached(_frozen(spec), _frozen(where), name, alone, *keywords)
    except (TypeError, RecursionError):  # a nest that to_node can read, or refuse in plain words
        return _cached(to_node(spec), _frozen(where), name, alone, *keywords)


def is_settled(contract: Contract, root: FastPathState, arguments: Sequence[Any]) -> bool:
    """Whether a check that shares no names is off, or passes by a shortcut."""
    return not config.ACTIVE.get().on or bool(
        not private.GRAPHS.stack and root.shortcuts[contract]((), *arguments)
    )


def _frozen(spec: Any) -> Any:
    """A key for `spec`, in a fraction of the time that reading it takes."""
    if type(spec) is dict:
        return (dict, *[(field, _frozen(item)) for field, item in spec.items()])
    return tuple([_frozen(item) for item in spec]) if type(spec) in (list, tuple) else spec


def _thawed(key: Any) -> Any:
    if type(key) is not tuple:
        return key
    if not key or key[0] is not dict:
        return tuple(map(_thawed, key))
    return {field: _thawed(item) for field, item in key[1:]}


@functools.lru_cache(maxsize=1024)
def _cached(
    spec: Any, where: Any, name: str, alone: bool, *keywords: str
) -> tuple[Contract, FastPathState]:
    contract = contracts.inline(to_node(_thawed(spec)), where, str(name), keywords, alone)
    require_dtypes(contract.leaf_specs())
    return contract, FastPathState()
