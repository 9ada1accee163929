"""Reads specs from type annotations: `Annotated[..., Spec(...)]`, and jaxtyping's.

An annotation that holds a shape gives a spec or a `SpecError`.
"""

from __future__ import annotations

import builtins
import collections
import collections.abc
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Container
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.spec.contract import RESULT
from tfshapecheck.spec.tree import (
    Each,
    Either,
    Fields,
    Instance,
    Items,
    Node,
    Optional,
    Spec,
    is_nest,
    to_node,
)

_LOOKS_LIKE_A_SPEC = re.compile(r"""Spec\(|\[[^\]]*,\s*["']""")
_ALSO_ADMITS: dict[type, list[type]] = {float: [int], complex: [float, int]}  # as in typing


def specs_of(
    function: Callable[..., Any],
    signature: inspect.Signature,
    frame: types.FrameType,
    overridden: Container[str],
) -> dict[str, Node]:
    """The specs of the parameters that have one, and of `RESULT`. `frame` decorates it."""
    module = getattr(inspect.unwrap(function), "__globals__", {})
    # Only on demand: reading a frame's locals keeps them alive for as long as it runs.
    reader = _Reader(lambda: _Names(dict(frame.f_locals), module, vars(builtins)))
    parameters = signature.parameters
    hints = {name: one.annotation for name, one in parameters.items()}
    many = {name for name, p in parameters.items() if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    specs: dict[str, Node] = {}
    for name, hint in {**hints, RESULT: signature.return_annotation}.items():
        try:
            if name not in overridden and (node := reader.node(hint)):
                specs[name] = Each(node) if name in many else node
        except SpecError as error:
            keyword = "returns=sc.optional(None)" if name == RESULT else f"{name}=None"
            advice = f"A keyword replaces an annotation; {keyword} checks nothing."
            raise SpecError(f"in the annotation of {name}, {error}\n  {advice}") from None
    return specs


class _Names(collections.ChainMap[str, Any]):
    def __missing__(self, name: str) -> Any:
        return Any  # a class that is not defined yet, or only for type checkers


class _Reader:
    def __init__(self, names: Callable[[], _Names]) -> None:
        self._names = names
        self._open: dict[object, bool] = {}  # the hints being read, and whether each has recurred
        self._arguments: dict[Any, Node] = {}  # of the generic aliases being read

    def node(self, hint: Any) -> Node:
        hint = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
        if not (isinstance(hint, str | type) or _is_alias(hint)):
            return self._read(hint)
        if (key := hint if isinstance(hint, str) else id(hint)) in self._open:
            self._open[key] = True
            return None
        self._open[key] = False
        node = self._read(hint)
        if self._open.pop(key) and node:
            raise SpecError(f"{hint} holds itself. Use sc.each for a nest of any depth.")
        return node

    def _read(self, hint: Any) -> Node:
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if isinstance(hint, str):
            return self.node(self._resolved(hint))
        if isinstance(hint, typing.TypeVar):
            if hint in self._arguments:
                return self._arguments[hint]
            return self._union(hint.__constraints__ or (hint.__bound__,))
        if isinstance(hint, typing.NewType):
            return self.node(hint.__supertype__)
        if _is_alias(hint):
            outer, variables = self._arguments, getattr(origin, "__type_params__", ())
            self._arguments = outer | dict(zip(variables, map(self.node, args), strict=False))
            node, self._arguments = self.node(hint.__value__), outer
            return node
        if origin is None:
            return self._of_class(hint) if isinstance(hint, type) else None
        if origin is typing.Annotated:
            return self._annotated(hint)
        if origin in (typing.Union, types.UnionType):
            return self._union(args)
        if origin is typing.Literal:
            return None
        # A Callable lists its parameters.
        nodes = [self.node(one) for arg in args for one in (arg if type(arg) is list else [arg])]
        if not any(nodes):
            return self.node(origin) if isinstance(origin, type) else None
        if origin is tuple and args[-1] is not ...:
            is_open = _is_unpacked(args[-1]) and not nodes[-1]
            if any(map(_is_unpacked, args[: len(args) - is_open])):
                raise SpecError("a * in a tuple can be checked only at its end, with no shape.")
            return Items(tuple(nodes[: len(nodes) - is_open]), is_open)
        if isinstance(origin, type):
            is_mapping = issubclass(origin, collections.abc.Mapping) and not any(nodes[:-1])
            if is_mapping or (issubclass(origin, collections.abc.Sequence) and not any(nodes[1:])):
                return Each(nodes[-is_mapping])
        elif origin in (getattr(typing, name, 0) for name in ("Final", "Required", "NotRequired")):
            return nodes[0]
        raise SpecError(
            f"the shapes inside {getattr(origin, '__name__', origin)} cannot be checked. "
            "Those in a Sequence, a Mapping's values, a tuple or a union can."
        )

    def _of_class(self, cls: Any) -> Node:
        if hasattr(cls, "dim_str"):
            return Spec(cls.dim_str, dtype=_jaxtyping_dtypes(cls.dtypes))
        if hasattr(cls, "leaftype"):  # jaxtyping's PyTree, in which None is an empty nest
            if (leaf := self.node(cls.leaftype)) and (cls.structure or is_nest(leaf)):
                raise SpecError("a PyTree can be checked only with arrays as leaves, and no name.")
            return leaf and Each(Optional(leaf))
        if not hasattr(cls, "__optional_keys__") and not hasattr(cls, "_fields"):
            return None
        # A TypedDict or a NamedTuple, whose strings speak of the names in its own module.
        outer, module = self._names, getattr(inspect.getmodule(cls), "__dict__", {})
        self._names = lambda: _Names(module, outer())
        nodes = {key: self.node(hint) for key, hint in inspect.get_annotations(cls).items()}
        self._names, optional = outer, getattr(cls, "__optional_keys__", ())
        fields = [(key, Optional(n) if key in optional else n) for key, n in nodes.items() if n]
        return Fields(tuple(fields)) if fields else None

    def _annotated(self, hint: Any) -> Node:
        base, *notes = typing.get_args(hint)
        specs = [one for one in (self.node(base), *map(to_node, filter(_is_spec, notes))) if one]
        if len(specs) > 1:
            raise SpecError(f"{hint} has two specs.")
        node = next(iter(specs), None)
        allows_none = type(None) in typing.get_args(base) and not isinstance(node, Optional)
        return Optional(node) if node and allows_none else node

    def _union(self, members: tuple[Any, ...]) -> Node:
        read = [(one, self.node(one)) for one in members if one is not type(None)]
        nodes: list[Node] = list(dict.fromkeys(node for _, node in read if node))
        if not nodes:
            return None
        if others := [cls for one, node in read if not node for cls in self._classes(one)]:
            nodes.append(Instance(tuple(dict.fromkeys(others))))
        node = functools.reduce(_joined, nodes)
        return Optional(node) if type(None) in members else node

    def _classes(self, hint: Any) -> list[type]:
        """What a member of a union admits, if it has no shape."""
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if isinstance(hint, typing.ForwardRef):
            return self._classes(self._resolved(hint.__forward_arg__))
        if origin is typing.Literal:
            return list(map(type, args))
        if origin in (typing.Union, types.UnionType, typing.Annotated):
            parts = args[:1] if origin is typing.Annotated else args
            return [cls for part in parts for cls in self._classes(part)]
        cls = getattr(hint, "__supertype__", origin or hint)
        try:
            isinstance(None, cls)
        except TypeError:
            raise SpecError(f"nothing tells a value of {hint} from one with a shape.") from None
        return [cls, *_ALSO_ADMITS.get(cls, ())]

    def _resolved(self, text: str) -> Any:
        """An annotation that is a string is the function's own source, which Python put off."""
        holder, names = types.SimpleNamespace(__annotations__={"hint": text}), self._names()
        try:
            return typing.get_type_hints(holder, {}, names, include_extras=True)["hint"]
        except SpecError:
            raise
        except Exception as error:
            is_literal = text.startswith(("Literal", "typing.Literal"))
            parts = (names[word] for word in re.findall(r"\w+", text))
            if not is_literal and (
                _LOOKS_LIKE_A_SPEC.search(text)
                or any(self.node(part) for part in parts if not isinstance(part, str))
            ):
                advice = "Import its names at run time, not only for type checkers."
                raise SpecError(f"{text} cannot be read: {error}. {advice}") from None
            return None


def _is_spec(note: Any) -> bool:
    """Of a note in `Annotated`. Bare text may be meant for another tool."""
    if isinstance(note, tuple | list | dict):
        return any(map(_is_spec, note.values() if isinstance(note, dict) else note))
    return note is not None and isinstance(note, Node)


def _is_unpacked(hint: Any) -> bool:
    """As `*Ts` and `*tuple[int, ...]` are, which stand for any number of items."""
    is_unpack = typing.get_origin(hint) is getattr(typing, "Unpack", ...)
    return is_unpack or getattr(hint, "__unpacked__", False) is True


def _is_alias(hint: Any) -> bool:
    """Whether a `type` statement made it. Before Python 3.12, its class is typing_extensions's."""
    return hasattr(typing.get_origin(hint) or hint, "__value__")


def _joined(a: Node, b: Node) -> Node:
    """`Float[T, "n"] | Int[T, "n"]` is one shape, which needs no choice."""
    if isinstance(a, Spec) and isinstance(b, Spec) and (a.shape, a.values) == (b.shape, b.values):
        dtypes = a.dtypes and b.dtypes and tuple(dict.fromkeys(a.dtypes + b.dtypes))
        return Spec(a.shape, dtype=dtypes, values=a.values)
    return Either((*(a.alternatives if isinstance(a, Either) else [a]), b))


def _jaxtyping_dtypes(allowed: Any) -> list[tf.DType] | None:
    if not isinstance(allowed, tuple):
        return None
    exported = [*vars(tf.dtypes).values(), *vars(tf.dtypes.experimental).values()]
    dtypes = {one.name: one for one in exported if isinstance(one, tf.DType)}
    found = [
        dtype
        for name, dtype in sorted(dtypes.items())
        if any(name == one if isinstance(one, str) else one.match(name) for one in allowed)
    ]
    if not found:
        names = ", ".join(str(getattr(one, "pattern", one)) for one in allowed)
        raise SpecError(f"TensorFlow has no dtype called {names}.")
    return found
