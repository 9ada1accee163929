"""Follows calls, branches and loops into their functions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Condition
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.rules.calls import Static, Value
from tfshapecheck.rules.contents import is_condition
from tfshapecheck.rules.lists import common, common_items

if TYPE_CHECKING:
    from tfshapecheck.inference.frames import Frame


class Entry(NamedTuple):
    """One way into a function. A loop enters its body until nothing more changes."""

    node: Node
    function: Function
    arguments: Sequence[Value]
    facts: Facts
    is_inner: bool = True  # a branch or a loop's part, and not a function of its own
    depends_on_sizes: bool = False  # whether it runs at all

    @property
    def bound(self) -> Iterator[tuple[Node, Value]]:
        return zip(self.function.arguments, self.arguments, strict=False)


def outputs(frame: Frame, node: Node, inputs: Sequence[Value]) -> list[Value]:
    try:
        found = RULES[node.type](frame, node, inputs)
    except Unsupported:
        found = []
    padded = itertools.chain(found, itertools.repeat(Value(None)))
    return list(map(frame.facts.completed, padded, node.outputs))


def callees(node: Node) -> list[Function]:
    """Those that can be read."""
    attrs = ("f", "then_branch", "else_branch", "cond", "body") if node.type in RULES else ()
    names = [*filter(None, map(node.attr, attrs)), *((attrs and node.attr("branches")) or ())]
    try:
        return list(map(node.callee, names))
    except Unsupported:
        return []


def condition_of(facts: Facts, value: Value) -> Condition | None:
    """What a tensor of one flag says about sizes, if that is known."""
    is_flag = value.numbers is not None and len(value.numbers) == 1
    return facts.canonical(value.numbers[0]) if is_flag and is_condition(value.numbers[0]) else None  # type: ignore[index]


def _call(frame: Frame, node: Node, inputs: Sequence[Value]) -> list[Value]:
    return frame.enter(Entry(node, node.callee(node.attr("f")), inputs, frame.facts, False))


def _branch(frame: Frame, node: Node, inputs: Sequence[Value]) -> list[Value]:
    (selector, *arguments), facts = inputs, frame.facts
    holds = None if node.attr("branches") else condition_of(facts, selector)
    names = node.attr("branches") or (node.attr("then_branch"), node.attr("else_branch"))
    taken = [True] * len(names) if holds is None else [holds, terms.negate(holds)]
    by_sizes = selector.follows_sizes and not isinstance(holds, bool)
    entries = [
        Entry(node, node.callee(name), arguments, facts.given(condition), True, by_sizes)
        for name, condition in zip(names, taken, strict=True)
        if condition is not False
    ]
    origin = Origin.UNTRACED if selector.follows_sizes else Origin.DATA
    joined = []
    for results in zip(*map(frame.enter, entries), strict=True):
        # One branch's size may serve all, given what each knows.
        each = [(entry.facts, result) for entry, result in zip(entries, results, strict=True)]
        candidates = [functools.reduce(_common_with, each, one) for one in results]
        best = min(candidates, key=lambda value: (value.shape or ()).count(None))
        joined.append(facts.completed(best, Static(None), origin))
    return joined


def _loop(frame: Frame, node: Node, inputs: Sequence[Value]) -> list[Value]:
    """Forgets what the body changes, until it changes nothing that is still known."""
    test, body = node.callee(node.attr("cond")), node.callee(node.attr("body"))
    # To forget at once the numbers that the body computes, such as a counter, saves a round.
    facts, state = (
        frame.facts,
        [
            value if _source(result) is argument else value._replace(numbers=None)
            for value, argument, result in zip(inputs, body.arguments, body.results, strict=True)
        ],
    )

    def renewed() -> list[Value]:
        kinds = [Static(None, one.element) for one in node.outputs]
        return list(map(facts.completed, state, kinds))

    while True:
        current, inner = renewed(), facts.given()
        (goes_on,) = frame.enter(Entry(node, test, current, inner))
        if condition_of(inner, goes_on) is False:
            return current
        results = frame.enter(Entry(node, body, current, inner))
        following = [
            _common_with(old, (inner, new)) for old, new in zip(state, results, strict=True)
        ]
        if following == state:
            return renewed()
        state = following


def _source(tensor: Tensor) -> Node:
    node = tensor[0]
    return _source(node.inputs[0]) if node.type == "Identity" else node


def _common_with(value: Value, other: tuple[Facts, Value]) -> Value:
    """What is true of `value` and, by its facts, of the other. A size that differs becomes None."""
    facts, new = other
    shape: Any = common(facts, value.shape, new.shape)
    is_same = shape == value.shape and common(facts, value.numbers, new.numbers) == value.numbers
    return Value(
        shape,
        value.numbers if is_same else None,
        common_items(facts, value.items, new.items),
        value.follows_sizes or new.follows_sizes,
        facts.common_hints(value.hints, new.hints),
    )


RULES: dict[str, Callable[[Frame, Node, Sequence[Value]], list[Value]]] = {
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], _call),
    **dict.fromkeys(["If", "StatelessIf", "Case", "StatelessCase"], _branch),
    **dict.fromkeys(["While", "StatelessWhile"], _loop),
}
