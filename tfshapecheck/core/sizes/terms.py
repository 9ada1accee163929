"""Arithmetic on sizes and shapes that may not be known yet.

Each function returns a plain Python value if its operands decide the result, and a `Term`
otherwise. Each is total: an axis out of range reads as 0, and so does a division by 0. An engine
may therefore compute everything first and judge afterwards.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tfshapecheck.core.ordering import parts_first

UNKNOWN_LENGTH = -1


class Term:
    """A value that only a run can tell. Terms are interned, so `is` compares their structure."""

    __slots__ = ("__weakref__", "args", "op")

    def __init__(self, op: str, args: tuple[Any, ...]) -> None:
        self.op = op
        self.args = args

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})"

    def __bool__(self) -> bool:
        raise TypeError(f"{self!r} is not known yet, so Python cannot branch on it")


Size: TypeAlias = int | Term
Condition: TypeAlias = bool | Term
Shape: TypeAlias = tuple[Size, ...] | Term  # a Term where even the rank is unknown

INPUTS = ("scalar", "vector")
EACH = tuple(f"each_{op}" for op in ("add", "sub", "mul", "div", "mod", "min", "max", "eq", "le"))
VECTORS = (
    *("vector", "pack", "part", "concat", "repeat", "differences", "broadcast"),
    *("iota", "gather", "counts", "compress", *EACH),  # made in `vectors`
)

_interned: weakref.WeakValueDictionary[tuple[Any, ...], Term] = weakref.WeakValueDictionary()


def term(op: str, *args: Any) -> Term:
    key = (op, args)
    found = _interned.get(key)
    if found is None:
        found = _interned[key] = Term(op, args)
    return found


def scalar(index: int) -> Term:
    """Input number `index`: one integer."""
    return term("scalar", index)


def vector(index: int, length: int = UNKNOWN_LENGTH) -> Term:
    """Input number `index`: a list of integers."""
    return term("vector", index, length)


def add(a: Size, b: Size) -> Size:
    if isinstance(a, int):
        return a + b if isinstance(b, int) else add(b, a)
    if isinstance(b, int):
        if a.op == "add" and isinstance(a.args[1], int):
            return add(a.args[0], a.args[1] + b)
        if b == 0:
            return a
    return term("add", a, b)


def sub(a: Size, b: Size) -> Size:
    if isinstance(b, int):
        return add(a, -b)
    return 0 if a is b else term("sub", a, b)


def mul(a: Size, b: Size) -> Size:
    if isinstance(a, int):
        return a * b if isinstance(b, int) else mul(b, a)
    if b == 0:
        return 0
    return a if b == 1 else term("mul", a, b)


def div(a: Size, b: Size) -> Size:
    """Python's `//`."""
    if b == 0:
        return 0
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    return a if b == 1 else term("div", a, b)


def mod(a: Size, b: Size) -> Size:
    """Python's `%`."""
    if b in (0, 1):
        return 0
    return a % b if isinstance(a, int) and isinstance(b, int) else term("mod", a, b)


