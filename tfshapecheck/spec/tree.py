"""A spec mirrors its value: this is the tree that describes a nest."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching.patterns import Expression, Pattern, Reference, variables
from tfshapecheck.spec.parser import parse_pattern
from tfshapecheck.spec.values import Values, Within

MAX_DEPTH = 50
_MOST_DTYPES_SHOWN = 4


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
    is_open: bool = False  # whether more may follow


@dataclass(frozen=True)
class Either:
    alternatives: tuple[Node, ...]


@dataclass(frozen=True)
class Instance:
    """In a union of annotations, the members that have no shape."""

    classes: tuple[type, ...]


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


Node: TypeAlias = Spec | Fields | Items | Optional | Each | Either | Instance | Computed | None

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


def either(*specs: SpecLike) -> Either:
    """Lets the value match any one of `specs`, whose names are those of the whole contract."""
    if not specs:
        raise SpecError('either needs specs to choose from, as in either("", "n")')
    return Either(tuple(map(to_node, specs)))


def to_node(spec: object, depth: int = 0) -> Node:
    if isinstance(spec, str):
        return Spec(spec)
    if isinstance(spec, Node):
        return spec
    if depth == MAX_DEPTH:
        raise SpecError(f"a spec may nest {MAX_DEPTH} deep")
    if isinstance(spec, Mapping):
        return Fields(tuple((key, to_node(item, depth + 1)) for key, item in spec.items()))
    if isinstance(spec, tuple | list):
        is_open = len(spec) > 1 and spec[-1] is ...
        items = spec[:-1] if is_open else spec
        if any(isinstance(item, int) or item is ... for item in items):
            axes = " ".join("_" if i is None else "..." if i is ... else str(i) for i in spec)
            raise SpecError(
                f'{spec!r} would describe {len(spec)} values. For the axes of one, write "{axes}".'
            )
        return Items(tuple(to_node(item, depth + 1) for item in items), is_open)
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
        case Items(items) | Either(items):
            for child in items:
                yield from leaf_specs(child)


def is_nest(node: Node) -> bool:
    """Whether `node` may describe a container, and not only one tensor."""
    match node:
        case Optional(inner):
            return is_nest(inner)
        case Either(alternatives):
            return any(map(is_nest, alternatives))
        case Instance(classes):
            return not {bool, int, float, complex, str, bytes}.issuperset(classes)
    return isinstance(node, Fields | Items | Each)


def rewritten(node: Node, change: Callable[[Spec], Spec]) -> Node:
    """The tree with `change` applied to each of its specs."""
    match node:
        case Spec():
            return change(node)
        case Optional(inner) | Each(inner):
            return type(node)(rewritten(inner, change))
        case Fields(fields):
            return Fields(tuple((key, rewritten(child, change)) for key, child in fields))
        case Items(items, is_open):
            return Items(tuple(rewritten(child, change) for child in items), is_open)
        case Either(items):
            return Either(tuple(rewritten(child, change) for child in items))
    return node


def text(node: Node) -> str:
    """A spec for people to read. It has no quotes, which a run-time error would escape."""
    match node:
        case Spec(shape, dtypes, values):
            kinds = [getattr(d, "name", getattr(d, "__name__", str(d))) for d in dtypes or ()]
            if len(kinds) > _MOST_DTYPES_SHOWN:  # jaxtyping's Float is ten of them
                kinds = list(dict.fromkeys(re.split(r"\d", kind)[0] for kind in kinds))
            axes = shape if shape.startswith("[") else f"[{shape}]"
            return " ".join(" ".join([axes, "/".join(kinds), *map(str, values)]).split())
        case Optional(inner) | Each(inner):
            return f"{type(node).__name__.lower()}({text(inner)})"
        case Fields(fields):
            return f"{{{', '.join(f'{key}: {text(child)}' for key, child in fields)}}}"
        case Items(items, is_open):
            return f"({', '.join([*map(text, items), *['...'] * is_open])})"
        case Either(items):
            return " or ".join(map(text, items))
        case Instance(classes):
            return " or ".join(one.__name__ for one in classes)
        case Computed(_, parameters):
            return f"computed from ({', '.join(parameters)})"
    return "anything"
