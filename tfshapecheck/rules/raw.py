"""Hands a raw op's inputs and attributes to a rule, as the rule's annotations direct."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tfshapecheck.rules.calls import Call

Rule = Callable[..., Any]
# Gives the numbers in one output, given its index and its shape.
Contents = Callable[[Call, int, tuple[int, ...]], Any]

_READERS: dict[str, Callable[[Call, int], Any]] = {
    "Shape": Call.shape,
    "Value": lambda call, index: call.inputs[index],
    "Size": Call.size,
    **dict.fromkeys(["Sizes", "Dims", "Parts"], Call.sizes),
    **dict.fromkeys(["Axis", "int"], Call.integer),
    **dict.fromkeys(["Axes", "AxisList", "Steps"], Call.integers),
    "Paddings": lambda call, index: (call.sizes(index)[::2], call.sizes(index)[1::2]),
}
_LISTS = ("Shapes", "Operands")
# Keywords that a rule may ask for.
_EXTRAS: dict[str, Callable[[Call], Any]] = {
    "call": lambda call: call,
    "found": Call.found,
    "static": lambda call: call.outputs[0].shape,
}


@dataclass(frozen=True)
class RawOp:
    """How an op of a graph is followed.

    `binding` names the rule's parameters for the op's inputs, in order, with `_` for one that does
    not matter; then those for its attributes, as `parameter=attribute`, or as `parameter=` if the
    two have one name. By default, the rule's parameters without a default take the inputs.
    """

    rule: Rule
    binding: str | None = None
    contents: Contents | None = None
    # XLA broadcasts this op's operands, so its result is sure only if its demands are proved.
    is_lax: bool = False

    def apply(self, call: Call) -> Any:
        """The shape of the first output, or a list of shapes. What it leaves out is unknown."""
        inputs, attrs, extras = self._plan
        index, arguments = 0, call.arguments
        for name, kind in inputs:
            count = len(call.inputs) - len(inputs) + 1 if kind in _LISTS else 1
            if kind in _LISTS:
                arguments[name] = tuple(map(call.shape, range(index, index + count)))
            elif kind and index < len(call.inputs):
                arguments[name] = _READERS[kind](call, index)
            index += count
        for name, attr in attrs:
            if (value := call.attr(attr)) is not None:
                arguments[name] = value
        return self.rule(call.need, **arguments, **{name: _EXTRAS[name](call) for name in extras})

    def kinds(self, input_count: int) -> list[str]:
        """How the rule reads each input: the name of its annotation, or "" if not at all."""
        kinds = [kind for _, kind in self._plan[0]]
        listed = input_count - len(kinds) + 1
        spread = [one for kind in kinds for one in [kind] * (listed if kind in _LISTS else 1)]
        return (spread + [""] * input_count)[:input_count]

    @functools.cached_property
    def _plan(self) -> tuple[list[tuple[str, str]], list[tuple[str, str]], list[str]]:
        parameters = dict(list(inspect.signature(self.rule).parameters.items())[1:])
        words = list(_required(parameters)) if self.binding is None else self.binding.split()
        kinds = {name: p.annotation.removesuffix(" | None") for name, p in parameters.items()}
        inputs = [(word, "" if word == "_" else kinds[word]) for word in words if "=" not in word]
        attrs = [(a, b or a) for word in words if "=" in word for a, b in [word.split("=")]]
        return inputs, attrs, [name for name in _EXTRAS if name in parameters]


def _required(parameters: dict[str, inspect.Parameter]) -> Iterator[str]:
    for name, one in parameters.items():
        if one.default is one.empty and one.kind is not one.KEYWORD_ONLY:
            yield name
