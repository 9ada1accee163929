"""The store of facts for one graph or eager run.

A store with a floor of 0 holds proofs. They rest on the shape that an op gives whenever it runs,
and on checks that are enforced. A store with a higher floor holds suspicions: it supposes that no
tensor is empty, and may be told that every op gets what it demands. Only a proof removes a check.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Condition, Size, Term
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import MOST_NUMBERS, Call, Element, Items, Static, Value
from tfshapecheck.rules.raw import RawOp
from tfshapecheck.rules.registry import IDENTITIES, RAW_OPS, SHAPE_READS

_MOST_SYMBOLS = 10  # a longer tensor of unknown integers holds data, not sizes
_LARGEST = 2**31 - 1  # beyond this, arithmetic on int32 wraps


class Applied(NamedTuple):
    outputs: Sequence[Value]
    call: Call | None = None  # with what the rule was given, and what it demands
    is_followed: bool = True


class Facts(Algebra):
    def settled(self, condition: Condition) -> Condition | None:
        """The canonical form of `condition`; None if it is about shapes of unknown rank."""
        try:
            return self.canonical(condition)  # type: ignore[no-any-return]
        except (Unsupported, RecursionError):
            return None

    def learn(self, conditions: Iterable[Condition]) -> bool:
        """Takes in what an enforced check has established, and tells whether any of it counts.

        A size that may depend on data does not count, since XLA lets any check of it pass.
        """
        sure = [one for one in conditions if self.origin(one) is Origin.SHAPES]
        for condition in sure:
            self.assume(condition)
        return bool(sure)

    def origin(self, condition: Condition) -> Origin:
        return Origin.UNTRACED if self.settled(condition) is None else self.atoms.origin(condition)

    def apply(self, node: Node, inputs: Sequence[Value]) -> Applied:
        """Follows an op that calls no function."""
        if node.type in IDENTITIES:
            return Applied(list(map(self.completed, inputs, node.outputs)))
        raw = RAW_OPS.get(node.type)
        if raw is None:
            return self._unfollowed(node, inputs)
        # The blocks of a model repeat the same ops on the same sizes.
        key = node.type, node.outputs, *[one[:-1] for one in inputs]
        names, results = self.memo.get(key, ((), {}))
        if found := results.get(tuple([(name, node.attr(name)) for name in names])):
            return found  # type: ignore[no-any-return]
        symbols, call = self.atoms.symbol_count, Call(self, inputs, node.outputs, node.attr)
        applied = self._followed(node, raw, call)
        if symbols == self.atoms.symbol_count:  # a fresh symbol stands for one tensor's size alone
            results[tuple(call.attrs.items())] = applied
            self.memo[key] = tuple(call.attrs), results
        return applied

    def common_hints(self, a: Any, b: Any) -> Any:
        """Of a tensor that branches or rounds give. To end a loop, this must settle on `a`."""
        return a or b

    def unknown(self, static: Static, origin: Origin = Origin.UNTRACED) -> Value:
        return self.completed(Value(None), static, origin)

    def completed(self, value: Value, static: Static, origin: Origin = Origin.UNTRACED) -> Value:
        """`value` with what TensorFlow knows, and a fresh symbol for each None that remains."""
        shape: Any = value.shape
        if static.shape is not None:
            if shape is None or len(shape) != len(static.shape):
                shape = static.shape
            else:
                shape = tuple(
                    a if b is None else b for a, b in zip(shape, static.shape, strict=True)
                )
        if shape is not None and None in shape:
            shape = tuple(self.atoms.fresh(origin) if size is None else size for size in shape)
        numbers = value.numbers
        if numbers is None and static.element is Element.INTEGER:
            count = _count(shape)
            if count <= _MOST_SYMBOLS:
                source = Origin.UNTRACED if value.follows_sizes else Origin.DATA
                numbers = tuple(self.atoms.fresh(source, signed=True) for _ in range(int(count)))
        return Value(shape, numbers, *value[2:])

    def _unfollowed(self, node: Node, inputs: Sequence[Value]) -> Applied:
        # What a variable or an iterator gives is an input, as a placeholder is.
        is_input = all(one.outputs[at].element is Element.HANDLE for one, at in node.inputs)
        blank = Value(None, follows_sizes=_follows_sizes(node, inputs))
        origin = Origin.SHAPES if is_input else Origin.UNTRACED
        outputs = [self.completed(blank, static, origin) for static in node.outputs]
        return Applied(outputs, None, is_input or all(s.count is not None for s in node.outputs))

    def _followed(self, node: Node, raw: RawOp, call: Call) -> Applied:
        try:
            found = raw.apply(call)
        except (Unsupported, LookupError, TypeError, ValueError):  # no odd call may stop a trace
            return self._unfollowed(node, call.inputs)
        shapes = [] if call.need.failed else found if isinstance(found, list) else [found]
        doubts = list(self._doubts(call)) if raw.is_lax and not self.floor else []
        outputs, follows = [], _follows_sizes(node, call.inputs)
        for index, static in enumerate(node.outputs):
            shape = shapes[index] if index < len(shapes) else None
            if isinstance(shape, Items):
                outputs.append(Value((), items=shape))
                continue
            is_sure = isinstance(shape, tuple) and not (doubts and static.shape is None)
            sizes = tuple(self._size(size, doubts) for size in shape) if is_sure else None  # type: ignore[union-attr]
            value = self.completed(Value(sizes, (), None, follows), static)  # type: ignore[arg-type]
            numbers = self._numbers(raw, call, index, value.shape)
            outputs.append(self.completed(value._replace(numbers=numbers), static))
        return Applied(outputs, call)

    def _doubts(self, call: Call) -> Iterator[frozenset[int] | None]:
        """For each demand that is not proved, the symbols that it equates; None if unknown."""
        for constraint in call.need.deferred:
            condition = self.settled(constraint.condition)
            if condition is None or condition is False:
                yield None
            elif condition is not True:
                parts = condition.args if condition.op == "all" else [condition]
                yield self.atoms.symbols(tuple(part for part in parts if part.op == "eq"))

    def _size(self, size: Size | None, doubts: Sequence[frozenset[int] | None]) -> Size | None:
        size = self.settled(size)  # type: ignore[arg-type]
        if doubts and any(one is None or one & self.atoms.symbols(size) for one in doubts):
            return None
        return size

    def _numbers(self, raw: RawOp, call: Call, index: int, shape: Any) -> tuple[Any, ...] | None:
        if raw.contents is None or not may_hold_sizes(Static(shape, call.outputs[index].element)):
            return None
        try:
            found = raw.contents(call, index, shape)
            flat = () if found is None else np.array(found, object).reshape(shape).flat
            numbers = tuple(map(self.canonical, flat))
        except (Unsupported, IndexError, ValueError):  # numpy refuses what the op would refuse
            return None
        overflows = any(isinstance(number, int) and abs(number) > _LARGEST for number in numbers)
        return None if found is None or overflows else numbers


def may_hold_sizes(static: Static) -> bool:
    if static.element is Element.FLOAT:
        return static.shape == ()
    is_whole = static.element is Element.INTEGER or static.element is Element.FLAG
    return is_whole and _count(static.shape) <= MOST_NUMBERS


def _count(shape: Any) -> float:
    if shape is None or any(size is None or isinstance(size, Term) for size in shape):
        return np.inf
    return Static(shape).count or 0


def _follows_sizes(node: Node, inputs: Sequence[Value]) -> bool:
    is_small = all(one.shape is None or len(one.shape) < 2 for one in node.outputs)
    return node.type in SHAPE_READS or (is_small and any(one.follows_sizes for one in inputs))
