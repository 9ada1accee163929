"""What one stream knows of the eager tensors that it has met. It holds none of them."""

from __future__ import annotations

import math
import sys
import weakref
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.analysis.axes import Batch
from tfshapecheck.analysis.stream import Stream
from tfshapecheck.analysis.watching import holders
from tfshapecheck.analysis.watching.inputs import UNNAMED, Held, Rows, Use, groups
from tfshapecheck.analysis.watching.nodes import EagerNode, static
from tfshapecheck.core.report import Location
from tfshapecheck.inference.facts import may_hold_sizes
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules import kernels, layout
from tfshapecheck.rules.calls import Element, Static, Value
from tfshapecheck.rules.registry import RAW_OPS
from tfshapecheck.runtime.compat import private, watching

MOST_REMEMBERED = 4096
_MAKERS = (kernels.filled, layout.fill)
_number = watching.number_of


class Known(NamedTuple):
    value: Value
    node: Node
    output: int = 0
    # Made of plain numbers. It turns into an input of the program once a variable holds it.
    is_loose: bool = False


@dataclass
class Memory:
    """The little that outlasts a stream."""

    # The line that made each variable, by the number of its handle.
    variables: dict[int, Location | None] = field(default_factory=dict)
    # The lines and shapes of operands that have met a batch of another size. If the last batch
    # happens to be as long as a table of centres, that does not make the centres examples.
    tables: set[tuple[Location | None, tuple[int, ...]]] = field(default_factory=set)


