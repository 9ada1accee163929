"""The function that does the work of each op in the registry."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.core.errors import did_you_mean
from tfshapecheck.ops import _additions
from tfshapecheck.rules.registry import FUNCTIONS


class Entry(NamedTuple):
    function: Callable[..., Any]
    rule: Callable[..., Any]


OPS = {
    name: Entry(getattr(_additions, name, None) or operator.attrgetter(one.path)(tf), one.rule)
    for name, one in FUNCTIONS.items()
}


def unknown(name: str) -> str:
    return f"tfshapecheck.ops has no op {name!r}. {did_you_mean(name, OPS)}".strip()
