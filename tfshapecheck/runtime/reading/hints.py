"""Reads specs from type annotations: `Annotated[..., Spec(...)]`, and jaxtyping's."""

from __future__ import annotations

import builtins
import collections
import collections.abc
import inspect
import re
import types
import typing
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.spec.tree import Each, Fields, Items, Node, Optional, Spec

_LOOKS_LIKE_A_SPEC = re.compile(r"""Spec\(|\[[^\]]*,\s*["']""")
_NUMBERS = (bool, int, float, complex)


def specs_of(
    function: Callable[..., Any], signature: inspect.Signature, frame: types.FrameType
) -> tuple[dict[str, Node], Node]:
    """The specs of the parameters that have one, and that of the result. `frame` decorates it."""
    module = getattr(inspect.unwrap(function), "__globals__", {})

    def names() -> _Names:
        # Only on demand: reading a frame's locals keeps them alive for as long as it runs.
        return _Names(dict(frame.f_locals), module, vars(builtins))

    specs: dict[str, Node] = {}
    for name, parameter in signature.parameters.items():
        if node := _node(parameter.annotation, names):
            is_many = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            specs[name] = Each(node) if is_many else node
    return specs, _node(signature.return_annotation, names)


class _Names(collections.ChainMap[str, Any]):
    def __missing__(self, name: str) -> Any:
        return Any  # a class that is not defined yet, or only for type checkers


def _node(hint: Any, names: Callable[[], _Names]) -> Node:
    if isinstance(hint, typing.ForwardRef):
        hint = hint.__forward_arg__
    if isinstance(hint, str):
        return _node(_resolved(hint, names()), names)
    if isinstance(hint, type) and hasattr(hint, "dim_str"):
        return Spec(hint.dim_str, dtype=_jaxtyping_dtypes(hint.dtypes))  # type: ignore[attr-defined]
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        specs = [
            arg for arg in args[1:] if isinstance(arg, Spec | Optional | Each | Fields | Items)
        ]
        if len(specs) > 1:
            raise SpecError(f"{hint} has two specs")
        allows_none = type(None) in typing.get_args(args[0])
        return (Optional(specs[0]) if allows_none else specs[0]) if specs else _node(args[0], names)
    if origin in (typing.Union, types.UnionType):
        return _union(hint, names)
    if not isinstance(origin, type) or not args:
        return None
    if origin is tuple and args[-1] is not ...:
        items = tuple(_node(arg, names) for arg in args)
        return Items(items) if any(items) else None
    if issubclass(origin, collections.abc.Sequence | collections.abc.Mapping):
        item = _node(args[-1 if issubclass(origin, collections.abc.Mapping) else 0], names)
        return item and Each(item)
    return None


def _union(hint: Any, names: Callable[[], _Names]) -> Node:
    members = [arg for arg in typing.get_args(hint) if arg is not type(None)]
    # jaxtyping leaves a plain number beside a scalar array; the array's spec serves both.
    nodes = {_node(member, names) for member in members if member not in _NUMBERS}
    if len(nodes) > 1:
        advice = "Give the parameter a callable spec that picks one."
        raise SpecError(f"the members of {hint} have different specs. {advice}")
    node = next(iter(nodes), None)
    return Optional(node) if node and len(members) < len(typing.get_args(hint)) else node


def _resolved(text: str, names: Any) -> Any:
    """An annotation that is a string is the function's own source, which Python put off."""
    holder = types.SimpleNamespace(__annotations__={"hint": text})
    try:
        return typing.get_type_hints(holder, {}, names, include_extras=True)["hint"]
    except SpecError:
        raise
    except Exception as error:
        if _LOOKS_LIKE_A_SPEC.search(text) and not text.startswith(("Literal", "typing.Literal")):
            advice = "Import its names at run time, not only for type checkers."
            raise SpecError(f"the annotation {text} cannot be read: {error}. {advice}") from None
        return None


def _jaxtyping_dtypes(allowed: Any) -> list[tf.DType] | None:
    if not isinstance(allowed, tuple):
        return None
    exported = [*vars(tf.dtypes).values(), *vars(tf.dtypes.experimental).values()]
    dtypes = {one.name: one for one in exported if isinstance(one, tf.DType)}
    return [
        dtype
        for name, dtype in sorted(dtypes.items())
        if any(name == one if isinstance(one, str) else one.match(name) for one in allowed)
    ]
