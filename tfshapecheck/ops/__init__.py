"""TensorFlow's ops, with the same names and signatures, each checking its preconditions first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfshapecheck.ops import _checked, _table

__all__ = sorted(_table.OPS)


def __getattr__(name: str) -> Callable[..., Any]:
    # Each op is made on first use, to keep the import quick.
    if name not in _table.OPS:
        raise AttributeError(_table.unknown(name))
    op: Callable[..., Any] = globals().setdefault(name, _checked.make(name, _table.OPS[name]))
    return op


def __dir__() -> list[str]:
    return __all__
