"""Follows the path of a reference such as `{self.units}` or `{x.shape[-1]}`."""

from __future__ import annotations

import functools
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import did_you_mean, spec_error
from tfshapecheck.core.matching.patterns import Attribute, Index, Reference, Step
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime.eager.readers import shape_source
from tfshapecheck.runtime.eager.source import GuardSource, NamedValue
from tfshapecheck.runtime.reading.observe import Observer, Unfit


def follow(
    reference: Reference, argument: NamedValue, observer: Observer, guards: GuardSource
) -> NamedValue:
    value, source, is_shape = argument.value, argument.source, False
    for step in reference.path:
        try:
            if step == Attribute("shape") and tf.is_tensor(value):
                # Not `.shape` itself, whose None would lose the size.
                source = guards.assign(source)
                guards.expect_type(NamedValue(value, reference.key, source))
                source = f"({shape_source(value, source, guards)})"
                value, is_shape = observer.observe(value).shape, True
            elif is_shape and step == Attribute("rank"):
                value, source = terms.rank(value), f"len({source})"
            else:
                value = (
                    _step_in_term(value, step)
                    if isinstance(value, terms.Term)
                    else _step(value, step)
                )
                source = _spelled(step, source, guards)
        except (AttributeError, LookupError, TypeError, ValueError, Unfit) as error:
            advice = did_you_mean(step.name, dir(value)) if isinstance(step, Attribute) else ""
            problem = f"{reference.key} cannot be read: {error}"
            raise spec_error(problem, reference.span, advice) from None
    return NamedValue(value, reference.key, source)


def read(reference: Reference, argument: Any) -> Any:
    """The same path in a plain object, outside any check."""
    return functools.reduce(_step, reference.path, argument)


def _key(step: Step) -> Any:
    if isinstance(step, Attribute):
        return step.name
    return step.key if isinstance(step, Index) else slice(step.start, step.stop)


def _step(value: Any, step: Step) -> Any:
    return getattr(value, step.name) if isinstance(step, Attribute) else value[_key(step)]


def _spelled(step: Step, source: str, guards: GuardSource) -> str:
    key = guards.constant(_key(step))
    return f"getattr({source}, {key})" if isinstance(step, Attribute) else f"{source}[{key}]"


def _step_in_term(shape: terms.Term, step: Step) -> Any:
    if isinstance(step, Attribute):
        raise AttributeError(f"a shape has no attribute {step.name}")
    if isinstance(step, Index):
        return terms.dim(shape, int(step.key))
    return terms.part(shape, step.start or 0, terms.rank(shape) if step.stop is None else step.stop)
