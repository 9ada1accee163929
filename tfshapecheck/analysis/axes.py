"""What is suspected of a tensor's axes, apart from their sizes. This is `Value.hints`.

Sizes alone cannot tell two axes of 32 apart, so each axis is also a list of factors, outermost
first, and each factor knows its source. Nothing here is a proof, and nothing here keeps a node.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.report import Location
from tfshapecheck.core.sizes.terms import Size
from tfshapecheck.rules.calls import Value

# The hints of a tensor stay small, however long its history.
MOST_ROOTS, MOST_FACTORS = 16, 8


class Batch(enum.IntEnum):
    """How sure it is that an axis counts the examples."""

    NO = 0
    GUESSED = 1  # it leads an input
    LIKELY = 2  # and that input has too many axes for a set, a sequence or an image
    SHARED = 3  # it leads several inputs
    DECLARED = 4  # by Keras, a dataset or a name


class Unit(enum.IntEnum):
    """Why an axis has size 1. Where two such axes meet, the higher reason stays."""

    ASKED = 0  # the user's code has added it
    SLICED = 1  # as by `x[:, :1]`
    LIBRARY = 2  # a Keras layer has added it
    KEPT = 3  # by `keepdims`
    COLUMN = 4  # one feature: the last axis of an input, or of a weight
    INCIDENTAL = 5  # it may be longer in another call


@dataclass(eq=False)
class Source:
    """Where an axis began: in an input, or at an op. Contracts tell more of it as they come."""

    maker: str  # such as "axis 0 of x", or "MatMul"
    location: Location | None = None
    label: str | None = None
    input_rank: int = 0  # of the input that has it; 0 if an op has made it
    position: int = 0  # among the axes of that input
    batch: Batch = Batch.NO
    unit: Unit = Unit.ASKED
    is_guess: bool = False  # a plain number that only equals the size of the labelled axis
    is_named: bool = False  # by a contract
    is_fixed: bool = False  # a weight has demanded this size


@dataclass(eq=False)
class Mark:
    """Something that was done along an axis, and that matters to a later op."""

    is_softmax: bool  # if not, a term was added that is constant along the axis
    location: Location | None
    text: str
    is_spent: bool = False  # only the first sum of a softmax counts: its gradient has others


class Factor(NamedTuple):
    source: Source | None  # None for a plain number, as in a weight
    size: Size
    whole: Size  # of the axis that a reshape has cut this from
    stride: Size = 1  # within that axis
    is_constant: bool = False  # whether the tensor is constant along it
    mark: Mark | None = None
    merged_at: Location | None = None  # for the batch: the reshape that gave it more rows

    @property
    def batch(self) -> Batch:
        return self.source.batch if self.source else Batch.NO

    @property
    def is_input(self) -> bool:
        return bool(self.source and self.source.input_rank)

    @property
    def unit(self) -> Unit:
        return self.source.unit if self.source else Unit.ASKED


Axis: TypeAlias = tuple[Factor, ...]


class Hints(NamedTuple):
    axes: tuple[Axis, ...] = ()
    roots: frozenset[int] = frozenset()  # the inputs whose values it depends on
    made_by: str | None = None  # the type of the last op that did more than move elements
    stem: object = None  # shared by tensors that hold the same elements
    is_summary: bool = False  # it stems from a reduction or a contraction
    notes: tuple[Any, ...] = ()  # suspicions that wait for a later op; each kind has its own types

    def note(self, kind: type[Any]) -> Any:
        return next((one for one in self.notes if type(one) is kind), None)


def plain(size: Size, source: Source | None = None) -> Axis:
    return (Factor(source, size, size),)


def hints_of(value: Value) -> Hints:
    """With an entry for each axis, even if the rank or a size has changed unseen."""
    hints, shape = value.hints or Hints(), value.shape or ()
    if len(hints.axes) != len(shape):
        return hints._replace(axes=tuple(map(plain, shape)))
    if all(
        axis[0].size is size or len(axis) > 1 for axis, size in zip(hints.axes, shape, strict=True)
    ):
        return hints
    return hints._replace(axes=tuple(map(resized, hints.axes, shape)))


def resized(axis: Axis, size: Size) -> Axis:
    """`axis`, whose size is now written another way."""
    first = axis[0]
    if len(axis) > 1 or first.size == size:
        return axis
    return (first._replace(size=size, whole=size if first.whole == first.size else first.whole),)


def is_unit(axis: Axis) -> bool:
    return len(axis) == 1 and axis[0].size == 1


def is_flat(axis: Axis) -> bool:
    """Whether the tensor is the same all along the axis."""
    return all(factor.is_constant or factor.size == 1 for factor in axis)


def batch_of(axis: Axis) -> Batch:
    return max((one.batch for one in axis if one.size != 1), default=Batch.NO)


def factors(axes: Iterable[Axis]) -> Iterator[Factor]:
    return (factor for axis in axes for factor in axis if factor.size != 1)


def common(a: Hints | None, b: Hints | None) -> Hints | None:
    """What holds of both, with the inputs that either stems from.

    To end a loop, it changes `a` only in ways that cannot be repeated.
    """
    if b is None or a is b:
        return a
    a = a or Hints(tuple(plain(axis[0].size) for axis in b.axes))
    return a._replace(axes=tuple(map(_common_axis, a.axes, b.axes)), roots=a.roots or b.roots)


def _common_axis(axis: Axis, other: Axis) -> Axis:
    if len(axis) == len(other) == 1 and other[0].is_input and not axis[0].is_input:
        return plain(axis[0].size, other[0].source)
    return tuple(
        one._replace(is_constant=one.is_constant and is_flat(other), mark=None) for one in axis
    )
