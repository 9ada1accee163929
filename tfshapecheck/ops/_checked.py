"""An op under its rule."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.constraints import Constraints, Row
from tfshapecheck.core.patterns import Pattern
from tfshapecheck.core.report import Site
from tfshapecheck.core.solver import Knowledge
from tfshapecheck.ops import _arguments, _ranges
from tfshapecheck.ops._arguments import KINDS, NotDense, Parameter
from tfshapecheck.ops._shortcuts import Shortcuts
from tfshapecheck.ops._table import Entry
from tfshapecheck.rules import elementwise
from tfshapecheck.runtime import callers, checking, config, private, tying, values
from tfshapecheck.runtime.layout import Verdict
from tfshapecheck.runtime.observe import Observer, Unfit

_NO_SPEC = Pattern("shape", (), ())
_LISTS = [KINDS[kind] for kind in ("Shapes", "Operands", "Shards")]


def make(name: str, entry: Entry) -> Callable[..., Any]:
    """The public function."""
    function = entry.function
    if entry.rule is elementwise.unary:
        return function  # it has no precondition
    checked = CheckedOp(name, entry)
    passes, thread = checked.shortcuts.passes, private.THREAD

    def op(*args: Any, **kwargs: Any) -> Any:
        if thread.is_eager and passes(*args, **kwargs):
            return function(*args, **kwargs)
        return checked.call(args, kwargs)

    op.__name__ = op.__qualname__ = passes.__qualname__ = name
    op.__module__, op.__doc__ = "tfshapecheck.ops", function.__doc__
    op.__signature__ = checked.signature  # type: ignore[attr-defined]
    return private.unconverted(op)


class CheckedOp:
    def __init__(self, name: str, entry: Entry) -> None:
        self.name = name
        self.function, self.rule = entry
        self.signature = inspect.signature(self.function)
        self.parameters = _arguments.parameters(self.rule, self.signature)
        self.shortcuts = Shortcuts(self.rule, self.signature, self.parameters)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The general path, for a graph and for a call that no shortcut knows."""
        settings = config.ACTIVE.get()
        if not settings.on:
            return self.function(*args, **kwargs)
        site = functools.cache(lambda: Site(self.name, None, callers.here()))
        arguments, observer = self.bind(args, kwargs), Observer(Constraints())
        try:
            given = self.read(arguments, observer)
        except NotDense:
            return self.function(*args, **kwargs)
        except Unfit as problem:
            return self._try_anyway(args, kwargs, str(problem), site)
        need = observer.need
        self.rule(need, **given)
        rows = {row.name: row for row in _rows(self.parameters, given)}
        need.failed = [
            dataclasses.replace(one, row=rows.get(str(one.words[0]))) for one in need.failed
        ]
        verdict = Verdict(Knowledge(rows=tuple(rows.values())), need)
        check = checking.enforce(verdict, observer.sources, site)
        for one in need.ranges if settings.level == "all" else ():
            with tying.after(check):
                check = _ranges.check(one, arguments[one.argument], observer.sources, site) or check
        if private.THREAD.is_eager:
            self.shortcuts.learn(args, kwargs, given)
        with tying.guarded_by(check):
            return self.function(*args, **kwargs)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}() {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def read(self, arguments: Mapping[str, Any], observer: Observer) -> dict[str, Any]:
        """What the rule takes."""
        return {p.name: p.read(observer, arguments[p.name]) for p in self.parameters}

    def _try_anyway(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], problem: str, site: Callable[[], Site]
    ) -> Any:
        """TensorFlow converts more kinds of value than can be listed, so it has the last word."""
        try:
            return self.function(*args, **kwargs)
        except (
            TypeError,
            ValueError,
            IndexError,
            AttributeError,
            tf.errors.InvalidArgumentError,
        ) as error:
            raise values.error(site(), problem) from error


def _rows(parameters: Sequence[Parameter], given: Mapping[str, Any]) -> Iterator[Row]:
    """A line in an error's table for each tensor."""
    for name, kind, _ in parameters:
        value = given[name]
        if kind is KINDS["Shape"] and value is not None:
            yield Row(name, _NO_SPEC, value)
        elif kind is KINDS["Shards"] and len(value) == 1:
            yield Row(name, _NO_SPEC, value[0])
        elif kind in _LISTS:
            yield from (
                Row(f"{name}[{index}]", _NO_SPEC, shape) for index, shape in enumerate(value)
            )
