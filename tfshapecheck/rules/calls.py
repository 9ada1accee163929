"""An op in a graph, as its rule sees it."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Shape, Size

SizeTuple: TypeAlias = tuple[Size, ...]
Outline: TypeAlias = tuple[Size | None, ...] | None  # None where nothing is known

MOST_NUMBERS = 32  # a longer tensor holds data, not sizes


class Element(enum.Enum):
    """What a tensor's dtype lets it hold."""

    INTEGER = "int32 int64"
    FLAG = "bool"
    FLOAT = "float32 float64"
    LIST = "variant"
    HANDLE = "resource"
    OTHER = ""

    __hash__ = object.__hash__  # Enum's own is slow, and each op that is followed hashes one


class Static(NamedTuple):
    """What TensorFlow says of a tensor."""

    shape: tuple[int | None, ...] | None
    element: Element = Element.OTHER

    @property
    def count(self) -> int | None:  # type: ignore[override]
        shape: Any = self.shape
        return None if shape is None or None in shape else math.prod(shape)


class Items(NamedTuple):
    """The contents of a TensorList."""

    length: Size | None
    outline: Outline = None
    is_unwritten: bool = False


class Value(NamedTuple):
    """What is known of a tensor."""

    shape: SizeTuple | None
    numbers: tuple[Any, ...] | None = None  # the sizes or conditions in a small tensor, row by row
    items: Items | None = None
    follows_sizes: bool = False  # its numbers are computed from sizes, perhaps in an unknown way
    hints: Any = None  # what an analysis suspects of it; no rule and no proof reads this


class Call:
    """One op, applied to values. What is not known well enough raises `Unsupported`."""

    def __init__(
        self,
        algebra: Algebra,
        inputs: Sequence[Value],
        outputs: Sequence[Static],
        attr: Callable[[str], Any],
    ) -> None:
        self.algebra = algebra
        self.inputs = inputs
        self.outputs = outputs
        self.need = Constraints()
        self.arguments: dict[str, Any] = {}  # what the rule was given
        self.attrs: dict[str, Any] = {}  # those that were read
        self._attr = attr

    def shape(self, index: int) -> Shape:
        """A term if even the rank is unknown, which rules can work with too."""
        shape = self.inputs[index].shape
        return terms.vector(index) if shape is None else self._canonical(shape)

    def sizes(self, index: int) -> SizeTuple:
        return self._canonical(self.inputs[index].numbers)

    def size(self, index: int) -> Size:
        return _only(self.sizes(index))

    def integers(self, index: int) -> tuple[int, ...]:
        sizes: Any = self.sizes(index)
        if not all(isinstance(size, int) for size in sizes):
            raise Unsupported
        return sizes  # type: ignore[no-any-return]

    def integer(self, index: int) -> int:
        return _only(self.integers(index))  # type: ignore[return-value]

    def attr(self, name: str) -> Any:
        """Plain Python, with tuples in place of lists; None if the op has no such attribute."""
        if name not in self.attrs:
            self.attrs[name] = self._attr(name)
        return self.attrs[name]

    def found(self) -> Size:
        """A size that only the data can tell."""
        return self.algebra.atoms.fresh(Origin.DATA)

    def _canonical(self, sizes: SizeTuple | None) -> SizeTuple:
        if sizes is None:
            raise Unsupported
        return tuple(map(self.algebra.canonical, sizes))


def ranked(shape: Shape | None) -> SizeTuple:
    """For a rule that cannot do without the rank."""
    if not isinstance(shape, tuple):
        raise Unsupported
    return shape


def _only(sizes: SizeTuple) -> Size:
    if len(sizes) != 1:
        raise Unsupported
    return sizes[0]
