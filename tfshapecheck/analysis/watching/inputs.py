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


def groups(
    frame: FrameType | None,
    held: Sequence[Held],
    new: Sequence[Held],
    used: Sequence[Held],
    batched: Container[int],
    batch_sizes: Container[int],
    starts_afresh: bool,
) -> Iterator[tuple[list[Held], Rows]]:
    """The inputs among what is `new` of all that `frame` has `held`.

    An op has `used` some, and `starts_afresh` if it has no input of the program besides.
    `batched` has the ids of those that come from a dataset or go to a Keras model.
    """
    sure = {one.value.shape[0] for one in new if id(one.value) in batched}
    yield [one for one in new if one.value.shape[0] in sure], Rows.EXAMPLES
    new = [one for one in new if one.value.shape[0] not in sure]
    used = [one for one in used if one.value.shape[0] not in sure]
    parameters, local = _variables(frame)
    if any(one.variable in parameters for one in held):
        yield [one for one in new if one.variable in parameters], Rows.PERHAPS_EXAMPLES
        used, starts_afresh = [one for one in used if one.variable not in local], False
        new = used
    lead = used[0].value.shape[0] if used and starts_afresh and not sure else None
    yield [one for one in new if one.value.shape[0] == lead], Rows.PERHAPS_EXAMPLES
    for one in used:
        if (rows := one.value.shape[0]) != lead:
            yield [one], Rows.PERHAPS_EXAMPLES if rows in batch_sizes else Rows.OTHER


def _variables(frame: FrameType | None) -> tuple[Container[str | None], Container[str]]:
    """Its parameters, and all its local variables."""
    if frame is None:
        return (), ()
    given, code = inspect.getargs(frame.f_code), frame.f_code
    return {*given.args, given.varargs, given.varkw}, {*code.co_varnames, *code.co_cellvars}
