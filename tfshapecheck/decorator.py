"""`checked` and `inherited`: a contract on a function's arguments and result."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple, TypeVar, overload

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
from tfshapecheck.spec import tree
from tfshapecheck.spec.contract import RESULT, Contract, Where
from tfshapecheck.spec.tree import SpecLike

F = TypeVar("F", bound=Callable[..., Any])

# Keras passes shapes to these methods of a layer.
_GIVEN_SHAPES = ("build", "compute_output_shape")
_MARK = "__tfshapecheck__"


class _Declared(NamedTuple):
    """A contract as it was written, with its annotations read."""

    specs: Mapping[str, SpecLike]  # by parameter, and for `RESULT`
    where: Where
    location: Location | None
    parameters: Mapping[str, inspect.Parameter] = {}  # as the specs call them


@dataclasses.dataclass
class _Checked:
    """What a wrapper remembers for `inherited`. Other decorators copy it with the attributes."""

    function: Callable[..., Any]
    declared: _Declared | None = None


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
    `Annotated[tf.Tensor, sc.Spec(...)]`, or jaxtyping's. The docstring gains the contract.

    Args:
        specs: Specs by parameter, for a parameter that is itself called `returns` or `where`.
        returns: The spec of the result.
        where: A comparison between sizes, or a list of them.
        **named: Specs by parameter.

    Raises:
        SpecError: On decoration, if the contract is malformed or could never be checked.
    """
    location = callers.here()
    if returns is not None:
        named[RESULT] = returns
    if callable(specs) or isinstance(specs, classmethod | property):
        return _decorate(specs, _Declared(named, where, location), sys._getframe(1))
    if not isinstance(specs, Mapping | None):
        raise SpecError('checked takes specs by parameter, as in checked(x="b t", returns="b")')
    for name in named:
        if name in (specs or ()):
            raise SpecError(f"the parameter {name} has two specs")
    declared = _Declared({**(specs or {}), **named}, where, location)

    @private.unconverted
    def decorate(function: F) -> F:
        return _decorate(function, declared, sys._getframe(1))  # type: ignore[no-any-return]

    return decorate


@private.unconverted
def inherited(method: F, /) -> F:
    """Gives a method the contract of the nearest one that it overrides which has a contract.

    A parameter that was renamed keeps the spec of its position.

    Raises:
        SpecError: When the class is made, if there is no such contract or it does not suit the
            parameters. Before Python 3.12, this is the cause of a `RuntimeError`.
    """
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a function's
        frame = frame.f_back
    if "__qualname__" not in frame.f_locals:
        raise SpecError("inherited goes on a method, in the body of its class")

    def decorate(function: Any) -> Any:
        # Python tells it the class, whichever decorators come to stand above the method.
        heir = _Heir(function, frame)
        frame.f_locals[f"__inherited_{id(heir)}__"] = heir
        return heir.wrapper

    return _within(method, decorate)  # type: ignore[no-any-return]


class _Heir:
    """A wrapper that is given its contract once its class exists."""

    def __init__(self, function: Callable[..., Any], frame: FrameType) -> None:
        name, self._frame = _name(function), frame
        empty = Contract((), (), may_hold_shapes=_may_hold_shapes(function))
        self._guard = Guard(name, callers.here(), empty, empty, routed)
        self.wrapper = wrap(function, self._guard)
        self._own = vars(self.wrapper)[_MARK] = _Checked(function)

    def __set_name__(self, owner: type, key: str) -> None:
        delattr(owner, key)
        guard, function = self._guard, self._own.function
        name, part = function.__name__, "fget"
        for attribute, value in vars(owner).items():
            for role in ("fset", "fget"):
                if any(one is self._own for one in _checks(value, role)):
                    name, part = attribute, role
        found = next(
            filter(None, (_checks(vars(base).get(name), part) for base in owner.__mro__[1:])), []
        )
        with _blaming(guard.name, guard.location):
            if len(found) != 1:
                problem = "several contracts; join them" if found else "no contract"
                raise SpecError(f"inherited finds that {name}, in the base classes, has {problem}")
            assert found[0].declared is not None
            signature, declared = _adapted(function, found[0].declared)
            declared, guard.entry, guard.leave = _read(function, signature, declared, self._frame)
        guard.location, self._own.declared = declared.location, declared
        before = self.wrapper.__doc__
        self.wrapper.__doc__ = _documented(before or found[0].function.__doc__, declared)
        with contextlib.suppress(AttributeError, KeyError):
            if vars(owner)[name].__doc__ is before:  # a decorator above has copied it
                vars(owner)[name].__doc__ = self.wrapper.__doc__


