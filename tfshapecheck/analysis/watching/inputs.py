"""Decides which of a running program's tensors are its inputs, and which have a batch axis.

`verify` is told. Here a function's arguments count as they would there. In code that has none,
such as a script's top level, every tensor that a variable holds is an input from its first use.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Container, Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

UNNAMED = "data"  # for what goes straight into an op, such as a slice of an array


class Rows(enum.Enum):
    """What axis 0 of some tensors counts."""

    EXAMPLES = enum.auto()
    PERHAPS_EXAMPLES = enum.auto()  # left to the guess that `verify` makes of its inputs
    OTHER = enum.auto()


class Held(NamedTuple):
    name: str  # such as "x", or "batch['ids']"
    value: Any  # an eager tensor or an array, of rank 1 or more

    @property
    def variable(self) -> str:
        return self.name.partition("[")[0]

    @property
    def rows(self) -> int:
        return self.value.shape[0]  # type: ignore[no-any-return]


class Use(NamedTuple):
    """An op with operands that are no inputs so far."""

    operands: Sequence[Held]
    new: Sequence[Held]  # these, and the like that the frame holds
    batched: Container[int]  # the ids of those that come from a dataset, or go to a Keras model
    made: Container[int]  # the ids of those that an op has made
    data: Sequence[tuple[Any, ...]]  # the shapes of its other operands that stem from inputs


def groups(
    frame: FrameType | None, held: Sequence[Held], use: Use, batch_sizes: Container[int]
) -> Iterator[tuple[list[Held], Rows]]:
    """The tensors that become inputs now, among all that `frame` has `held` and the operands."""
    sure = {one.rows for one in use.new if id(one.value) in use.batched}
    yield [one for one in use.new if one.rows in sure], Rows.EXAMPLES
    new, used = ([one for one in some if one.rows not in sure] for some in (use.new, use.operands))
    parameters, local = _variables(frame)
    is_first = not (use.data or sure)
    if any(one.variable in parameters for one in held):
        yield [one for one in new if one.variable in parameters], Rows.PERHAPS_EXAMPLES
        used = [one for one in used if one.variable not in parameters]
        new = used = [
            one for one in used if one.variable not in local or id(one.value) not in use.made
        ]
        is_first = False
    leaders = [one for one in used if is_first and (one.name != UNNAMED or one.value.ndim > 1)]
    lead = leaders[0].rows if leaders else None
    yield [one for one in new if one.rows == lead], Rows.PERHAPS_EXAMPLES
    for one in (one for one in used if one.rows != lead):
        # A size that another axis of the data has too is more likely that of a bias or a weight.
        if one.rows in batch_sizes and not any(one.rows in shape[1:] for shape in use.data):
            yield [one], Rows.PERHAPS_EXAMPLES
        elif one.name != UNNAMED:
            yield [one], Rows.OTHER


def _variables(frame: FrameType | None) -> tuple[Container[str | None], Container[str]]:
    """Its parameters, and all its local variables."""
    if frame is None:
        return (), ()
    given, code = inspect.getargs(frame.f_code), frame.f_code
    return {*given.args, given.varargs, given.varkw}, {*code.co_varnames, *code.co_cellvars}
