"""Applies the value conditions of a walk's specs, once the evaluator has bound their limits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from tfshapecheck.core.errors import SpecError, spec_error
from tfshapecheck.core.matching.expressions import Evaluation
from tfshapecheck.core.matching.knowledge import Knowledge
from tfshapecheck.core.matching.patterns import variables
from tfshapecheck.runtime import config, values
from tfshapecheck.runtime.compat import keras_objects
from tfshapecheck.runtime.eager.source import NamedValue
from tfshapecheck.runtime.reading.walk import Walk
from tfshapecheck.spec.values import Finite, Limit, Within


class Wanted(NamedTuple):
    named: NamedValue
    allowed: values.Allowed  # with limits that may still be terms


def wanted(walk: Walk, knowledge: Knowledge) -> Iterator[Wanted]:
    for index, (named, spec, _) in enumerate(walk.matched):
        if not spec.values or index in knowledge.ruled_out:
            continue
        if index in knowledge.undecided:
            raise SpecError(
                f"either does not choose by values, and {named.name} may fit several alternatives."
                " Tell them apart by a dtype, or by a rank that is known."
            )
        for condition in () if keras_objects.is_placeholder(named.value) else spec.values:
            if isinstance(condition, Finite):
                yield Wanted(named, values.Allowed(finite=True))
                continue
            low, high = (
                _limit(end, condition, knowledge) for end in (condition.low, condition.high)
            )
            if low is not None or high is not None:
                yield Wanted(named, values.Allowed(low, high, condition.closed))


def passes(value: Any, *allowed: Any) -> bool:
    """For shortcuts, which serve every level that checks."""
    return config.ACTIVE.get().level != "all" or values.passes(value, values.Allowed(*allowed))


def _limit(limit: Limit, condition: Within, knowledge: Knowledge) -> Any:
    if not isinstance(limit, str):
        return limit
    expression = condition.expressions[limit]
    bindings = {**knowledge.names, **knowledge.references}
    for variable in variables(expression):
        if variable.key not in bindings:
            if knowledge.has_absent:
                return None
            advice = "A limit can use only names that are bound when its value is checked."
            raise spec_error(f"nothing determines {variable.key}", variable.span, advice)
        if knowledge.cases and bindings[variable.key].defined is not True:
            advice = "Bind it in every alternative, or outside the either."
            raise spec_error(f"{variable.key} may be left unbound", variable.span, advice)
    return Evaluation(lambda key: bindings[key].size).value(expression)
