"""What one stream knows of the eager tensors that it has met. It holds none of them."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.analysis.axes import Batch
from tfshapecheck.analysis.stream import Stream
from tfshapecheck.analysis.watching import holders
from tfshapecheck.analysis.watching.inputs import Held, Rows, groups
from tfshapecheck.analysis.watching.nodes import EagerNode, static
from tfshapecheck.core.report import Location
from tfshapecheck.inference.facts import may_hold_sizes
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules import kernels, layout
from tfshapecheck.rules.calls import Element, Static, Value
from tfshapecheck.rules.registry import RAW_OPS
from tfshapecheck.runtime.compat import private, watching

_MAKERS = (kernels.filled, layout.fill)
_number = watching.number_of


class Known(NamedTuple):
    value: Value
    node: Node
    output: int = 0
    # Made of plain numbers. It turns into an input of the program once a variable holds it.
    is_loose: bool = False


class Tensors:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._known: dict[Hashable, Known] = {}  # by a tensor's number, or an array's place
        self._unread: dict[int, Value] = {}
        self._batches: set[int] = set()
        self._batch_sizes: set[int] = set()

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

    def set_aside(self, tensors: Iterable[Any]) -> None:
        """For weights and their gradients, whose axes are not those of any data."""
        for tensor in tensors:
            self._known[_number(tensor)] = self._parameter(tensor)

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

    def finish(self) -> None:
        """Has the stream judge the results that no op has read."""
        unread, self._unread = list(self._unread.values()), {}
        self._stream.finish(unread)

    def _name(self, operands: Sequence[Any]) -> dict[int, Known]:
        """Adopts what the user's frame holds. Gives the operands that stand for arrays, by id."""
        here = sys._getframe()
        frame = holders.users_frame(here)
        held = list(holders.held(frame)) if frame else []
        unnamed = list(filter(self.is_new, operands))
        given = [one for one in holders.model_inputs(here) if self.is_new(one)]
        given += [one for one in unnamed if _is_eager(one) and _number(one) in self._batches]
        names = {id(one): holders.holder(one, held) for one in unnamed}
        names |= {id(one): holders.holder(one, held) or Held("inputs", one) for one in given}
        used = list({id(one.value): one for one in names.values() if one}.values())
        new = list({id(one.value): one for one in [*held, *used]}.values())
        new, used = ([one for one in some if self._is_unnamed(one)] for some in (new, used))
        batched = {id(names[id(one)].value) for one in given}  # type: ignore[union-attr]
        hints = [one.value.hints for one in map(self.find, operands) if one]
        is_first = not any(one and one.roots for one in hints)
        at = frame and Location(frame.f_code.co_filename, frame.f_lineno)
        for some, rows in groups(frame, held, new, used, batched, self._batch_sizes, is_first):
            self.adopt(some, rows, at)
        found = {at: self._known.get(_key(one)) for at, one in names.items() if one}
        self._known |= {_number(one): known for one in given if (known := found[id(one)])}
        return {at: known for at, known in found.items() if known}

    def _is_unnamed(self, one: Held) -> bool:
        return self.is_new(one.value) if _is_eager(one.value) else _key(one) not in self._known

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
    """An array has no number. One that takes another's place is as good as that."""
    return _number(one.value) if _is_eager(one.value) else (id(one.value), one.value.shape)


def _numbers(value: Any) -> tuple[Any, ...]:
    array = value if type(value) is np.ndarray else private.array_of(value)
    return tuple(np.ravel(array).tolist())
