"""Joins an op to the eager fast path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfshapecheck.ops import _ranges
from tfshapecheck.runtime.eager.ops import OpShortcuts


class Shortcuts:
    def __init__(self, rule: Any, signature: Any, parameters: Any) -> None:
        self._signature = signature
        self._shortcuts = OpShortcuts(rule, signature, parameters, _ranges.passes)
        self.passes = self._shortcuts.passes

    def learn(self, args: Sequence[Any], kwargs: Mapping[str, Any], given: Any) -> None:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        self._shortcuts.learn(bound.arguments, given)
