"""A spec mirrors its value: this is the tree that describes a nest."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching.patterns import Expression, Pattern, Reference, variables
from tfshapecheck.spec.parser import parse_pattern
from tfshapecheck.spec.values import Values, Within

MAX_DEPTH = 50


@dataclass(frozen=True, init=False)
class Spec:
    """The shape of one tensor, with conditions on its dtype and its numbers.

    Args:
        shape: The axes, as in `"b t d"`.
        dtype: A dtype, or several of which any will do.
        values: `within(...)` or `finite`, or a list of them.
    """

    shape: str
    dtypes: tuple[Any, ...] | None
    values: tuple[Values, ...]

    def __init__(
        self, shape: str = "...", /, *, dtype: Any = None, values: Values | Sequence[Values] = ()
    ) -> None:
        if not isinstance(shape, str):
            raise SpecError(f'Spec takes a shape as text, such as "b t 3", not {shape!r}')
        parse_pattern(shape)
        several = isinstance(dtype, tuple | list | set | frozenset)
        dtypes = tuple(dtype) if several else None if dtype is None else (dtype,)
        if dtypes == ():
            raise SpecError("Spec got an empty list of dtypes, which nothing could match")
        conditions = tuple(values) if isinstance(values, tuple | list) else (values,)
        if not all(isinstance(condition, Values) for condition in conditions):
            raise SpecError(f"values takes sc.within(low, high) or sc.finite, not {values!r}")
        object.__setattr__(self, "values", conditions)
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "dtypes", dtypes)

    @property
    def pattern(self) -> Pattern:
        return parse_pattern(self.shape)

    @property
    def limits(self) -> list[Expression]:
        """The sizes in the conditions on values."""
        ranges = [condition for condition in self.values if isinstance(condition, Within)]
        return [expression for one in ranges for expression in one.expressions.values()]

    @property
    def references(self) -> tuple[Reference, ...]:
        in_limits = [v for limit in self.limits for v in variables(limit)] if self.values else []
        return (*self.pattern.references, *(v for v in in_limits if isinstance(v, Reference)))


@dataclass(frozen=True)
class Fields:
    """The keys of a mapping or the attributes of an object. More may exist."""

    fields: tuple[tuple[Any, Node], ...]


@dataclass(frozen=True)
class Items:
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Optional:
    node: Node


@dataclass(frozen=True)
class Each:
    node: Node


@dataclass(frozen=True)
class Computed:
    """A callable that returns a spec, and the arguments that it asks for."""

    function: Callable[..., Any]
    parameters: tuple[str, ...]


Node: TypeAlias = Spec | Fields | Items | Optional | Each | Computed | None

# What users may write wherever a spec goes.
SpecLike: TypeAlias = (
    str | Node | Mapping[Any, Any] | tuple[Any, ...] | list[Any] | Callable[..., Any]
)


def optional(spec: SpecLike, /) -> Optional:
    """Lets the value be `None`, or its key be missing. Anything else must match `spec`."""
    return Optional(to_node(spec))


def each(spec: SpecLike, /) -> Each:
    """Applies `spec` to every leaf of a nest or, if `spec` is itself a nest, to every item."""
    return Each(to_node(spec))


def to_node(spec: object, depth: int = 0) -> Node:
    if isinstance(spec, str):
        return Spec(spec)
    if spec is None or isinstance(spec, Spec | Fields | Items | Optional | Each | Computed):
        return spec
    if depth == MAX_DEPTH:
        raise SpecError(f"a spec may nest {MAX_DEPTH} deep")
    if isinstance(spec, Mapping):
        return Fields(tuple((key, to_node(item, depth + 1)) for key, item in spec.items()))
    if isinstance(spec, tuple | list):
        if any(isinstance(item, int) or item is ... for item in spec):
            axes = " ".join("_" if i is None else "..." if i is ... else str(i) for i in spec)
            raise SpecError(
                f'{spec!r} would describe {len(spec)} values. For the axes of one, write "{axes}".'
            )
        return Items(tuple(to_node(item, depth + 1) for item in spec))
    if callable(spec) and not isinstance(spec, type):
        parameters = inspect.signature(spec).parameters.values()
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
            raise SpecError("a callable spec must name each argument that it wants")
        return Computed(spec, tuple(p.name for p in parameters))
    raise SpecError(
        f"a value of type {type(spec).__name__} is not a spec. "
        'Write text such as "b t 3", or a dict, tuple or callable of specs.'
    )


def leaf_specs(node: Node) -> Iterator[Spec | Computed]:
    """The specs and callables at the ends of a tree."""
    match node:
        case Spec() | Computed():
            yield node
        case Optional(inner) | Each(inner):
            yield from leaf_specs(inner)
        case Fields(fields):
            for _, child in fields:
                yield from leaf_specs(child)
        case Items(items):
            for child in items:
                yield from leaf_specs(child)
