"""What a name stands for, and where that was learned."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tfshapecheck.core.constraints import RowLengths, Words
from tfshapecheck.core.terms import Condition, Shape, Size

_MOST_ORIGINS = 3


@dataclass(frozen=True)
class Binding:
    """The size of `n`, or the shape of `*n`."""

    value: Size | Shape
    origins: tuple[Words, ...] = ()  # none for a size that the caller gave
    # False where a linear form's coefficient is 0, so that it says nothing about the name.
    defined: Condition = True
    ragged: Mapping[int, RowLengths] = field(default_factory=dict)

    @property
    def size(self) -> Size:
        assert not isinstance(self.value, tuple)
        return self.value

    @property
    def shape(self) -> Shape:
        assert not isinstance(self.value, int)
        return self.value

    @property
    def source(self) -> Words:
        return ("from ", *joined(self.origins, " and ")) if self.origins else ("as given",)

    def merged(self, value: Size | Shape, other: Binding) -> Binding:
        """A binding to `value`, which was put together from this one and `other`."""
        if value == self.value:
            return self
        if value == other.value:
            return other
        origins = (self.origins + other.origins)[:_MOST_ORIGINS]
        return Binding(value, origins, ragged=self.ragged)


def better_known(a: Size | Shape, b: Size | Shape) -> Size | Shape:
    """Of two values that must be equal, whatever either knows at trace time."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        pairs = zip(a, b, strict=True)
        return tuple(y if isinstance(y, int) and not isinstance(x, int) else x for x, y in pairs)
    return b if isinstance(b, int | tuple) and not isinstance(a, int | tuple) else a


def joined(phrases: Iterable[Words], separator: str) -> Words:
    return tuple(word for phrase in phrases for word in (separator, *phrase))[1:]
