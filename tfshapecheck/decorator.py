"""`checked`: a contract on a function's arguments and result."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, TypeVar, overload

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.report import Location
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.calls.guard import Guard
from tfshapecheck.runtime.calls.wrappers import wrap
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.reading import hints
from tfshapecheck.runtime.reading.dtypes import require_dtypes
from tfshapecheck.scope import routed
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.contract import Where
from tfshapecheck.spec.tree import SpecLike

F = TypeVar("F", bound=Callable[..., Any])

# Keras passes shapes to these methods of a layer.
_GIVEN_SHAPES = ("build", "compute_output_shape")


@overload
def checked(
    specs: Mapping[str, SpecLike] | None = None,
    /,
    *,
    returns: SpecLike = None,
    where: Where = None,
    **named: SpecLike,
) -> Callable[[F], F]: ...
@overload
def checked(function: F, /) -> F: ...
@private.unconverted
def checked(
    specs: Any = None, /, *, returns: SpecLike = None, where: Where = None, **named: SpecLike
) -> Any:
    """Decorates a function, a method or a `tf.function` with a shape contract.

    The arguments are checked before the body runs, and the result after it. A name means the same
    size throughout one call. A parameter with no spec here takes the one in its annotation:
    `Annotated[tf.Tensor, sc.Spec(...)]`, or jaxtyping's.

    Args:
        specs: Specs by parameter, for a parameter that is itself called `returns` or `where`.
        returns: The spec of the result.
        where: A comparison between sizes, or a list of them.
        **named: Specs by parameter.

    Raises:
        SpecError: On decoration, if the contract is malformed or could never be checked.
    """
    location = callers.here()
    if callable(specs) or isinstance(specs, classmethod | property):
        return _decorate(specs, named, returns, where, location, sys._getframe(1))
    if not isinstance(specs, Mapping | None):
        raise SpecError('checked takes specs by parameter, as in checked(x="b t", returns="b")')
    for name in named:
        if name in (specs or ()):
            raise SpecError(f"the parameter {name} has two specs")
    by_parameter = {**(specs or {}), **named}

    @private.unconverted
    def decorate(function: F) -> F:
        return _decorate(function, by_parameter, returns, where, location, sys._getframe(1))  # type: ignore[no-any-return]

    return decorate


def _decorate(
    target: Any,
    specs: Mapping[str, SpecLike],
    returns: SpecLike,
    where: Where,
    location: Location | None,
    frame: FrameType,
) -> Any:
    def again(inner: Any) -> Any:
        return _decorate(inner, specs, returns, where, location, frame)

    if isinstance(target, staticmethod | classmethod):
        return type(target)(again(target.__func__))
    if isinstance(target, property):
        return target.getter(again(target.fget))
    if type(target) is private.Function:
        return private.with_python_function(target, again(target.python_function))
    if isinstance(target, type) or not callable(target):
        raise SpecError("checked goes on a function or a method, such as __init__ or call")
    name = getattr(target, "__qualname__", type(target).__name__).rpartition("<locals>.")[2]
    try:
        signature = inspect.signature(target)
        annotated, annotated_result = hints.specs_of(target, signature, frame)
        specs, returns = {**annotated, **specs}, annotated_result if returns is None else returns
        if not specs and returns is None and not where:
            raise SpecError(
                'the contract is empty. Write one such as checked(x="b t"), or annotate.'
            )
        if returns is not None and (
            inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target)
        ):
            raise SpecError(
                "a generator has no result for returns. Use sc.check on what it yields."
            )
        entry, leave = contracts.for_function(
            signature,
            specs,
            returns,
            where,
            name.rpartition(".")[2] in _GIVEN_SHAPES and bool(signature.parameters),
        )
        require_dtypes([*entry.leaf_specs(), *(leave.leaf_specs() if leave else ())])
    except SpecError as error:
        where_written = f"\n  contract at {location}" if location else ""
        raise SpecError(f"{name}: {error}{where_written}") from None
    return wrap(target, Guard(name, location, entry, leave, routed))
