"""Tries a contract on stand-ins for the recorded calls, with the checker that users will get."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfshapecheck.analysis.inferring.calls import Leaf, Nest, Other, Outline
from tfshapecheck.analysis.inferring.merging import Seen, Wrapped
from tfshapecheck.analysis.inferring.naming import Contract
from tfshapecheck.decorator import checked
from tfshapecheck.runtime import config
from tfshapecheck.spec import tree
from tfshapecheck.spec.contract import RESULT


def require_fit(contract: Contract, parameters: Iterable[str], calls: Iterable[Seen]) -> None:
    """Raises `ShapeError` or `SpecError` unless each call passes."""

    def function(*_: Any, **__: Any) -> Any:
        return values[RESULT]

    kind = inspect.Parameter.KEYWORD_ONLY
    function.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in parameters])  # type: ignore[attr-defined]
    specs = _built(contract.specs)
    result = specs.pop(RESULT, None)
    with config.config_context(level="shapes"):
        guarded = checked(specs, returns=result, where=contract.where or None)(function)
        for seen in calls:
            if any(None in seen.shapes.get(one.key, one.shape) for _, one in seen.call.leaves()):
                continue  # its sizes were never seen, so only its ops can speak for it
            values = {name: _stand_in(one, seen) for name, one in seen.call.values.items()}
            for path, one in seen.call.references.items():
                _put(values, path.split("."), one if isinstance(one, int) else _stand_in(one, seen))
            guarded(**{name: one for name, one in values.items() if name != RESULT})


class _Fields(dict[Any, Any]):
    """Stands for a dict or a dataclass, and takes attributes."""


def _put(values: dict[str, Any], path: list[str], value: Any) -> None:
    if len(path) == 1:
        values[path[0]] = value
        return
    if not isinstance(values.get(path[0]), SimpleNamespace | _Fields):
        values[path[0]] = SimpleNamespace()
    _put(vars(values[path[0]]), path[1:], value)


def _stand_in(value: Outline, seen: Seen) -> Any:
    if isinstance(value, Leaf):
        return np.broadcast_to(0.0, seen.shapes.get(value.key, value.shape))  # type: ignore[arg-type]
    if isinstance(value, Nest):
        parts = _Fields({key: _stand_in(one, seen) for key, one in value.parts})
        return parts if value.kind is dict else value.kind(parts.values())
    return SimpleNamespace() if value == Other() else value and value.choice


def _built(spec: Any) -> Any:
    if isinstance(spec, Wrapped):
        return getattr(tree, spec.by)(_built(spec.spec))
    if isinstance(spec, dict):
        return {key: _built(one) for key, one in spec.items()}
    return tuple(map(_built, spec)) if isinstance(spec, tuple) else spec
