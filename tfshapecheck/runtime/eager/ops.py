"""Shortcuts for an op. Its guards test types, and a table then picks by ranks and attributes."""

from __future__ import annotations

import enum
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core import pycode, terms
from tfshapecheck.core.constraints import Constraints
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import eager_shapes
from tfshapecheck.runtime.eager import readers
from tfshapecheck.runtime.eager.source import GuardSource, NamedValue, define, redefine
from tfshapecheck.runtime.observe import Observer

# Past these limits nothing more is compiled, which bounds memory.
_MOST_LAYOUTS, _MOST_TESTS, _MOST_SIZES = 32, 512, 256
_FEW = 4  # tensors in a list, below which looking for equal shapes does not pay
_UNLESS_OFF = "if not settings().on: return True"

# What an argument is to a rule. ALIKE_TENSORS are a list in which a repeated shape adds nothing.
Role = enum.Enum("Role", "FIXED SIZES COUNT_OR_SIZES TENSOR TENSORS ALIKE_TENSORS SHARDS")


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
        guards, keys, varying = GuardSource(), [], dict[Any, str]()
        try:
            for one in self._parameters:
                named = NamedValue(arguments[one.name], one.name, self._sources[one.name])
                key, sizes = _read(one.role, named, guards)
                keys += [key] if key else []
                varying |= {one: sizes} if sizes else {}
        except (TypeError, ValueError):
            return  # an argument in a form that only the general path reads
        key, sizes = f"({', '.join(keys)})", "".join(f"{one}, " for one in varying.values())
        tensors = [self._sources[one.name] for one in varying if one.role is Role.TENSOR]
        layout = (*guards.lines, f"return {key}, ({sizes})")
        if layout not in self._layouts:
            if len(self._layouts) >= _MOST_LAYOUTS:
                return
            read = pycode.define([*self._sources.values()], layout, "None", guards.constants)
            self._layouts[layout] = read, (tests := dict[Any, Any]())
            guards.lines.append(
                f"return {guards.constant(tests)}[{key}]({sizes}{', '.join(tensors)})"
            )
            self._attempts += pycode.attempt(guards.lines)
            self.passes.__globals__.update(guards.constants)
            redefine(self.passes, self._signature, [_UNLESS_OFF, *self._attempts])
        read, tests = self._layouts[layout]
        found = read(*arguments.values())
        has_room = sum(len(table) for _, table in self._layouts.values()) < _MOST_TESTS
        if (
            has_room
            and found
            and found[0] not in tests
            and len(tf.nest.flatten(found[1])) <= _MOST_SIZES
        ):
            tests[found[0]] = self._test(dict(zip(varying, found[1], strict=True)), tensors, given)

    def _test(
        self, varying: Mapping[Any, Any], tensors: list[str], given: Mapping[str, Any]
    ) -> Any:
        """The rule as a function of nests of sizes like these, and of the tensors."""
        source, need, numbers, given = GuardSource(), Constraints(), itertools.count(), {**given}
        for place, (one, sizes) in enumerate(varying.items()):
            unknown, target = _unknown(sizes, numbers)
            source.assign(f"s{place}", target)
            holds_sizes = one.role in (Role.SIZES, Role.COUNT_OR_SIZES)
            given[one.name] = one.read(Observer(need), unknown) if holds_sizes else unknown
        self._rule(need, **given)
        source.expect_all(need.deferred)
        for name, *limits in need.ranges:
            source.expect_values(self._in_range, self._sources[name], *limits)
        parameters = [*(f"s{place}" for place in range(len(varying))), *tensors]
        body = [*source.lines, f"return {not need.failed}"]
        return pycode.define(parameters, body, "False", source.constants)


def _read(role: Role, named: NamedValue, guards: GuardSource) -> tuple[str, str]:
    """Adds the lines that read an argument. Gives the source of its key, and that of its sizes."""
    value, _, source = named
    guards.expect_type(named)
    if value is None:
        return "", ""
    if role is Role.FIXED or (role is Role.COUNT_OR_SIZES and not hasattr(value, "__len__")):
        is_plain = isinstance(value, str | bytes | int | np.generic)
        return source if is_plain else readers.integers_source(value, source, guards), ""
    if role in (Role.SIZES, Role.COUNT_OR_SIZES):
        sizes, found = (
            guards.assign(readers.integers_source(value, source, guards)),
            readers.integers(value),
        )
        if not isinstance(found, tuple):
            return "", sizes
        is_even = None not in found and len(set(map(type, found))) < 2
        return f"len({sizes})" if is_even else f"tuple(map(type, {sizes}))", sizes
    if role is Role.TENSOR:
        sizes = guards.assign(readers.shape_source(value, source, guards))
        return f"len({sizes})", sizes
    is_list = isinstance(value, list if role is Role.SHARDS else list | tuple)
    items = source if is_list else f"({source},)"
    sizes = guards.assign(
        guards.call(eager_shapes.of_each, items, guards.constant(readers.any_shape))
    )
    if role is Role.ALIKE_TENSORS:  # each shape once, so that lists of any length share a test
        guards.lines.append(
            f"if len({sizes}) >= {_FEW}: {sizes} = ({sizes}[0], *dict.fromkeys({sizes}))"
        )
    return f"tuple(map(len, {sizes}))", sizes


def _unknown(value: Any, numbers: Iterator[int]) -> tuple[Any, str]:
    """`value` with a new term for each size, and the target that unpacks it into their inputs."""
    if not isinstance(value, tuple):
        number = next(numbers)
        return None if value is None else terms.scalar(number), f"v{number}"
    pairs = [_unknown(item, numbers) for item in value]
    return tuple(term for term, _ in pairs), f"[{', '.join(target for _, target in pairs)}]"
