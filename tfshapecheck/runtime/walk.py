"""Pairs specs with values.

As it goes, a walk writes down the Python tests that would recognise the same layout again: the
same types, lengths and keys. `shortcuts` compiles those.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.core import terms
from tfshapecheck.core.constraints import Constraints
from tfshapecheck.core.errors import did_you_mean, spec_error
from tfshapecheck.core.patterns import (
    Attribute,
    Index,
    Reference,
    Step,
    variables,
)
from tfshapecheck.core.terms import Shape, Size
from tfshapecheck.runtime import nests, private
from tfshapecheck.runtime.layout import Layout, Leaf
from tfshapecheck.runtime.nests import Child
from tfshapecheck.runtime.observe import Observer, Unfit, described, dtype_of, has_dtype
from tfshapecheck.spec.contract import Contract, require_arguments
from tfshapecheck.spec.tree import (
    Computed,
    Each,
    Fields,
    Items,
    Node,
    Optional,
    Spec,
    tips,
    to_node,
)


class Held(NamedTuple):
    """A value, its name in messages, and its variable in the recorded source."""

    value: Any
    name: str
    variable: str


class Walk:
    """One pass over the arguments of a check. What does not fit is recorded as a failure."""

    def __init__(
        self, contract: Contract, arguments: Sequence[Any], observer: Observer, first_slot: int = 0
    ) -> None:
        self.layout = Layout(contract.where)
        self.slots: list[Size | Shape] = []
        self.containers: set[int] = set()
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self.repeatable = True
        self._contract = contract
        self._observer = observer
        self._first_slot = first_slot
        self._arguments = [
            Held(value, name.lstrip(), f"a{index}")
            for index, (name, value) in enumerate(zip(contract.parameters, arguments, strict=True))
        ]
        self._references: set[str] = set()
        for index, key in contract.sizes:
            self._give(key, self._arguments[index])
        for index, node in contract.specs:
            self._visit(node, self._arguments[index])
        for comparison in contract.where:
            for variable in variables(comparison):
                if isinstance(variable, Reference):
                    self._read(variable)

    def _visit(self, node: Node, held: Held) -> None:
        match node:
            case Spec():
                self._leaf(node, held)
            case Optional(inner):
                if held.value is None:
                    self._absent(f"{held.variable} is None")
                else:
                    if not isinstance(inner, Spec):  # a leaf's own test rules None out
                        self._expect(f"{held.variable} is not None")
                    self._visit(inner, held)
            case Items(items):
                self._items(items, held)
            case Fields(fields):
                self._fields(fields, held)
            case Each(inner):
                self._each(inner, held)
            case Computed():
                self._visit(self._compute(node), held)

    def _leaf(self, spec: Spec, held: Held) -> None:
        for reference in spec.pattern.references:
            self._read(reference)
        try:
            shape, ragged = self._observer.observe(held.value, held.name)
        except Unfit as unfit:
            advice = "; to allow that, use sc.optional" if held.value is None else ""
            self._fail(held.name, f" {unfit}{advice}")
            return
        self._expect_type(held)
        if type(held.value) is private.EagerTensor:
            reader = private.EAGER_SHAPE_SOURCE.format(held.variable)
        elif isinstance(held.value, np.ndarray):
            reader = f"{held.variable}.shape"
        else:
            reader = f"{self._constant(_dense_shape)}({held.variable})"
        slot = self._slot(shape, reader)
        self.layout.leaves.append(Leaf(held.name, spec.pattern, slot))
        if ragged:
            self.layout.ragged[slot], self.repeatable = ragged, False
        if spec.dtypes is not None:
            self._dtype(spec.dtypes, held)

    def _dtype(self, wanted: Sequence[Any], held: Held) -> None:
        found = dtype_of(held.value)
        if not has_dtype(held.value, wanted):
            names = " or ".join(tf.as_dtype(dtype).name for dtype in wanted)
            name = found.name if isinstance(found, tf.DType) else f"Python {found.__name__}"
            self._fail(held.name, f" has dtype {name}, but must have {names}")
        elif type(held.value) is private.EagerTensor:
            self._expect(f"{held.variable}.dtype is {self._constant(held.value.dtype)}")
        else:
            self._expect(f"{self._constant(dtype_of)}({held.variable}) == {self._constant(found)}")

    def _items(self, items: Sequence[Node], held: Held) -> None:
        parts = None if isinstance(held.value, Mapping) else nests.children(held.value)
        if parts is None or len(parts) != len(items):
            found = f"has {len(parts)} items" if parts is not None else f"is {_kind(held.value)}"
            advice = '; the axes of one tensor are one text, as in "b t"'
            ending = advice if tf.is_tensor(held.value) else ""
            self._fail(held.name, f" {found}, but its spec is a list of {len(items)}{ending}")
            return
        self._expect_parts(held)
        for node, part in zip(items, parts, strict=True):
            self._visit(node, self._child(held, part))

    def _fields(self, fields: Sequence[tuple[Any, Node]], held: Held) -> None:
        by_attribute = not isinstance(held.value, Mapping)
        if held.value is None or isinstance(held.value, tf.Tensor | np.ndarray):
            self._fail(held.name, f" is {_kind(held.value)}, but its spec is a dict")
            return
        self._expect_type(held)
        self.containers.add(id(held.value))
        for key, node in fields:
            constant = self._constant(key)
            if by_attribute:
                present = isinstance(key, str) and hasattr(held.value, key)
                test = f"hasattr({held.variable}, {constant})"
            else:
                present, test = key in held.value, f"{constant} in {held.variable}"
            if present:
                self._expect(test)
                self._visit(node, self._child(held, Child(key, by_attribute)))
            elif node is None or isinstance(node, Optional):
                self._absent(f"not {test}")
            else:
                others = [str(part.key) for part in nests.children(held.value) or ()]
                advice = did_you_mean(str(key), others)
                what = "field" if by_attribute else "key"
                self._fail(held.name, f" has no {what} {key}{f'. {advice}' if advice else ''}")

    def _each(self, node: Node, held: Held) -> None:
        parts = nests.children(held.value)
        inner = node.node if isinstance(node, Optional) else node
        to_leaves = not isinstance(inner, Fields | Items | Each)
        if parts is None:
            if to_leaves:
                self._expect_type(held)
                self._visit(node, held)
            else:
                self._fail(held.name, f" is {_kind(held.value)}, which has no items")
            return
        self._expect_parts(held)
        self.layout.has_absent |= not parts
        for part in parts:
            (self._each if to_leaves else self._visit)(node, self._child(held, part))

    def _compute(self, computed: Computed) -> Node:
        asked = {name: self._argument(name) for name in computed.parameters}
        spec = computed.function(**{name: held.value for name, held in asked.items()})
        node = to_node(spec)
        require_arguments(tips(node), (), self._contract.parameters)
        keywords = ", ".join(f"{name}={held.variable}" for name, held in asked.items())
        seen = self._constant(copy.deepcopy(spec))
        self._expect(f"{self._constant(computed.function)}({keywords}) == {seen}")
        return node

    def _read(self, reference: Reference) -> None:
        if reference.key in self._references:
            return
        self._references.add(reference.key)
        held = self._argument(reference.argument)
        if held.value is None and reference.argument in self._contract.may_be_none:
            self._absent(f"{held.variable} is None")
            return
        value, source, is_shape = held.value, held.variable, False
        for step in reference.path:
            try:
                if step == Attribute("shape") and tf.is_tensor(value):
                    # Not `.shape` itself, whose None would lose the size.
                    value, is_shape = self._observer.observe(value).shape, True
                    source = f"{self._constant(_dense_shape)}({source})"
                else:
                    value = _follow_shape(value, step) if is_shape else _follow(value, step)
                    source = f"{self._constant(_follow)}({source}, {self._constant(step)})"
            except (AttributeError, LookupError, TypeError, Unfit) as error:
                advice = did_you_mean(step.name, dir(value)) if isinstance(step, Attribute) else ""
                problem = f"{reference.key} cannot be read: {error}"
                raise spec_error(problem, reference.span, advice) from None
        self._give(reference.key, Held(value, reference.key, source))

    def _give(self, key: str, held: Held) -> None:
        try:
            if key.startswith("*"):
                shape = self._observer.sizes(held.value, holes=key.endswith("}"))
                self.repeatable &= isinstance(shape, tuple) and None not in shape
                slot = self._slot(shape, f"{self._constant(_sizes)}({held.variable})")
            else:
                size = self._observer.size(held.value)
                slow = f"{self._constant(_size)}(given)"
                slot = self._slot(
                    size, f"given if type(given := {held.variable}) is int else {slow}"
                )
        except Unfit as unfit:
            self._fail(held.name, f" {unfit}")
        else:
            self.layout.given[key] = slot

    def _argument(self, name: str) -> Held:
        return self._arguments[self._contract.parameters.index(name)]

    def _child(self, held: Held, child: Child) -> Held:
        variable, key = f"n{len(self.lines)}", self._constant(child.key)
        access = (
            f"getattr({held.variable}, {key})" if child.by_attribute else f"{held.variable}[{key}]"
        )
        self.lines.append(f"{variable} = {access}")
        return Held(child.get(held.value), child.path(held.name), variable)

    def _slot(self, value: Size | Shape, reader: str) -> int:
        self.lines.append(f"v{self._first_slot + len(self.slots)} = {reader}")
        self.slots.append(value)
        return len(self.slots) - 1

    def _absent(self, test: str) -> None:
        self.layout.has_absent = True
        self._expect(test)

    def _expect_parts(self, held: Held) -> None:
        self.containers.add(id(held.value))
        self._expect_type(held)
        if isinstance(held.value, Mapping):
            self._expect(f"tuple({held.variable}) == {self._constant(tuple(held.value))}")
        elif nests.is_sequence(held.value):
            self._expect(f"len({held.variable}) == {len(held.value)}")

    def _expect_type(self, held: Held) -> None:
        self._expect(f"type({held.variable}) is {self._constant(type(held.value))}")

    def _expect(self, test: str) -> None:
        self.lines.append(f"if not {test}: break")

    def _constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def _fail(self, name: str, problem: str) -> None:
        self._observer.need.require(False, name, problem)


def _kind(value: Any) -> str:
    return "None" if value is None else described(value)


def _follow(value: Any, step: Step) -> Any:
    if isinstance(step, Attribute):
        return getattr(value, step.name)
    return value[step.key] if isinstance(step, Index) else value[step.start : step.stop]


def _follow_shape(shape: Any, step: Step) -> Any:
    if step == Attribute("rank"):
        return terms.rank(shape)
    if not isinstance(shape, terms.Term) or isinstance(step, Attribute):
        return _follow(shape, step)
    if isinstance(step, Index):
        return terms.dim(shape, int(step.key))
    return terms.part(shape, step.start or 0, terms.rank(shape) if step.stop is None else step.stop)


# The recorded source calls these. Each raises unless its answer is plain integers.


def _dense_shape(value: Any) -> Shape:
    observer = Observer(Constraints())
    shape, ragged = observer.observe(value)
    if ragged or observer.sources:
        raise Unfit
    return shape


def _size(value: Any) -> int:
    return int(Observer(Constraints()).size(value))  # type: ignore[arg-type]


def _sizes(value: Any) -> tuple[int, ...]:
    return tuple(map(int, Observer(Constraints()).sizes(value)))  # type: ignore[arg-type]
