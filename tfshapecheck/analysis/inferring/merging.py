"""Finds the contract that all the calls of a function agree on.

A column is one axis of one spec, with its size in each call. A column gets a formula in the names
so far if some call suggests it and no call refutes it, and otherwise a name of its own.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfshapecheck.analysis.inferring import calls
from tfshapecheck.analysis.inferring.calls import Call, Leaf, Nest, Outline
from tfshapecheck.analysis.inferring.formulas import Formula, Variable
from tfshapecheck.analysis.inferring.replaying import Replay, Shapes
from tfshapecheck.analysis.inferring.sources import Definition
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.spec.contract import RESULT


@dataclasses.dataclass(eq=False)
class Seen:
    """A call, the sizes that were behind its Nones, and its replay if it has one."""

    call: Call
    shapes: Shapes
    replay: Replay | None = None


class Axis(NamedTuple):
    """In one call. Both are tuples for a run of axes, and None where they are unknown."""

    size: Any
    example: Any


@dataclasses.dataclass(eq=False)
class Column:
    entries: list[tuple[Seen, Axis]]
    parameter: str
    leaves: list[tuple[Seen, Leaf]]
    position: int | None  # None for a run; negative after one
    formula: Formula | None = None
    may_be_one: bool = False


class Axes(list[Column]):
    """The spec of one tensor."""


class Wrapped(NamedTuple):
    by: str  # "each" or "optional"
    spec: Any


class Merger:
    def __init__(self, definition: Definition, seen: Sequence[Seen]) -> None:
        self.calls, self.columns = seen, list[Column]()
        self._definition = definition
        self.variables = list(self._references())
        self._tensors: list[tuple[Axes, str, list[tuple[Seen, Leaf]]]] = []
        specs = {
            name: self._spec(name, [(one, one.call.values[name]) for one in seen])
            for name in (*definition.parameters, RESULT)
            if self._default_fits(name)
        }
        self.specs = {name: spec for name, spec in specs.items() if spec is not None}
        for axes, name, leaves in self._tensors:
            axes += self._columns(name, leaves)
            self.columns += axes
        for column in sorted(self.columns, key=_order):
            self._express(column)
        self.where = self._where()

    def _default_fits(self, name: str) -> bool:
        """A default such as 1.0 would break a spec that only tensors have suggested."""
        default = self._definition.defaults.get(name)
        is_none = default is None or getattr(default, "value", ...) is None
        return is_none or any(
            getattr(one.call.values[name], "kind", "") == "number" for one in self.calls
        )

    def _references(self) -> Iterator[Variable]:
        replays = [one.replay for one in self.calls if one.replay]
        texts = {text: None for one in replays for text in one.constants.references}
        for text in sorted(texts, key=lambda one: (one.endswith("]"), one.count("."))):
            path, _, index = text.removesuffix("]").partition(".shape[")
            values = {}
            for one in self.calls:
                given: Any = one.call.references.get(path)
                if isinstance(given, Leaf) and index:
                    given = given.shape[int(index)] if int(index) < len(given.shape) else None
                size = one.replay and one.replay.constants.references.get(text)
                size = one.replay.facts.canonical(size) if one.replay else None
                values[one] = Axis(size, given if isinstance(given, int) else None)
            if all(axis.example is not None for axis in values.values()):
                yield Variable(values, f"{{{text}}}")

    def _spec(self, name: str, values: list[tuple[Seen, Any]]) -> Any:
        present = [(seen, one) for seen, one in values if one is not None]
        if len(present) < len(values):
            spec = self._spec(name, present)
            return spec if spec is None else Wrapped("optional", spec)
        if any(isinstance(one, Leaf) and one.kind != "number" for _, one in values):
            leaves: Any = [(seen, _as_leaf(one)) for seen, one in values]
            if any(leaf is None for _, leaf in leaves):
                return None
            self._tensors.append((axes := Axes(), name, leaves))
            return axes
        nests: list[Nest] = [one for _, one in values if isinstance(one, Nest)]
        if not nests or len(nests) < len(values) or len({one.kind is dict for one in nests}) > 1:
            return None
        if name != RESULT and not any(leaf.shape for one in nests for leaf in calls.leaves(one)):
            return None  # such as a list of sizes, which may be a `TensorShape` next time
        if nests[0].kind is dict:
            keys = {key: None for one in nests for key, _ in one.parts if type(key) is str}
            parts = {
                k: self._spec(name, [(s, dict(n.parts).get(k)) for s, n in values]) for k in keys
            }
            return {key: spec for key, spec in parts.items() if spec is not None} or None
        if len({len(one.parts) for one in nests}) == 1 and all(map(self._is_record, nests)):
            places = range(len(nests[0].parts))
            items = [self._spec(name, [(s, n.parts[at][1]) for s, n in values]) for at in places]
            return tuple(items) if any(one is not None for one in items) else None
        spec = self._spec(name, [(seen, part) for seen, one in values for _, part in one.parts])
        is_deep = isinstance(spec, Wrapped) and spec.by == "each" and isinstance(spec.spec, Axes)
        return spec if spec is None or is_deep else Wrapped("each", spec)

    def _is_record(self, nest: Nest) -> bool:
        """Whether each item has its own meaning, so that another call will have as many."""
        kinds = {len(one.shape) if isinstance(one, Leaf) else type(one) for _, one in nest.parts}
        length = len(nest.parts)
        if len(kinds) > 1:
            return nest.kind is tuple or length <= 3
        return nest.kind is tuple and length > 1 and length in self._definition.tuple_lengths

    def _columns(self, name: str, leaves: list[tuple[Seen, Leaf]]) -> list[Column]:
        def column(part: int | slice, of: list[tuple[Seen, Leaf]] = leaves) -> Column:
            entries = []
            for seen, leaf in of:
                sizes = seen.replay.sizes(leaf) if seen.replay else None
                examples = seen.shapes.get(leaf.key, leaf.shape)
                entries.append((seen, Axis(None if sizes is None else sizes[part], examples[part])))
            return Column(entries, name, leaves, part if isinstance(part, int) else None)

        ranks = {len(leaf.shape) for _, leaf in leaves}
        if len(ranks) == 1:
            return [column(axis) for axis in range(min(ranks))]
        # Where ranks vary, an axis at either end stays out of the run if it is tied to a fixed one.
        fixed = [one for _, _, one in self._tensors if len({len(n.shape) for _, n in one}) == 1]
        others = [column(at, one) for one in fixed for at in range(len(one[0][1].shape))]
        anchors = [*self.variables, *(Variable(dict(one.entries)) for one in others)]

        def is_tied(axis: int) -> bool:
            return any(Formula.of(one).explains(column(axis).entries) for one in anchors)

        least = min(ranks)
        first = int(least > 0 and is_tied(0))
        tied = [n for n in range(1, least - first + 1) if is_tied(-n)]
        last = max(*tied, 0, 0 if first else least - 1)
        run = column(slice(first, -last or None))
        return [*map(column, range(first)), run, *map(column, range(-last, 0))]

    def _express(self, column: Column) -> None:
        entries, is_run = column.entries, column.position is None
        variables = [one for one in self.variables if one.is_run == is_run]
        for may_be_one in (False, True)[: 1 + (not is_run and column.parameter != RESULT)]:
            for formula in Formula.suggested(entries, variables, may_be_one):
                if formula.explains(entries, may_be_one):
                    column.formula, column.may_be_one = formula, may_be_one
                    if formula.variable and not may_be_one:  # it binds the name where others don't
                        formula.variable.values = dict(entries) | formula.variable.values
                    return
        values, scale = dict(entries), 1
        sizes = [axis.size for _, axis in entries]
        widened = {seen: _widened(seen, axis) for seen, axis in entries}
        if not is_run and column.parameter != RESULT and widened != values:
            column.may_be_one, values = True, widened
        elif not is_run and all(isinstance(one, Term) for one in sizes):
            scale = math.gcd(*(c for one in sizes for c in poly.of(one).values()))
            values = {seen: _divided(axis, scale) for seen, axis in entries}
        formula = Formula.of(Variable(values, is_run=is_run), scale)
        if len(values) == len(entries) or formula.explains(entries, column.may_be_one):
            self.variables += formula.variables
            column.formula = formula

    def _where(self) -> list[tuple[Formula, Formula]]:
        """What ops demand of the names, and no axis can say."""
        found = []
        replays = [(seen, seen.replay.ties) for seen in self.calls if seen.replay]
        for seen, ties, equality in [(*one, n) for one in replays[:1] for n in one[1].equalities]:
            sizes = map(ties.facts.canonical, equality.args)
            a, b = (Formula.written(seen, size, self.variables) for size in sizes)
            if a and b and a.text() != b.text() and all(a.equals(b, one) for one in self.calls):
                is_bound = all(one.text or self._binds(one) for one in (*a.variables, *b.variables))
                found += [(a, b)] * is_bound
        return found

    def _binds(self, variable: Variable) -> bool:
        given = [one for one in self.columns if one.parameter != RESULT and not one.may_be_one]
        return any(one.formula and one.formula.variable is variable for one in given)


def _order(column: Column) -> tuple[Any, ...]:
    """Single symbols first, so that products and broadcasts can be written in their names."""
    known = [(seen, axis) for seen, axis in column.entries if isinstance(axis.size, Term)]
    is_broadcast = any(_widened(seen, axis) != axis for seen, axis in known)
    atoms = [seen.replay.facts.atoms.factors(axis.size) for seen, axis in known if seen.replay]
    weight = max((sum(1 + atom.depth for atom in one) for one in atoms), default=0)
    return is_broadcast, weight, any(poly.as_atom(axis.size) is None for _, axis in known)


def _widened(seen: Seen, axis: Axis) -> Axis:
    if seen.replay and (targets := seen.replay.ties.targets(axis.size)):
        return Axis(targets[-1], seen.replay.facts.example(targets[-1]))
    return axis


def _divided(axis: Axis, scale: int) -> Axis:
    size = poly.size({monomial: c // scale for monomial, c in poly.of(axis.size).items()})
    return Axis(size, axis.example and axis.example // scale)


def _as_leaf(value: Outline) -> Leaf | None:
    """A list of numbers has a shape too."""
    if not isinstance(value, Nest):
        return (
            value
            if isinstance(value, Leaf)
            else Leaf((), "number")
            if type(getattr(value, "choice", None)) is bool
            else None
        )
    items = {_as_leaf(part) for _, part in value.parts}
    item = items.pop() if len(items) == 1 and value.kind is not dict else None
    return item and (
        Leaf((len(value.parts), *item.shape), "number") if item.kind == "number" else None
    )
