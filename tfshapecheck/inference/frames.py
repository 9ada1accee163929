"""What is known of the tensors in one function, worked out backwards from those that are asked."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from tfshapecheck.inference import control_flow
from tfshapecheck.inference.facts import Facts, may_hold_sizes
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.inference.records import Reference
from tfshapecheck.rules.calls import Element, Static, Value
from tfshapecheck.rules.registry import IDENTITIES, RAW_OPS

_FOLLOWED = frozenset({*RAW_OPS, *IDENTITIES, *control_flow.RULES})


class Frame:
    """This class follows ops alone. A subclass that visits every step overrides `enter`."""

    def __init__(
        self,
        function: Function,
        facts: Facts,
        arguments: Iterable[tuple[Node, Value]] = (),
        outer: Frame | None = None,
    ) -> None:
        self.function = function
        self.facts = facts
        self.outer = outer  # of a branch or a loop's body, whose checks may read its tensors
        self.values: dict[Node, Sequence[Value]] = {
            node: [facts.completed(value, node.outputs[0])] for node, value in arguments
        }

    def value(self, tensor: Tensor) -> Value:
        """Stops at static shapes, and remembers what it finds."""
        values, stack = self.values, [tensor]
        while stack:
            node, index = stack[-1]
            if node in values or _stated(node.outputs[index]):
                stack.pop()
                continue
            inputs = node.inputs if node.type in _FOLLOWED else ()
            known = [values[n][i] if n in values else _stated(n.outputs[i]) for n, i in inputs]
            if None in known:
                stack += [one for one, value in zip(inputs, known, strict=True) if value is None]
            else:
                values[node] = self.outputs(node, known)  # type: ignore[arg-type]
                stack.pop()
        node, index = tensor
        return values[node][index] if node in values else _stated(node.outputs[index])  # type: ignore[return-value]

    def outputs(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        if node.type in control_flow.RULES:
            return control_flow.outputs(self, node, inputs)
        return self.facts.apply(node, inputs).outputs

    def enter(self, entry: control_flow.Entry) -> list[Value]:
        """The results of a function that this one calls."""
        inner = Frame(entry.function, entry.facts, entry.bound)
        return list(map(inner.value, entry.function.results))

    def find(self, reference: Reference | None) -> tuple[Frame, Tensor] | None:
        """The tensor that a check has recorded, and the frame that has it."""
        frame: Frame | None = self
        for _ in range(reference.depth if reference else 0):
            frame = frame and frame.outer
        node = frame and reference and frame.function.find(reference.node)
        return (frame, (node, reference.output)) if frame and reference and node else None

    def refine(self, tensor: Tensor, value: Value) -> None:
        """Gives a tensor of unknown rank the shape that a check has established."""
        node, index = tensor
        self.values[node] = [value if i == index else v for i, v in enumerate(self.values[node])]


@functools.lru_cache(maxsize=1024)
def _stated(static: Static) -> Value | None:
    """The value, if TensorFlow has said all that matters of it."""
    has_more = static.element is not Element.FLOAT and may_hold_sizes(static)
    if static.count is None or static.element is Element.LIST or has_more:
        return None
    return Value(static.shape)  # type: ignore[arg-type]
