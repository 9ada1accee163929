"""Specs tied to the arguments that they describe, and proved checkable."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tfshapecheck.core.errors import SpecError, did_you_mean, spec_error
from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.matching.patterns import (
    Comparison,
    Name,
    Reference,
    Run,
    Span,
    Variable,
    variables,
)
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.sizes import terms
from tfshapecheck.spec.parser import parse_where
from tfshapecheck.spec.tree import Computed, Node, Optional, Spec, SpecLike, leaf_specs, to_node

Where: TypeAlias = str | Sequence[str] | None

RESULT = "return"


@dataclass(frozen=True, eq=False)
class Contract:
    """One check: of a call's arguments, of its result, or inline."""

    parameters: tuple[str, ...]  # the values that a check is handed, in order
    specs: tuple[tuple[int, Node], ...]  # by the index of a parameter
    where: tuple[Comparison, ...] = ()
    sizes: tuple[tuple[int, str], ...] = ()  # parameters that fix a name, with that name
    may_be_none: frozenset[str] = frozenset()
    # Whether each name must be bound by now. Otherwise the check of a result follows.
    complete: bool = True
    # Whether nothing will ask about the names afterwards.
    last: bool = False
    # Whether this is a method that, on a Keras layer, is given shapes in place of tensors.
    may_hold_shapes: bool = False
    # Whether the last value is one of the items that another contract's `each` describes.
    is_of_an_item: bool = False
    # Whether the first parameter only labels the value of an inline check.
    is_inline: bool = False

    @property
    def readable(self) -> tuple[str, ...]:
        """The parameters that a spec may refer to."""
        return self.parameters[self.is_inline :]

    def of_an_item(self, node: Node) -> Contract:
        """The contract of one more value alone, whose spec may read the others."""
        parameters, specs = (*self.parameters, "an item"), ((len(self.parameters), node),)
        return Contract(
            parameters,
            specs,
            may_be_none=self.may_be_none,
            is_of_an_item=True,
            is_inline=self.is_inline,
        )

    def leaf_specs(self) -> Iterator[Spec | Computed]:
        return (leaf for _, node in self.specs for leaf in leaf_specs(node))

    def variables(self) -> Iterator[Variable]:
        for leaf in self.leaf_specs():
            if isinstance(leaf, Spec):
                for axis in leaf.pattern.axes:
                    yield from variables(axis)
                for limit in leaf.limits:
                    yield from variables(limit)
        for comparison in self.where:
            yield from variables(comparison)


def for_function(
    signature: inspect.Signature,
    specs: Mapping[str, SpecLike],
    returns: SpecLike,
    where: Where,
    may_hold_shapes: bool = False,
) -> tuple[Contract, Contract | None]:
    """The contracts of a function's arguments and of its result."""
    parameters = tuple(signature.parameters)
    for name in specs:
        if name not in parameters:
            raise SpecError(_no_such_parameter(str(name), signature))
    may_be_none = frozenset(n for n, p in signature.parameters.items() if p.default is None)
    nodes = [(index, name, to_node(specs.get(name))) for index, name in enumerate(parameters)]
    result = to_node(returns)
    entry = Contract(
        parameters,
        tuple(
            (i, Optional(node) if name in may_be_none else node) for i, name, node in nodes if node
        ),
        _comparisons(where),
        may_be_none=may_be_none,
        complete=result is None,
        may_hold_shapes=may_hold_shapes,
    )
    leave = (
        None
        if result is None
        else Contract(
            (*parameters, RESULT),
            ((len(parameters), result),),
            may_be_none=may_be_none,
            last=True,
            may_hold_shapes=may_hold_shapes,
        )
    )
    contracts = [entry, leave] if leave else [entry]
    for contract in contracts:
        require_arguments(contract.leaf_specs(), contract.where, parameters)
    _require_resolvable(contracts)
    return entry, leave


def for_arguments(
    parameters: tuple[str, ...], specs: Mapping[str, SpecLike], where: Where
) -> Contract:
    """The contract of some values that no function's signature describes."""
    nodes = tuple((parameters.index(name), to_node(spec)) for name, spec in specs.items())
    contract = Contract(parameters, nodes, _comparisons(where), last=True)
    require_arguments(contract.leaf_specs(), contract.where, parameters)
    _require_resolvable([contract])
    return contract