def _checks(attribute: Any, role: str) -> list[_Checked]:
    """The contracts on an attribute of a class. `role` picks a function of a property."""
    if isinstance(attribute, property):
        attribute = getattr(attribute, role)
    elif isinstance(attribute, functools.cached_property):
        attribute = attribute.func
    found: list[_Checked] = []

    def is_checked(function: Any) -> bool:
        return isinstance(inspect.getattr_static(function, _MARK, None), _Checked)

    while is_checked(attribute := inspect.unwrap(attribute, stop=is_checked)):
        found.append(getattr(attribute, _MARK))
        attribute = found[-1].function
    return found


def _adapted(function: Any, declared: _Declared) -> tuple[inspect.Signature, _Declared]:
    """The signature of an override under its base's names, and the contract for that."""
    signature, theirs = inspect.signature(function), declared.parameters
    parameters = list(signature.parameters.values())
    for index, (own, other) in enumerate(zip(parameters, theirs.values(), strict=False)):
        is_alike = own.kind != own.KEYWORD_ONLY and (
            own.kind == other.kind or max(own.kind, other.kind) == own.POSITIONAL_OR_KEYWORD
        )
        if is_alike and own.name not in theirs and other.name not in signature.parameters:
            parameters[index] = own.replace(name=other.name)
    may_be_none = {name for name, one in theirs.items() if one.default is None}
    may_be_none -= {one.name for one in parameters if one.default is None}
    specs = {
        name: tree.optional(spec) if name in may_be_none else spec
        for name, spec in declared.specs.items()
    }
    return signature.replace(parameters=parameters), declared._replace(specs=specs)


def _decorate(target: Any, declared: _Declared, frame: FrameType) -> Any:
    def decorate(function: Any) -> Any:
        name, location = _name(function), declared.location
        with _blaming(name, location):
            whole, entry, leave = _read(function, inspect.signature(function), declared, frame)
        wrapper = wrap(function, Guard(name, location, entry, leave, routed))
        wrapper.__doc__ = _documented(wrapper.__doc__, whole)
        vars(wrapper)[_MARK] = _Checked(function, whole)
        return wrapper

    return _within(target, decorate)


def _within(target: Any, decorate: Callable[[Any], Any]) -> Any:
    """`target`, with `decorate` applied to the plain function in it."""
    if isinstance(target, staticmethod | classmethod):
        return type(target)(_within(target.__func__, decorate))
    if isinstance(target, property):
        return target.getter(_within(target.fget, decorate))
    if type(target) is private.Function:
        return private.with_python_function(target, _within(target.python_function, decorate))
    if isinstance(target, type) or not callable(target):
        raise SpecError("checked goes on a function or a method, such as __init__ or call")
    return decorate(target)


def _read(
    function: Any, signature: inspect.Signature, declared: _Declared, frame: FrameType
) -> tuple[_Declared, Contract, Contract | None]:
    """`declared` with the annotations, and its contracts of the arguments and of the result."""
    whole = {**hints.specs_of(function, signature, frame, declared.specs), **declared.specs}
    if not whole and not declared.where:
        raise SpecError('the contract is empty. Write one such as checked(x="b t"), or annotate.')
    specs = dict(whole)
    if (returns := specs.pop(RESULT, None)) == tree.optional(None):
        returns = None
    if returns is not None and (
        inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    ):
        raise SpecError("a generator has no result for returns. Use sc.check on what it yields.")
    entry, leave = contracts.for_function(
        signature, specs, returns, declared.where, _may_hold_shapes(function)
    )
    require_dtypes([*entry.leaf_specs(), *(leave.leaf_specs() if leave else ())])
    ordered = {name: whole[name] for name in (*signature.parameters, RESULT) if name in whole}
    return declared._replace(specs=ordered, parameters=dict(signature.parameters)), entry, leave


def _documented(doc: str | None, declared: _Declared) -> str:
    """A docstring, and then the contract at the same margin."""
    nodes = {name: tree.to_node(spec) for name, spec in declared.specs.items()}
    clauses = [declared.where] if isinstance(declared.where, str) else declared.where or ()
    lines = [f"{name}: {tree.text(node)}" for name, node in nodes.items() if node]
    lines += [f"where: {' '.join(clause.split())}" for clause in clauses]
    section = "\n    ".join(["Shapes:", *lines])
    if not doc:
        return f"\n{section}"  # the first line never counts for the margin
    margin = min(re.findall(r"\n([ \t]*)\S", doc), key=len, default="")
    return f"{doc.rstrip()}\n\n{textwrap.indent(section, margin)}"


def _name(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]


def _may_hold_shapes(function: Any) -> bool:
    is_given_shapes = _name(function).rpartition(".")[2] in _GIVEN_SHAPES
    return is_given_shapes and bool(inspect.signature(function).parameters)


@contextlib.contextmanager
def _blaming(name: str, location: Location | None) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        where_written = f"\n  contract at {location}" if location else ""
        raise SpecError(f"{name}: {error}{where_written}") from None
