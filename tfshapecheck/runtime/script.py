"""The Python tests that would recognise a layout again: the same types, lengths and keys."""

from __future__ import annotations

from typing import Any, NamedTuple


class Held(NamedTuple):
    """A value, its name in messages, and the source that reaches it."""

    value: Any
    name: str
    source: str


class Script:
    """Lines for `shortcuts` to compile. Users' objects enter them as constants, never as text."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self.is_sufficient = True  # False if these tests could pass for another layout

    def constant(self, value: Any) -> str:
        if type(value) is int:
            return str(value)
        name = f"c{id(value):x}"
        self.constants[name] = value
        return name

    def call(self, function: Any, *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def assign(self, source: str, variable: str = "") -> str:
        variable = variable or f"n{len(self.lines)}"
        self.lines.append(f"{variable} = {source}")
        return variable

    def expect(self, test: str) -> None:
        self.lines.append(f"if not {test}: break")

    def expect_type(self, held: Held) -> None:
        self.expect(f"type({held.source}) is {self.constant(type(held.value))}")