def inline(node: Node, where: Where, name: str, keywords: tuple[str, ...], alone: bool) -> Contract:
    """The contract of one value. It is `alone` if no scope can supply or receive its names."""
    draft = Contract((), ((0, node),), _comparisons(where))
    if any(isinstance(leaf, Computed) for leaf in draft.leaf_specs()):
        raise SpecError("a callable spec needs a function's arguments; here, pass what it returns")
    require_arguments(draft.leaf_specs(), draft.where, keywords)
    used = list(draft.variables())
    names = dict.fromkeys(variable.key for variable in used if isinstance(variable, Name))
    sizes = tuple(
        (index, key)
        for index, keyword in enumerate(keywords, 1)
        for key in (keyword, f"*{keyword}")
        if key in names
    )
    read = {variable.argument for variable in used if isinstance(variable, Reference)}
    for keyword in keywords:
        if keyword not in read and keyword not in names and f"*{keyword}" not in names:
            advice = did_you_mean(keyword, (key.lstrip("*") for key in names))
            raise SpecError(f"the size {keyword} is given, but no spec uses it. {advice}".strip())
    parameters = (name, *keywords)
    contract = Contract(parameters, draft.specs, draft.where, sizes, last=alone, is_inline=True)
    if alone:
        _require_resolvable([contract])
    return contract


def require_arguments(
    specs: Iterable[Spec | Computed], where: Iterable[Comparison], parameters: Sequence[str]
) -> None:
    """Refuses a reference or a callable that asks for an argument which does not exist."""
    references = [v for comparison in where for v in variables(comparison)]
    known = f"The arguments are {', '.join(parameters)}." if parameters else "Pass it as a keyword."
    for leaf in specs:
        if isinstance(leaf, Spec):
            references += leaf.references
            continue
        for name in leaf.parameters:
            if name not in parameters:
                advice = did_you_mean(name, parameters) or known
                raise SpecError(f"a callable spec asks for {name}, which is no argument. {advice}")
    for reference in references:
        if isinstance(reference, Reference) and reference.argument not in parameters:
            advice = did_you_mean(reference.argument, parameters) or known
            raise spec_error(f"there is no argument {reference.argument}", reference.span, advice)


def unresolved_error(knowledge: Knowledge, parameters: Sequence[str]) -> SpecError | None:
    """The error for a constraint that is still waiting for a name, if there is one."""
    culprit = knowledge.unresolved()
    if culprit is None:
        return None
    if isinstance(culprit, Run):
        return spec_error(
            "nothing tells where one run of axes ends and the next begins",
            culprit.span,
            "Name one of them, and use that name in another spec.",
        )
    if culprit.key in parameters:
        advice = f"Write {{{culprit.key}}} to read the argument."
    elif f"*{culprit.key}" in knowledge.names:
        advice = f"{culprit.key} and *{culprit.key} are different names."
    else:
        advice = did_you_mean(culprit.key, knowledge.names) or (
            f"Use {culprit.key} as an axis of its own, or give its size."
        )
    return spec_error(f"nothing determines {culprit.key}", culprit.span, advice)


def _require_resolvable(contracts: Sequence[Contract]) -> None:
    """Runs the evaluator on shapes of which nothing is known, to see what it leaves waiting."""
    ends = [leaf for contract in contracts for leaf in contract.leaf_specs()]
    specs = [leaf for leaf in ends if isinstance(leaf, Spec)]
    if len(specs) < len(ends):
        return  # what a callable returns may bind the rest; each call is judged instead
    keys = [key for contract in contracts for _, key in contract.sizes]
    keys += [
        v.key for contract in contracts for v in contract.variables() if isinstance(v, Reference)
    ]
    given = {
        key: terms.vector(index) if key.startswith("*") else terms.scalar(index)
        for index, key in enumerate(keys, len(specs))
    }
    rows = [Row("", spec.pattern, terms.vector(index)) for index, spec in enumerate(specs)]
    # A limit on values needs its names just as a comparison does.
    limits = [Comparison("==", one, one, Span("", 0, 0)) for spec in specs for one in spec.limits]
    knowledge = solve(NOTHING, Constraints(), rows, [*contracts[0].where, *limits], given)
    if error := unresolved_error(knowledge, contracts[0].readable):
        raise error


def _comparisons(where: Where) -> tuple[Comparison, ...]:
    clauses = [] if where is None else where if isinstance(where, tuple | list) else [where]
    for clause in clauses:
        if not isinstance(clause, str):
            kind = type(clause).__name__
            raise SpecError(f'where takes text such as "d % h == 0", or a list of it, not {kind}')
    return tuple(comparison for clause in clauses for comparison in parse_where(clause))


def _no_such_parameter(name: str, signature: inspect.Signature) -> str:
    rest = next((p.name for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD), None)
    advice = did_you_mean(name, [*signature.parameters, "returns", "where"])
    if rest:
        advice = f'{advice} For a key of **{rest}, write {rest}={{"{name}": ...}}.'.lstrip()
    listing = f"({', '.join(signature.parameters)})"
    return f"there is no parameter {name} in {listing}. {advice}".strip()
