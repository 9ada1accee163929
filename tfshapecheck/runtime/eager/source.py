"""The source of a shortcut, and the function that it becomes a part of."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.programs import pycode
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.runtime.compat import private


class NamedValue(NamedTuple):
    value: Any
    name: str  # in messages
    source: str  # the Python that reaches it


class GuardSource(pycode.Source):
    """Lines that `break` unless a check passes. Users' objects enter as constants, never as text.

    Argument number `i` is the variable `a<i>`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.constants: dict[str, Any] = {}
        # False in a graph, and if the guards could pass for another layout.
        self.is_sufficient = bool(private.THREAD.is_eager)

    def constant(self, value: Any) -> str:
        if type(value) is int and value.bit_length() < 64:
            return str(value)
        self.constants[name := f"c{id(value):x}"] = value
        return name

    def call(self, function: Any, *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def assign(self, source: str, variable: str = "") -> str:
        variable = variable or f"n{len(self.lines)}"
        self.lines.append(f"{variable} = {source}")
        return variable

    def expect(self, test: str) -> None:
        self.lines.append(f"if not {test}: break")

    def expect_type(self, named: NamedValue) -> None:
        self.expect(f"type({named.source}) is {self.constant(type(named.value))}")

    def expect_all(self, constraints: Iterable[Constraint]) -> None:
        for constraint in constraints:
            assert isinstance(constraint.condition, Term)
            self.require(constraint.condition)

    def expect_values(self, passes: Any, value: str, *limits: Any) -> None:
        spelled = (
            self.expression(one) if isinstance(one, Term | tuple) else self.constant(one)
            for one in limits
        )
        self.expect(self.call(passes, value, *spelled))


def define(name: str, signature: inspect.Signature, body: Sequence[str], names: Any) -> Any:
    """A function of `signature`, whose body has the parameters as `a0`, `a1` and so on.

    They get their own names only once it is compiled, so that none can hide a name of the body's.
    Its other variables get a leading dot.
    """
    parameters = list(signature.parameters.values())
    bare = [inspect.Parameter(f"a{i}", one.kind) for i, one in enumerate(parameters)]
    source = "\n  ".join([f"def {name}{inspect.Signature(bare)}:", *body])
    exec(compile(source, private.UNCONVERTED_FILE, "exec"), names := {**pycode.HELPERS, **names})
    function, own = names.pop(name), {f"a{i}": one.name for i, one in enumerate(parameters)}
    variables = tuple(own.get(one, f".{one}") for one in function.__code__.co_varnames)
    function.__code__ = function.__code__.replace(co_varnames=variables)
    optional = [one for one in parameters if one.default is not one.empty]
    function.__defaults__ = tuple(p.default for p in optional if p.kind != p.KEYWORD_ONLY) or None
    function.__kwdefaults__ = {p.name: p.default for p in optional if p.kind == p.KEYWORD_ONLY}
    return function


def redefine(function: Any, signature: inspect.Signature, body: Sequence[str]) -> None:
    """Changes the code in place, since callers hold the function."""
    function.__code__ = define(function.__code__.co_name, signature, body, {}).__code__