def minimum(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return a if a is b else term("min", a, b)


def maximum(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b)
    return a if a is b else term("max", a, b)


def select(condition: Condition, then: Size, otherwise: Size) -> Size:
    if isinstance(condition, bool):
        return then if condition else otherwise
    return then if then == otherwise else term("select", condition, then, otherwise)


def eq(a: Size, b: Size) -> Condition:
    if a == b:
        return True
    return False if isinstance(a, int) and isinstance(b, int) else term("eq", a, b)


def ne(a: Size, b: Size) -> Condition:
    return negate(eq(a, b))


def le(a: Size, b: Size) -> Condition:
    if isinstance(a, int) and isinstance(b, int):
        return a <= b
    if a is b or (isinstance(a, int) and a <= 0 and isinstance(b, Term) and b.op == "rank"):
        return True
    return term("le", a, b)


def lt(a: Size, b: Size) -> Condition:
    return negate(le(b, a))


def negate(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    return condition.args[0] if condition.op == "not" else term("not", condition)


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("all", conditions, neutral=True)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("any", conditions, neutral=False)


def _connect(op: str, conditions: Iterable[Condition], neutral: bool) -> Condition:
    undecided: dict[Term, None] = {}
    for condition in conditions:
        if isinstance(condition, Term):
            undecided.update(dict.fromkeys(condition.args if condition.op == op else [condition]))
        elif condition is not neutral:
            return condition
    return term(op, *undecided) if len(undecided) > 1 else next(iter(undecided), neutral)


def rank(shape: Shape) -> Size:
    if isinstance(shape, tuple):
        return len(shape)
    if shape.op == "vector" and shape.args[1] != UNKNOWN_LENGTH:
        return int(shape.args[1])
    if shape.op in EACH or shape.op == "gather":
        return rank(shape.args[shape.op == "gather"])
    return term("rank", shape)


def from_right(shape: Shape, position: Size) -> Size:
    """Turns the position `rank(shape) - k` into `-k`, and leaves any other as it is."""
    if isinstance(position, Term) and position.op == "add":
        base, offset = position.args
        if base is rank(shape) and isinstance(offset, int) and offset < 0:
            return offset
    return position


def dim(shape: Shape, axis: Size) -> Size:
    """One size of a shape. A negative axis counts from the right."""
    axis = from_right(shape, axis)
    if isinstance(shape, tuple) and isinstance(axis, int):
        return shape[axis] if -len(shape) <= axis < len(shape) else 0
    return term("dim", pack(shape), axis)


def part(shape: Shape, start: Size, stop: Size) -> Shape:
    """Python's `shape[start:stop]`."""
    if isinstance(shape, tuple) and isinstance(start, int) and isinstance(stop, int):
        return shape[start:stop]
    if start == 0 and stop == rank(shape):
        return shape
    return term("part", pack(shape), from_right(shape, start), from_right(shape, stop))


def pack(shape: Shape) -> Term:
    """A shape as one vector."""
    if isinstance(shape, Term):
        return shape
    if shape and isinstance(shape[0], Term) and shape[0].op == "dim":
        whole: Term = shape[0].args[0]
        if rank(whole) == len(shape) and shape == unpack(whole, len(shape)):
            return whole
    return term("pack", *shape)


def unpack(shape: Shape, length: int) -> tuple[Size, ...]:
    return tuple(dim(shape, axis) for axis in range(length))


def concat(a: Shape, b: Shape) -> Shape:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return a + b
    return term("concat", pack(a), pack(b))


def repeat(size: Size, count: Size) -> Shape:
    return (size,) * count if isinstance(count, int) else term("repeat", size, count)


def differences(offsets: Term) -> Term:
    """Each integer but the first, less the one before it."""
    return term("differences", offsets)


def same(a: Shape, b: Shape) -> Condition:
    if a == b:
        return True
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all_of(map(eq, a, b))
    return term("same", pack(a), pack(b))


def size_fits(size: Size, target: Size) -> Condition:
    """Whether `size` broadcasts to `target`."""
    return any_of([eq(size, target), eq(size, 1)])


def size_broadcast(a: Size, b: Size) -> Size:
    """The size that `a` and `b` broadcast to, if they do."""
    if isinstance(b, int) and b != 1 and isinstance(a, Term):
        return b
    return a if b == 1 else select(eq(a, 1), b, a)


def fits(shape: Shape, target: Shape) -> Condition:
    """Whether `shape` broadcasts to `target`, aligned on the right."""
    if shape in (target, ()):
        return True
    if isinstance(shape, tuple) and isinstance(target, tuple):
        return len(shape) <= len(target) and all_of(map(size_fits, shape[::-1], target[::-1]))
    return term("fits", pack(shape), pack(target))


def broadcast(a: Shape, b: Shape) -> Shape:
    """The shape that `a` and `b` broadcast to, if they do."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        pairs = itertools.zip_longest(a[::-1], b[::-1], fillvalue=1)
        return tuple(itertools.starmap(size_broadcast, pairs))[::-1]
    return a if a is b else term("broadcast", pack(a), pack(b))


def in_order(roots: Sequence[Term], seen: set[Term]) -> list[Term]:
    """The terms under `roots` that are not in `seen`, each after its operands. Fills `seen`."""
    return parts_first(roots, lambda one: [a for a in one.args if isinstance(a, Term)], seen)
