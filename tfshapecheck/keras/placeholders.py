"""Checks on Keras placeholders.

A placeholder has no graph to put an assert in, so its model gets a `Check` layer instead.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import tensorflow as tf

from tfshapecheck.core.matching.expressions import Evaluation
from tfshapecheck.core.matching.patterns import Name
from tfshapecheck.keras.check_layer import layer_class
from tfshapecheck.runtime import config
from tfshapecheck.runtime.calls.checking import Outcome
from tfshapecheck.runtime.compat import keras_objects
from tfshapecheck.runtime.reading import nests
from tfshapecheck.spec import tree
from tfshapecheck.spec.contract import Contract
from tfshapecheck.spec.parser import parse_size
from tfshapecheck.spec.tree import Fields, Spec
from tfshapecheck.spec.values import Within

T = TypeVar("T")


def routed(value: T, outcome: Outcome) -> T:
    """`value`, with the placeholders that were just checked passed through a layer."""
    own = outcome.placeholders
    if not config.ACTIVE.get().on:
        return value
    matched = [*own, *(outcome.earlier.placeholders if outcome.verdict.need.deferred else ())]
    # The alternatives of an `either` go to the layer together.
    parts = list({id(one.either or one): one.either or one[:2] for one in matched}.values())
    names = [named.name for named, _ in parts]
    keys = [name if names.count(name) == 1 else f"{name}_{i}" for i, name in enumerate(names)]
    tensors = [named.value for named, _ in parts]
    specs = dict(zip(keys, (spec for _, spec in parts), strict=True))
    layer = _layer(specs, [one.named.name for one in matched], outcome)
    if len(tensors) == 1:
        outputs = [layer(tensors[0])]
    else:
        by_key = layer(dict(zip(keys, tensors, strict=True)))
        outputs = [by_key[key] for key in keys]
    count = len({id(one.either or one) for one in own})
    before, after = (tf.nest.flatten(some[:count]) for some in (tensors, outputs))
    replacements = dict(zip(map(id, before), after, strict=True))
    result: T = nests.mapped(lambda x: replacements.get(id(x), x), value, outcome.walk.containers)
    return result


def _layer(specs: Mapping[str, tree.Node], names: list[str], outcome: Outcome) -> Any:
    knowledge, comparisons = outcome.verdict.knowledge, outcome.walk.layout.where
    sizes: dict[str, Any] = {}

    def as_size(reference: re.Match[str]) -> str:
        """A layer cannot read arguments, so each reference becomes a size of its own."""
        text, alias = reference[1].strip(), re.sub(r"\W+", "_", reference[1]).strip("_")
        known = knowledge.references
        if run := known.get(f"*{{{text}}}"):
            sizes[alias] = run.value
        else:  # the braces may hold arithmetic, and each such needs a name of its own
            value = Evaluation(lambda key: known[key].size).value(parse_size(reference[0]))
            while not alias.isidentifier() or sizes.setdefault(alias, value) != value:
                alias = f"size_{alias}"
        return f"{{{alias}}}"

    def renamed(text: Any) -> Any:
        return re.sub(r"\{([^{}]*)\}", as_size, text) if isinstance(text, str) else text

    def rewritten(spec: Spec) -> Spec:
        values = [
            Within(renamed(v.low), renamed(v.high), v.closed) if isinstance(v, Within) else v
            for v in spec.values
        ]
        return Spec(renamed(spec.shape), dtype=spec.dtypes, values=values)

    fields = tuple((key, tree.rewritten(spec, rewritten)) for key, spec in specs.items())
    node = fields[0][1] if len(fields) == 1 else Fields(fields)
    where = [renamed(text) for text in dict.fromkeys(str(one.span) for one in comparisons)]
    for variable in Contract((), ((0, node),), comparisons).variables():
        binding = knowledge.names.get(variable.key) if isinstance(variable, Name) else None
        # What these inputs did not bind themselves, the layer must be told.
        if (
            binding
            and not any(origin[0] in names for origin in binding.origins)
            and all(type(size) is int for size in tf.nest.flatten(binding.value))
        ):
            sizes[variable.key.lstrip("*")] = binding.value
    is_legacy = keras_objects.is_legacy(outcome.placeholders[0].named.value)
    return layer_class("tf_keras" if is_legacy else "keras")(node, where=where, **sizes)
