"""Chooses names for a merged contract, and writes out its specs."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from tfshapecheck.analysis.inferring.formulas import Formula, Variable
from tfshapecheck.analysis.inferring.merging import Axes, Column, Merger, Wrapped
from tfshapecheck.analysis.inferring.sources import Definition
from tfshapecheck.spec.contract import RESULT

# By the kind of tensor and its rank.
_USUAL = {
    "data": ("n", "b d", "b t d", "b h t d"),
    "whole": ("b", "b t", "b t s", "b h t s"),
    "weight": ("d", "d e", "d h e", "k l c f"),
    "image": ("n", "b d", "b h w", "b h w c", "b t h w c"),
}
_ALIKE = {"b": "nm", "t": "su", "d": "ef", "e": "fd", "c": "fe", "n": "mk"}
_RESERVED = "min", "max", "None"
_LONGEST = 12


class Contract(NamedTuple):
    specs: dict[str, Any]  # by parameter: texts, and nests and `Wrapped` of them
    where: list[str]


def named(definition: Definition, merger: Merger, inherited: dict[Hashable, Any]) -> Contract:
    """`inherited` has the callers' names for tensors' axes, and gains this function's."""
    uses = collections.Counter(one for formula in _formulas(merger) for one in formula.variables)
    # A name that nothing else uses says nothing of a result, or of an axis that may be 1.
    for column in merger.columns:
        own = column.formula and column.formula.variable
        if own and not own.text and uses[own] == 1:
            column.formula = (
                None if column.may_be_one or column.parameter == RESULT else column.formula
            )
    columns = {
        one: one.formula
        for one in merger.columns
        if one.formula and len(one.formula.variables) == 1
    }
    taken, names = set(_RESERVED), {one: one.text for one in merger.variables if one.text}
    is_image = any(one.replay and one.replay.has_windows for one in merger.calls)
    for choices in (
        lambda column: _inherited(column, inherited),
        lambda column: _written(column, definition),
        lambda column: _usual(column, is_image)[:1],
        lambda column: itertools.chain(_usual(column, is_image), _spare()),
    ):
        for column in sorted(columns, key=lambda one: not columns[one].variable):
            variable = columns[column].variables[0]
            free = (one for one in choices(column) if one not in taken)
            if variable not in names and (name := next(free, None)):
                names[variable] = name
                taken.add(name)
    for variable in (one for formula in _formulas(merger) for one in formula.variables):
        taken.add(names.setdefault(variable, next(one for one in _spare() if one not in taken)))
    _hand_down(merger, names, inherited)

    def text(column: Column) -> str:
        if not column.formula:
            return "..." if column.position is None else "_"
        size = column.formula.text(names.__getitem__)
        return "*" * (column.position is None) + "#" * column.may_be_one + size

    def spec(one: Any) -> Any:
        if isinstance(one, Axes):
            return " ".join(map(text, one))
        if isinstance(one, Wrapped):
            return one._replace(spec=spec(one.spec))
        if isinstance(one, dict):
            return {key: spec(part) for key, part in one.items()}
        return one and tuple(map(spec, one))

    where = (" == ".join(one.text(names.__getitem__) for one in pair) for pair in merger.where)
    return Contract(spec(merger.specs), list(dict.fromkeys(where)))


def _formulas(merger: Merger) -> list[Formula]:
    sides = [side for pair in merger.where for side in pair]
    return [one.formula for one in merger.columns if one.formula] + sides


def _inherited(column: Column, inherited: dict[Hashable, Any]) -> list[str]:
    is_plain = column.position is not None and column.formula and column.formula.variable
    given = (inherited.get(leaf.key) for _, leaf in column.leaves if is_plain)
    return [one[column.position] for one in given if one and one[column.position]]


def _written(column: Column, definition: Definition) -> list[str]:
    if column.position is None or not (column.formula and column.formula.variable):
        return []
    rank = len(column.leaves[0][1].shape)
    places = [(column.parameter, column.position - n) for n in (0, rank)]
    found = (name for name, axis in definition.axis_names.items() if axis in places)
    return [one for one in found if one[0] != "_" and len(one) <= _LONGEST]


def _usual(column: Column, is_image: bool) -> list[str]:
    leaf = max((one for _, one in column.leaves), key=lambda one: len(one.shape))
    kind = "image" if is_image else "whole" if leaf.is_whole else "data"
    rows = _USUAL["weight" if leaf.kind == "weight" else kind]
    if column.position is None or len(leaf.shape) > len(rows):
        return ["b"] * (not column.position)
    row = rows[len(leaf.shape) - 1]
    has_channels_first = row == "b h w c" and leaf.shape[1] == 3 != leaf.shape[3]
    name = ("b c h w" if has_channels_first else row).split()[column.position]
    return [name, *_ALIKE.get(name, "")]


def _spare() -> Iterator[str]:
    return itertools.chain("nmkjpqruvxyz", (f"n{number}" for number in itertools.count(1)))


def _hand_down(merger: Merger, names: dict[Variable, str], inherited: dict[Hashable, Any]) -> None:
    for seen in merger.calls:
        own = (one for one in names if seen in one.values and not one.text and not one.is_run)
        by_size = {one.values[seen].size: names[one] for one in own}
        for key, value in seen.replay.tensors() if seen.replay else ():
            earlier = inherited.get(key) or [None] * len(value)
            if len(earlier) == len(value):
                inherited[key] = [
                    old or by_size.get(n) for n, old in zip(value, earlier, strict=True)
                ]
