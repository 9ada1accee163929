"""An op under its rule."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import Knowledge
from tfshapecheck.core.matching.patterns import Pattern, Run, Span
from tfshapecheck.core.report import Site
from tfshapecheck.ops import _arguments, _ranges
from tfshapecheck.ops._arguments import KINDS, NoRule, Parameter
from tfshapecheck.ops._table import Entry
from tfshapecheck.rules import elementwise
from tfshapecheck.rules.ragged import VARIANTS, RaggedShape
from tfshapecheck.runtime import callers, config, values
from tfshapecheck.runtime.calls.enforcing import enforce
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.ops import OpShortcuts
from tfshapecheck.runtime.graph import tying
from tfshapecheck.runtime.reading.layout import Verdict
from tfshapecheck.runtime.reading.observe import Observer, Unfit

_ANY_SHAPE = Pattern("shape", (Run(Span("...", 0, 3)),), ())
_MOST_VERDICTS = 64  # of one op
_LISTS = [KINDS[kind] for kind in ("Shapes", "Operands", "Shards")]


def make(name: str, entry: Entry) -> Callable[..., Any]:
    """The public function."""
    function = entry.function
    if entry.rule is elementwise.unary:
        return function  # it has no precondition
    checked = CheckedOp(name, entry)
    passes, graphs, thread = checked.shortcuts.passes, private.GRAPHS, private.THREAD

    def op(*args: Any, **kwargs: Any) -> Any:
        if (not graphs.stack or thread.is_eager) and passes(*args, **kwargs):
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
        self.shortcuts = OpShortcuts(self.rule, self.signature, self.parameters, _ranges.passes)
        # The blocks of a model are traced on the same shapes many times.
        self._remembered = functools.lru_cache(_MOST_VERDICTS)(
            lambda **given: self._judge(self.rule, Constraints(), given)
        )

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The general path, for a graph and for a call that no shortcut knows."""
        settings = config.ACTIVE.get()
        if not settings.on:
            return self.function(*args, **kwargs)
        site = callers.once(lambda: Site(self.name, None, callers.here()))
        arguments, observer = self.bind(args, kwargs), Observer(Constraints())
        try:
            given = self.read(arguments, observer)
            ragged_rule = self._ragged_rule(given)
        except NoRule:
            return self.function(*args, **kwargs)
        except Unfit as problem:
            return self._try_anyway(args, kwargs, str(problem), site)
        is_dense, is_eager, need = ragged_rule is None, private.THREAD.is_eager, observer.need
        if is_dense and not (is_eager or need.failed or need.deferred):
            verdict = self._remembered(**given)
        else:
            verdict = self._judge(ragged_rule or self.rule, need, given)
        check = enforce(verdict, observer.sources, site).op
        for one in verdict.need.ranges if settings.level == "all" else ():
            with tying.after(check):
                added = _ranges.check(one, arguments, given, observer.sources, site)
            if added:
                tying.adopt(check := added)
        if is_dense and is_eager:
            self.shortcuts.learn(arguments, given)
        with tying.guarded_by(check):
            return self.function(*args, **kwargs)

    def _ragged_rule(self, given: Mapping[str, Any]) -> Callable[..., Any] | None:
        """The rule for a call with ragged arguments, or None if it has none."""
        shapes = [(p.name, row.shape) for p in self.parameters for row in _rows(p, given[p.name])]
        ragged = {name for name, shape in shapes if isinstance(shape, RaggedShape)}
        if not ragged:
            return None
        variant = VARIANTS.get(self.rule)
        has_ranks = all(isinstance(shape, tuple) for _, shape in shapes)
        if not (variant and ragged.issubset(variant.parameters) and has_ranks):
            raise NoRule
        return variant.rule

    def _judge(
        self, rule: Callable[..., Any], need: Constraints, given: Mapping[str, Any]
    ) -> Verdict:
        rule(need, **given)
        rows = {row.name: row for p in self.parameters for row in _rows(p, given[p.name])}
        need.failed = [
            dataclasses.replace(one, row=rows.get(one.argument or "")) for one in need.failed
        ]
        return Verdict(Knowledge(rows=tuple(rows.values())), need)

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


def _rows(parameter: Parameter, value: Any) -> Iterator[Row]:
    """A line in an error's table for each tensor in an argument."""
    name, kind, _ = parameter
    if kind is KINDS["Shape"] and value is not None:
        yield Row(name, _ANY_SHAPE, value)
    elif kind is KINDS["Shards"] and len(value) == 1:
        yield Row(name, _ANY_SHAPE, value[0])
    elif kind in _LISTS:
        yield from (Row(f"{name}[{index}]", _ANY_SHAPE, shape) for index, shape in enumerate(value))
