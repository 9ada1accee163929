"""Pairs specs with values, and writes the guards that would recognise such values again."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.core.errors import did_you_mean
from tfshapecheck.core.matching.choices import Alternative, Choice
from tfshapecheck.core.matching.constraints import RAGGED, Constraints
from tfshapecheck.core.matching.patterns import Reference, variables
from tfshapecheck.core.report import sentence
from tfshapecheck.core.sizes.terms import Shape, Size, all_of
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.eager import readers
from tfshapecheck.runtime.eager.source import GuardSource, NamedValue
from tfshapecheck.runtime.reading import dtypes, nests, observe, references
from tfshapecheck.runtime.reading.layout import Layout, Leaf
from tfshapecheck.runtime.reading.nests import Child
from tfshapecheck.runtime.reading.observe import Observer, Unfit, described
from tfshapecheck.spec import tree
from tfshapecheck.spec.contract import Contract, require_arguments
from tfshapecheck.spec.tree import (
    Computed,
    Each,
    Either,
    Fields,
    Instance,
    Items,
    Node,
    Optional,
    Spec,
    leaf_specs,
    to_node,
)


class Matched(NamedTuple):
    named: NamedValue
    spec: Spec
    either: tuple[NamedValue, Either] | None = None  # the outermost that it is a part of


class Repeat(NamedTuple):
    """Items of which a walk has seen only the first."""

    node: Node
    items: NamedValue


class Walk:
    """One pass over the arguments of a check. What does not fit is recorded as a failure.

    With `samples`, `each` visits only a container's first item, so the guards suit any length.
    """

    def __init__(
        self,
        contract: Contract,
        arguments: Sequence[Any],
        observer: Observer,
        first_slot: int = 0,
        replica: int = 0,
        samples: bool = False,
    ) -> None:
        self.arguments = arguments
        self.repeats: list[Repeat] = []
        self.layout = Layout(contract.where)
        self.slots: list[Size | Shape] = []
        self.matched: list[Matched] = []  # in step with the layout's leaves
        self.containers: set[int] = set()
        self.replica_count = 1
        self.guards = GuardSource()
        self._contract = contract
        self._observer = observer
        self._first_slot = first_slot
        self._replica = replica
        self._samples = samples
        self._either: tuple[NamedValue, Either] | None = None
        self._arguments = [
            self._named(value, name, f"a{index}")
            for index, (name, value) in enumerate(zip(contract.parameters, arguments, strict=True))
        ]
        self._holds_shapes = contract.may_hold_shapes and keras_objects.is_a(arguments[0], "Layer")
        self.guards.is_sufficient &= not contract.may_hold_shapes
        self._references: set[str] = set()
        for index, key in contract.sizes:
            self._give(key, self._arguments[index])
        for index, node in contract.specs:
            self._visit(node, self._arguments[index])
        for comparison in contract.where:
            for variable in variables(comparison):
                if isinstance(variable, Reference):
                    self._read(variable)

    def _visit(self, node: Node, named: NamedValue) -> None:
        match node:
            case Spec():
                self._leaf(node, named)
            case Optional(inner):
                if named.value is None:
                    self._absent(f"{named.source} is None")
                else:
                    if not isinstance(inner, Spec):  # a leaf's own test rules None out
                        self.guards.expect(f"{named.source} is not None")
                    self._visit(inner, named)
            case Items():
                self._items(node, named)
            case Either():
                self._choice(node, named)
            case Instance(classes):
                self.guards.expect_type(named)
                if not isinstance(named.value, classes):
                    self._fail(named.name, f"is {described(named.value)}")
            case Fields(fields):
                self._fields(fields, named)
            case Each(inner):
                self._each(inner, named)
            case Computed():
                self._visit(self._compute(node), named)

    def _choice(self, node: Either, named: NamedValue) -> None:
        """Visits every alternative. The guards also hold on to why one does not fit."""
        layout, observer, alternatives = self.layout, self._observer, []
        outside = observer.need, layout.choices, self._references, self._either
        self._either = self._either or (named, node)
        for inner in node.alternatives:
            need, first = Constraints(), len(layout.leaves)
            observer.need, layout.choices, self._references = need, [], set(outside[2])
            self._visit(inner, named)
            nested = {index for choice in layout.choices for index in choice.rows()}
            rows = [index for index in range(first, len(layout.leaves)) if index not in nested]
            problem = sentence(need.failed[0].words) if need.failed else ""
            condition = all_of(one.condition for one in need.deferred)
            alternatives.append(Alternative(rows, layout.choices, problem, condition))
        observer.need, layout.choices, self._references, self._either = outside
        layout.choices.append(Choice(named.name, tree.text(node), alternatives))

    def _leaf(self, spec: Spec, named: NamedValue) -> None:
        for reference in spec.references:
            self._read(reference)
        value, pattern, guards = named.value, spec.pattern, self.guards
        try:
            if self._is_shape(value):
                shape, ragged = self._observer.declared(value)
            else:
                if isinstance(value, tf.IndexedSlices) and value.dense_shape is None:
                    value, pattern = value.values, observe.without_first_size(pattern)
                    self.layout.has_absent, guards.is_sufficient = True, False
                shape, ragged = self._observer.observe(value, named.name)
        except Unfit as unfit:
            advice = "; to allow that, use sc.optional" if value is None else ""
            self._fail(named.name, f"{unfit}{advice}")
            guards.expect(guards.call(readers.has_no_shape, named.source))
            return
        if isinstance(shape, tuple) and RAGGED in shape and not ragged:  # a None, for any size
            self.layout.has_absent, guards.is_sufficient = True, False
        reader = ""
        if guards.is_sufficient:
            guards.is_sufficient = not ragged and not keras_objects.is_placeholder(value)
            guards.expect_type(named)
            reader = readers.shape_source(value, named.source, guards)
        slot = self._slot(shape, reader)
        self.layout.leaves.append(Leaf(named.name, pattern, slot))
        self.matched.append(Matched(named, spec, self._either))
        if ragged:
            self.layout.ragged[slot] = ragged
        if spec.dtypes is not None and not self._is_shape(value):
            self._dtype(spec.dtypes, named)

    def _is_shape(self, value: Any) -> bool:
        return self._holds_shapes and (
            isinstance(value, tf.TensorShape)
            or (nests.is_sequence(value) and all(isinstance(size, int | None) for size in value))
        )

    def _dtype(self, wanted: Sequence[Any], named: NamedValue) -> None:
        guards = self.guards
        if problem := dtypes.mismatch(named.value, wanted):
            self._fail(named.name, problem)
        if type(named.value) is private.EagerTensor:
            guards.expect(f"{named.source}.dtype is {guards.constant(named.value.dtype)}")
        else:
            seen = guards.constant(dtypes.dtype_of(named.value))
            guards.expect(f"{guards.call(dtypes.dtype_of, named.source)} is {seen}")

    def _items(self, node: Items, named: NamedValue) -> None:
        parts = None if isinstance(named.value, Mapping) else nests.children(named.value)
        count = len(node.items)
        fits = parts is not None and (len(parts) >= count if node.is_open else len(parts) == count)
        self._expect_parts(named, count if fits and node.is_open else None)
        if parts is None or not fits:
            found = f"is {described(named.value)}" if parts is None else f"has {len(parts)} items"
            advice = '; the axes of one tensor are one text, as in "b t"'
            ending = advice if tf.is_tensor(named.value) and not self._either else ""
            wanted = f"{count} or more" if node.is_open else count
            self._fail(named.name, f"{found}, but its spec is a list of {wanted}{ending}")
            return
        for item, part in zip(node.items, parts, strict=False):
            self._visit(item, self._child(named, part))

    def _fields(self, fields: Sequence[tuple[Any, Node]], named: NamedValue) -> None:
        by_attribute = not isinstance(named.value, Mapping)
        self.guards.expect_type(named)
        if named.value is None or isinstance(named.value, tf.Tensor | np.ndarray):
            self._fail(named.name, f"is {described(named.value)}, but its spec is a dict")
            return
        self.containers.add(id(named.value))
        for key, node in fields:
            constant = self.guards.constant(key)
            if by_attribute:
                present = isinstance(key, str) and hasattr(named.value, key)
                test = f"hasattr({named.source}, {constant})"
            else:
                present, test = key in named.value, f"{constant} in {named.source}"
            if present:
                self.guards.expect(test)
                self._visit(node, self._child(named, Child(key, by_attribute)))
            elif node is None or isinstance(node, Optional):
                self._absent(f"not {test}")
            else:
                self.guards.expect(f"not {test}")
                others = [str(part.key) for part in nests.children(named.value) or ()]
                advice = did_you_mean(str(key), others)
                what = "field" if by_attribute else "key"
                self._fail(named.name, f"has no {what} {key}{f'. {advice}' if advice else ''}")

    def _each(self, node: Node, named: NamedValue) -> None:
        to_leaves = not tree.is_nest(node)
        is_leaf = to_leaves and (self._is_shape(named.value) or observe.has_own_shape(named.value))
        parts = None if is_leaf else nests.children(named.value)
        item = Each(node) if to_leaves else node
        samples = self._samples and not self._either  # its other items may fail, and another fit
        if parts and samples and isinstance(named.value, list | tuple | dict):
            self._sample(item, named)
        elif parts is not None:
            self._expect_parts(named)
            self.layout.has_absent |= not parts
            for part in parts:
                self._visit(item, self._child(named, part))
        elif not to_leaves:
            self.guards.expect_type(named)
            self._fail(named.name, f"is {described(named.value)}, which has no items")
        else:
            if not isinstance(node, Spec):
                self.guards.expect_type(named)
            self._visit(node, named)

    def _sample(self, node: Node, named: NamedValue) -> None:
        self.guards.expect_type(named)
        items = named._replace(name=f"{named.name}[0]")
        if isinstance(named.value, dict):  # whose keys may be others next time
            items = NamedValue(
                named.value.values(), f"the first of {named.name}", f"{named.source}.values()"
            )
        self.repeats.append(Repeat(node, items))
        first = self.guards.assign(f"next(iter({items.source}))")
        self._visit(node, self._named(next(iter(items.value)), items.name, first))

    def _compute(self, computed: Computed) -> Node:
        asked = {name: self._argument(name) for name in computed.parameters}
        spec = computed.function(**{name: named.value for name, named in asked.items()})
        node = to_node(spec)
        require_arguments(leaf_specs(node), (), self._contract.parameters)
        dtypes.require_dtypes(leaf_specs(node))
        call = self.guards.call(computed.function, *(f"{k}={v.source}" for k, v in asked.items()))
        self.guards.expect(f"{call} == {self.guards.constant(copy.deepcopy(spec))}")
        return node

    def _read(self, reference: Reference) -> None:
        if reference.key in self._references:
            return
        self._references.add(reference.key)
        named = self._argument(reference.argument)
        if named.value is None and reference.argument in self._contract.may_be_none:
            self._absent(f"{named.source} is None")
        else:
            self._give(
                reference.key, references.follow(reference, named, self._observer, self.guards)
            )

    def _give(self, key: str, named: NamedValue) -> None:
        value: Size | Shape
        try:
            if key.startswith("*"):
                value = self._observer.sizes(named.value, holes=key.endswith("}"))
                self.guards.is_sufficient &= isinstance(value, tuple) and None not in value
                reader = self.guards.call(readers.known_sizes, named.source)
            else:
                value = self._observer.size(named.value)
                slow = self.guards.call(readers.known_size, "given")
                reader = f"given if type(given := {named.source}) is int else {slow}"
        except Unfit as unfit:
            self._fail(named.name, str(unfit))
            self.guards.is_sufficient = False
        else:
            self.layout.given[key] = self._slot(value, reader)

    def _argument(self, name: str) -> NamedValue:
        return self._arguments[self._contract.parameters.index(name, self._contract.is_inline)]

    def _child(self, named: NamedValue, child: Child) -> NamedValue:
        key = self.guards.constant(child.key)
        access = (
            f"getattr({named.source}, {key})" if child.by_attribute else f"{named.source}[{key}]"
        )
        return self._named(
            child.get(named.value), child.path(named.name), self.guards.assign(access)
        )

    def _named(self, value: Any, name: str, source: str) -> NamedValue:
        if isinstance(value, tf.distribute.DistributedValues) and not tf.is_tensor(value):
            self.replica_count, self.guards.is_sufficient = len(value.values), False
            return NamedValue(
                value.values[self._replica], f"{name} (replica {self._replica})", source
            )
        return NamedValue(value, name, source)

    def _slot(self, value: Size | Shape, reader: str) -> int:
        self.guards.assign(reader, f"v{self._first_slot + len(self.slots)}")
        self.slots.append(value)
        return len(self.slots) - 1

    def _absent(self, test: str) -> None:
        self.layout.has_absent = True
        self.guards.expect(test)

    def _expect_parts(self, named: NamedValue, at_least: int | None = None) -> None:
        if nests.children(named.value) is not None:
            self.containers.add(id(named.value))
        self.guards.expect_type(named)
        if isinstance(named.value, Mapping):
            self.guards.expect(
                f"tuple({named.source}) == {self.guards.constant(tuple(named.value))}"
            )
        elif nests.is_sequence(named.value):
            test = f"== {len(named.value)}" if at_least is None else f">= {at_least}"
            self.guards.expect(f"len({named.source}) {test}")

    def _fail(self, name: str, problem: str) -> None:
        self._observer.need.require(False, name, " ", problem)
