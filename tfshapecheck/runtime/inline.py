"""The contracts of inline checks, which are kept by their text."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from tfshapecheck.runtime.dtypes import require_dtypes
from tfshapecheck.runtime.shortcuts import Stage
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.contract import Contract
from tfshapecheck.spec.tree import to_node


def contract_for(
    spec: Any, where: Any, name: str, keywords: Iterable[str], alone: bool
) -> tuple[Contract, Stage]:
    """The contract, and the stage from which its shortcuts start."""
    try:
        return _cached(spec, where, name, alone, *keywords)
    except TypeError:  # a dict or a list, which cannot be a key
        where = tuple(where) if isinstance(where, list) else where
        return _cached(to_node(spec), where, name, alone, *keywords)


@functools.lru_cache(maxsize=1024)
def _cached(
    spec: Any, where: Any, name: str, alone: bool, *keywords: str
) -> tuple[Contract, Stage]:
    contract = contracts.inline(to_node(spec), where, str(name), keywords, alone)
    require_dtypes(contract.tips())
    return contract, Stage()