class Tensors:
    def __init__(self, stream: Stream, memory: Memory) -> None:
        self._stream, self._tables = stream, memory.tables
        self._known: dict[Hashable, Known] = {}  # by a tensor's number, or an array's id
        self._arrays = weakref.WeakValueDictionary[int, Any]()  # those among them, by id
        self._unread: dict[int, Value] = {}
        self._batches: set[int] = set()
        self._batch_sizes: set[int] = set()
        self._first = math.inf  # the number of the first tensor that we have seen an op make

    def find(self, tensor: Any) -> Known | None:
        return self._known.get(_number(tensor)) if _is_eager(tensor) else None

    def is_new(self, tensor: Any) -> bool:
        """Whether a tensor or an array has axes, and nothing is known of where they came from."""
        known = self.find(tensor)
        is_data = type(tensor) in (private.EagerTensor, np.ndarray)
        return is_data and (known is None or known.is_loose) and bool(static(tensor).shape)

    def read(self, operands: Sequence[Any]) -> list[Known]:
        """What is known of an op's operands, which may be anything that converts to a tensor."""
        copies = self._name(operands) if any(map(self.is_new, operands)) else {}
        found = [copies.get(id(one)) or self.find(one) or self._constant(one) for one in operands]
        for one, known in zip(operands, found, strict=True):
            if _is_eager(one):
                self._known[_number(one)] = known
                self._unread.pop(_number(one), None)
        return found

    def write(
        self, tensors: Iterable[Any], values: Iterable[Value], node: Node, inputs: Sequence[Known]
    ) -> None:
        loose = [one.value.shape for one in inputs if one.is_loose]
        is_made = node.type in RAW_OPS and RAW_OPS[node.type].rule in _MAKERS
        for index, (tensor, value) in enumerate(zip(tensors, values, strict=False)):
            is_loose = len(loose) == len(inputs) and (is_made or value.shape in loose)
            self._known[_number(tensor)] = Known(value, node, index, is_loose)
            self._unread[_number(tensor)] = value
            self._first = min(self._first, _number(tensor))

    def set_aside(self, tensors: Iterable[Any], made_at: Location | None = None) -> None:
        """For weights and their gradients, whose axes are not those of any data."""
        for tensor in tensors:
            node = EagerNode("a variable", (), {}, [static(tensor)], made_at)
            self._known[_number(tensor)] = Known(self._stream.parameter(static(tensor)), node)

    def expect_batches(self, tensors: Iterable[Any]) -> None:
        """For what a dataset gives, which gets its name from the variable that takes it."""
        self._batches.update(map(_number, tensors))

    def rows_of(self, held: Sequence[Held]) -> Rows:
        is_sure = all(_number(one.value) in self._batches for one in held)
        return Rows.EXAMPLES if is_sure else Rows.PERHAPS_EXAMPLES

    def adopt(self, held: Sequence[Held], rows: Rows, at: Location | None) -> None:
        """Takes new tensors and arrays for inputs of the program."""
        labelled = [(static(one.value), one.name) for one in held]
        values = self._stream.inputs(labelled, rows is Rows.EXAMPLES, at) if held else []
        for one, value, (kind, _) in zip(held, values, labelled, strict=True):
            source, made = value.hints.axes[0][0].source, self.find(one.value)
            for axis in value.hints.axes if made and made.node.line else ():
                axis[0].source.location = made.node.line  # type: ignore[union-attr]
            if rows is Rows.OTHER and source.label != self._stream.batch:
                source.batch = Batch.NO
            if source.batch:
                self._batch_sizes.add(one.value.shape[0])
            if kind.element is Element.INTEGER and may_hold_sizes(kind):  # it may list sizes
                value = value._replace(numbers=_numbers(one.value))
            self._known[_key(one)] = _source(value, kind)
            if not _is_eager(one.value):
                self._arrays[id(one.value)] = one.value

    def finish(self) -> None:
        """Has the stream judge the results that no op has read."""
        unread, self._unread = list(self._unread.values()), {}
        self._stream.finish(unread)

    def _name(self, operands: Sequence[Any]) -> dict[int, Known]:
        """Adopts the inputs that an op brings to light. Gives what is known of them, by id."""
        here = sys._getframe()
        frame, (inputs, given) = holders.users_frame(here), holders.keras_arguments(here)
        entering = set(map(id, given))

        def may_be_data(one: Any) -> bool:
            """Inside a layer, all else that has appeared while we looked is a constant."""
            return (
                not given or id(one) in entering or (_is_eager(one) and _number(one) < self._first)
            )

        new = [one for one in operands if self.is_new(one) and may_be_data(one)]
        if not (new or any(map(self.is_new, inputs))):
            return {}
        held = (
            [
                one
                for one in holders.held(frame)
                if not _is_eager(one.value) or may_be_data(one.value)
            ]
            if frame
            else []
        )
        batched = [one for one in new if _is_eager(one) and _number(one) in self._batches]
        batched += filter(self.is_new, inputs)
        names = {id(one): holders.holder(one, held) or Held("inputs", one) for one in batched}
        is_direct = not holders.is_in_keras(here, frame)
        for one in (one for one in new if id(one) not in names):
            is_data = is_direct and static(one).element is Element.FLOAT and not self._is_made(one)
            if found := holders.holder(one, held) or (is_data and Held(UNNAMED, one)):
                names[id(one)] = found
        known = [one.value for one in map(self.find, operands) if one]
        data = [one.shape or () for one in known if one.hints and one.hints.roots]
        use = Use(
            [one for one in _distinct(names.values()) if self._is_unnamed(one)],
            [one for one in _distinct([*held, *names.values()]) if self._is_unnamed(one)],
            {id(names[id(one)].value) for one in batched},
            {id(one.value) for one in held if self._is_made(one.value)},
            data,
        )
        at = holders.location(frame)
        if self._batch_sizes and data and len(self._tables) < MOST_REMEMBERED:
            others = (one for one in use.operands if one.rows not in self._batch_sizes)
            self._tables.update((at, static(one.value).shape) for one in others)  # type: ignore[misc]
        is_table = any((at, static(one.value).shape) in self._tables for one in use.operands)
        for some, rows in groups(frame, held, use, () if is_table else self._batch_sizes):
            self.adopt(some, rows, at)
        copies = {
            at: self._known[_key(one)] for at, one in names.items() if not self._is_unnamed(one)
        }
        self._known |= {_number(one): copies[id(one)] for one in batched if id(one) in copies}
        return copies

    def _is_made(self, tensor: Any) -> bool:
        """By an op that we have seen, and not from Python's numbers or an array."""
        known = self.find(tensor)
        return bool(known and known.node.inputs)

    def _is_unnamed(self, one: Held) -> bool:
        return self.is_new(one.value) if _is_eager(one.value) else id(one.value) not in self._arrays

    def _constant(self, operand: Any) -> Known:
        if isinstance(operand, tf.Variable):
            return self._parameter(operand)
        operand = operand if _is_eager(operand) else np.asarray(operand)
        kind = static(operand)
        if kind.element in (Element.HANDLE, Element.LIST):
            return self._parameter(operand)
        numbers = _numbers(operand) if may_hold_sizes(kind) else None
        node = EagerNode("Const", (), {"value": numbers}, [kind])
        return Known(self._stream.apply(node, [])[0], node, is_loose=True)

    def _parameter(self, tensor: Any) -> Known:
        kind = static(tensor)
        return _source(self._stream.parameter(kind), kind)


def _source(value: Value, kind: Static) -> Known:
    return Known(value, EagerNode("Placeholder", (), {}, [kind]))


def _is_eager(value: Any) -> bool:
    return type(value) is private.EagerTensor


def _key(one: Held) -> Hashable:
    return _number(one.value) if _is_eager(one.value) else (np.ndarray, id(one.value))


def _distinct(held: Iterable[Held]) -> list[Held]:
    """The first name of each value."""
    found: dict[int, Held] = {}
    for one in held:
        found.setdefault(id(one.value), one)
    return list(found.values())


def _numbers(value: Any) -> tuple[Any, ...]:
    array = value if type(value) is np.ndarray else private.array_of(value)
    return tuple(np.ravel(array).tolist())
