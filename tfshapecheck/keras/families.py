"""Groups the stock layers that have the same preconditions."""

from __future__ import annotations

import functools
import re
from typing import Any

from tfshapecheck.runtime.compat import keras_objects

GATES = {"SimpleRNNCell": 1, "GRUCell": 3, "LSTMCell": 4}


def family(layer: Any, known: frozenset[str]) -> str:
    """Of the `known` names, that of the layer's nearest stock class without its 1D, 2D or 3D."""
    return _nearest(keras_objects.stock_classes(type(layer)), known)  # type: ignore[arg-type]


def features(cell: Any) -> int | None:
    # Keras 3 marks a cell as built before it has weights.
    return cell.kernel.shape[0] if hasattr(cell, "kernel") else None


@functools.lru_cache(maxsize=1024)
def _nearest(classes: tuple[str, ...], known: frozenset[str]) -> str:
    names = (re.sub(r"[123]D", "", name) for name in classes)
    return next((name for name in names if name in known), "")
