"""Orders a graph of terms or of ops, which may be too deep to recurse into."""

from __future__ import annotations

from collections.abc import Callable, Reversible, Sequence
from typing import TypeVar

T = TypeVar("T")


def parts_first(roots: Sequence[T], parts: Callable[[T], Reversible[T]], seen: set[T]) -> list[T]:
    """What lies under `roots` and is not in `seen`, each after its `parts`. Fills `seen`."""
    order: list[T] = []
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(part, False) for part in reversed(parts(node)) if part not in seen]
    return order
