"""Shortcuts for an op. Its guards test types, and a table then picks by ranks and attributes."""

from __future__ import annotations

import contextlib
import enum
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.programs import pycode
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import eager_shapes
from tfshapecheck.runtime.eager import readers
from tfshapecheck.runtime.eager.source import GuardSource, NamedValue, define, redefine
from tfshapecheck.runtime.reading.observe import Observer, Unfit

# Past these limits nothing more is compiled, which bounds memory.
_MOST_LAYOUTS, _MOST_TESTS, _MOST_SIZES = 32, 512, 256
_FEW = 4  # tensors in a list, below which looking for equal shapes does not pay
_UNLESS_OFF = "if not settings().on: return True"

# What an argument is to a rule. ALIKE_TENSORS are a list in which a repeated shape adds nothing.
Role = enum.Enum("Role", "FIXED SIZES COUNT_OR_SIZES TENSOR TENSORS ALIKE_TENSORS SHARDS")
_SIZES = (Role.SIZES, Role.COUNT_OR_SIZES)


class OpShortcuts:
    """`passes` takes the op's arguments, and tells whether they are known to meet the rule."""

    def __init__(
        self, rule: Any, signature: inspect.Signature, parameters: Sequence[Any], in_range: Any
    ) -> None:
        """Each of `parameters` has a `name`, a `role`, and a `read` that gives the rule's input."""
        self._rule, self._signature, self._in_range = rule, signature, in_range
        self._parameters = parameters
        self._sources = {name: f"a{i}" for i, name in enumerate(signature.parameters)}
        self._layouts: dict[tuple[str, ...], tuple[Callable[..., Any], dict[Any, Any]]] = {}
        self._attempts: list[str] = []
        self.passes = define("passes", signature, [_UNLESS_OFF], {"settings": config.ACTIVE.get})

    def learn(self, arguments: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        """Compiles a shortcut for a call that has passed, in which the rule was `given` this."""
        # Some arguments come in a form that only the general path reads.
        with contextlib.suppress(TypeError, ValueError, Unfit):
            self._learn(arguments, {**given})

    def _learn(self, arguments: Mapping[str, Any], given: dict[str, Any]) -> None:
        guards, key, varying = GuardSource(), "", dict[Any, str]()
        for one in self._parameters:  # first, so that another layout gives up before it reads
            guards.expect_type(NamedValue(arguments[one.name], one.name, self._sources[one.name]))
        for one in self._parameters:
            part, sizes = _read(one.role, arguments[one.name], self._sources[one.name], guards)
            key += part and f"{part}, "
            varying |= {one: sizes} if sizes else {}
        tensors = [self._sources[one.name] for one in varying if one.role is Role.TENSOR]
        inputs = [*varying.values(), *tensors]
        layout = (*guards.lines, f"return ({key}), [{', '.join(varying.values())}]")
        if layout not in self._layouts and len(self._layouts) < _MOST_LAYOUTS:
            read = pycode.define([*self._sources.values()], layout, "None", guards.constants)
            self._layouts[layout] = read, (tests := dict[Any, Any]())
            lookup = f"return {guards.constant(tests)}[({key})]({', '.join(inputs)})"
            self._attempts += pycode.attempt([*guards.lines, lookup])
            self.passes.__globals__.update(guards.constants)
            redefine(self.passes, self._signature, [_UNLESS_OFF, *self._attempts])
        count = sum(len(table) for _, table in self._layouts.values())
        if layout in self._layouts and count < _MOST_TESTS:
            read, tests = self._layouts[layout]
            found, nests = read(*arguments.values())
            if found not in tests and len(tf.nest.flatten(nests)) <= _MOST_SIZES:
                tests[found] = self._test(zip(varying, nests, inputs, strict=False), inputs, given)

    def _test(self, varying: Iterable[Any], inputs: list[str], given: dict[str, Any]) -> Any:
        """The rule as a function of nests of sizes like these, and of the tensors."""
        source, need, numbers = GuardSource(), Constraints(), itertools.count()
        for one, sizes, variable in varying:
            unknown, target = _unknown(sizes, numbers)
            source.assign(variable, target)
            given[one.name] = one.read(Observer(need), unknown) if one.role in _SIZES else unknown
        self._rule(need, **given)
        source.expect_all(need.deferred)
        for name, *limits in need.ranges:
            source.expect_values(self._in_range, self._sources[name], *limits)
        body = [*source.lines, f"return {not need.failed}"]
        return pycode.define(inputs, body, "False", source.constants)


def _read(role: Role, value: Any, source: str, guards: GuardSource) -> tuple[str, str]:
    """Adds the lines that read an argument. Gives the source of its key, and that of its sizes."""
    if value is None:
        return "", ""
    if role is Role.FIXED or (role is Role.COUNT_OR_SIZES and not hasattr(value, "__len__")):
        is_plain = isinstance(value, str | bytes | int | np.generic)
        return source if is_plain else readers.integers_source(value, source, guards), ""
    if role in _SIZES:
        sizes = guards.assign(readers.integers_source(value, source, guards))
        if not isinstance(found := readers.integers(value), tuple):
            return "", sizes
        return f"tuple(map(type, {sizes}))" if None in found else f"len({sizes})", sizes
    if role is Role.TENSOR:
        sizes = guards.assign(readers.shape_source(value, source, guards))
        return f"len({sizes})", sizes
    is_list = isinstance(value, list if role is Role.SHARDS else list | tuple)
    items, other = source if is_list else f"({source},)", guards.constant(readers.any_shape)
    sizes = guards.assign(guards.call(eager_shapes.of_each, items, other))
    if role is Role.ALIKE_TENSORS:  # each shape once, so that lists of any length share a test
        unlike = f"({sizes}[0], *dict.fromkeys({sizes}))"
        guards.assign(f"{sizes} if len({sizes}) < {_FEW} else {unlike}", sizes)
    return f"tuple(map(len, {sizes}))", sizes


def _unknown(value: Any, numbers: Iterator[int]) -> tuple[Any, str]:
    """`value` with a new term for each size, and the target that unpacks it into their inputs."""
    if not isinstance(value, tuple):
        number = next(numbers)
        return None if value is None else terms.scalar(number), f"v{number}"
    pairs = [_unknown(item, numbers) for item in value]
    return tuple(term for term, _ in pairs), f"[{', '.join(target for _, target in pairs)}]"
