"""Terms as Python source, for the eager shortcuts.

The source is made of fixed templates, numbers and generated names alone. Where a term is total,
its source may raise instead; the caller then falls back on the evaluator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Shape, Size, Term

_TEMPLATES = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "div": "({} // {})",
    "mod": "({} % {})",
    "min": "min({}, {})",
    "max": "max({}, {})",
    "select": "({1} if {0} else {2})",
    "eq": "({} == {})",
    "le": "({} <= {})",
    "not": "(not {})",
    "rank": "len({})",
    "dim": "{}[{}]",
    "part": "{}[{}:{}]",
    "concat": "({} + {})",
    "repeat": "(({},) * {})",
    "same": "({} == {})",
    "fits": "({0} == {1} or fits({0}, {1}))",
    "broadcast": "({0} if {0} == {1} else broadcast({0}, {1}))",
}
_SEPARATORS = {"all": " and ", "any": " or ", "pack": ", "}
_LONGEST_INLINE = 60  # longer source gets a variable, which bounds both nesting and repetition
HELPERS = {"fits": terms.fits, "broadcast": terms.broadcast}


class Source:
    """The body of a function. Input `i` is the variable `v<i>`; `break` gives up."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._text: dict[Term, str] = {}
        self._seen: set[Term] = set()

    def require(self, condition: Term) -> None:
        match condition.op, condition.args:
            case "eq", (Term(op="rank", args=(Term(op="vector") as shape,)), int(length)) if length:
                # Unpacking tests the rank and reads every size, faster than either alone.
                names = [f"v{shape.args[0]}_{axis}" for axis in range(length)]
                self.lines.append(f"{', '.join(names)}, = {self.expression(shape)}")
                for size, name in zip(terms.unpack(shape, length), names, strict=True):
                    assert isinstance(size, Term)
                    self._text[size] = name
                    self._seen.add(size)
            case _:
                self.lines.append(f"if not {self.expression(condition)}: break")

    def expression(self, value: Size | Shape) -> str:
        if isinstance(value, int):
            return str(value)
        root = terms.pack(value)
        for node in terms.in_order([root], self._seen):
            text = self._spell(node)
            if len(text) > _LONGEST_INLINE or node.op == "part":
                self.lines.append(f"t{len(self._text)} = {text}")
                text = f"t{len(self._text)}"
            self._text[node] = text
        return self._text[root]

    def _spell(self, node: Term) -> str:
        if node.op in terms.INPUTS:
            return f"v{node.args[0]}"
        operands = [self._text[arg] if isinstance(arg, Term) else str(arg) for arg in node.args]
        if node.op in _SEPARATORS:
            comma = "," if node.op == "pack" and operands else ""
            return f"({_SEPARATORS[node.op].join(operands)}{comma})"
        return _TEMPLATES[node.op].format(*operands)


def attempt(body: Sequence[str], condition: str = "True") -> list[str]:
    """Lines that run `body`, and go on if that breaks off or raises."""
    inner = [f"    {line}" for line in body]
    return ["try:", f"  while {condition}:", *inner, "except Exception:", "  pass"]


def define(
    parameters: Sequence[str], body: Sequence[str], otherwise: str, names: dict[str, Any]
) -> Callable[..., Any]:
    """A function that runs `body`, and returns `otherwise` if that breaks off or raises."""
    lines = [f"def shortcut({', '.join(parameters)}):", *attempt(body), f"return {otherwise}"]
    namespace = {**HELPERS, **names}
    exec(compile("\n  ".join(lines), "<tfshapecheck>", "exec"), namespace)
    shortcut: Callable[..., Any] = namespace["shortcut"]
    return shortcut
