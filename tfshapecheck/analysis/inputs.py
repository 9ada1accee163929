"""Traces a function on the specs that `verify` was given."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfshapecheck.core.errors import spec_error
from tfshapecheck.core.matching.patterns import Exactly, Number, Ragged, Run
from tfshapecheck.core.report import Site
from tfshapecheck.inference.records import Kind
from tfshapecheck.runtime import config
from tfshapecheck.runtime.calls import checking, inline
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.graph import graph_notes
from tfshapecheck.spec.tree import Spec


def traced(fn: Any, specs: tuple[Any, ...], is_model: bool) -> Any:
    """The concrete function. A model is not put in an inner one, so its layers can be found."""
    if isinstance(fn, tf.types.experimental.ConcreteFunction) and not specs:
        return fn
    specs = tf.nest.map_structure(_without_placeholder, specs)
    function = fn if isinstance(fn, private.Function) else tf.function(fn)
    leaves, labels = tf.nest.flatten(specs), list(_labels(fn, specs))
    named = {
        index: Spec(leaf) if isinstance(leaf, str) else leaf
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, str | Spec)
    }
    if not named:
        # The trace of a tf.function outlives this call, so its arguments keep their names.
        leaves = leaves if function is fn else list(map(_labelled, leaves, labels))
        return function.get_concrete_function(*tf.nest.pack_sequence_as(specs, leaves))
    body = compat.converted(fn, function) if is_model else function
    parts = {index: _dense_parts(spec) for index, spec in named.items()}
    checked = tuple(spec for some in parts.values() for spec in some)
    contract, root = inline.contract_for(checked, None, "inputs", (), True)
    typed = {
        index: _labelled(leaf, labels[index])
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, tf.TypeSpec)
    }
    for index, some in parts.items():
        typed[index] = [_labelled(tensor_spec(spec), labels[index]) for spec in some]

    def with_names(*tensors: Any) -> Any:
        found = dict(zip(sorted(typed), tensors, strict=True))
        with config.config_context(level="static"):
            values = tuple(tensor for index in named for tensor in found[index])
            checking.run(contract, (values,), State(root), lambda: Site("inputs", None, None))
        for record in graph_notes.of(tf.compat.v1.get_default_graph()).records:
            record.kind = Kind.INPUTS
        found |= {index: _assembled(found[index]) for index in named}
        return body(
            *tf.nest.pack_sequence_as(specs, [found.get(*one) for one in enumerate(leaves)])
        )

    return tf.function(with_names, autograph=False).get_concrete_function(
        *map(typed.get, sorted(typed))
    )


def _labels(fn: Any, specs: tuple[Any, ...]) -> Iterator[str]:
    """What to call each leaf: by its key in a dict, or else by its parameter."""

    def within(nest: Any, label: str) -> Iterator[str]:
        if not isinstance(nest, Mapping):
            return itertools.repeat(label, len(tf.nest.flatten(nest)))
        return (one for key in sorted(nest) for one in within(nest[key], str(key)))

    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    for spec, name in zip(specs, itertools.chain(names, itertools.repeat("inputs")), strict=False):
        yield from within(spec, name)


def _labelled(leaf: Any, label: str) -> Any:
    """A graph takes only plain names."""
    is_open = type(leaf) is tf.TensorSpec and not leaf.name
    is_plain = label.isascii() and label.isidentifier() and label[0] != "_"
    return tf.TensorSpec.from_spec(leaf, label) if is_open and is_plain else leaf


def _without_placeholder(leaf: Any) -> Any:
    if not keras_objects.is_placeholder(leaf):
        return leaf
    spec = getattr(leaf, "type_spec", None)  # only tf_keras has one
    if isinstance(spec, tf.RaggedTensorSpec | tf.SparseTensorSpec):
        return spec
    if getattr(leaf, "ragged", False):
        ragged_rank = max(at or 1 for at, size in enumerate(leaf.shape) if not (at and size))
        return tf.RaggedTensorSpec(leaf.shape, leaf.dtype, ragged_rank)
    if getattr(leaf, "sparse", False):
        return tf.SparseTensorSpec(leaf.shape, leaf.dtype)
    is_unnamed = (leaf.name or "keras_tensor").startswith("keras_tensor")
    return tf.TensorSpec(leaf.shape, leaf.dtype, "inputs" if is_unnamed else leaf.name)


def _dense_parts(spec: Spec) -> list[Spec]:
    """A ragged tensor has the ends of its rows for each ragged axis, and then its values."""
    axes = spec.pattern.axes
    for axis in axes:
        if isinstance(axis, Run):
            raise spec_error("verify needs the rank of an input", axis.span, "Name each axis.")
    depth = max((at for at, axis in enumerate(axes) if isinstance(axis, Ragged)), default=0)
    if not depth:
        return [spec]
    words = [str(axis.span).lstrip("~") for axis in axes]
    ends = [Spec(word, dtype=tf.int64) for word in [words[0], *"_" * (depth - 1)]]
    return [*ends, Spec(" ".join(["_", *words[depth + 1 :]]), dtype=spec.dtypes or None)]


def _assembled(parts: list[Any]) -> Any:
    *ends, values = parts
    for limits in reversed(ends):
        values = tf.RaggedTensor.from_row_limits(values, limits, validate=False)
    return values


def tensor_spec(spec: Spec) -> tf.TensorSpec:
    sizes: list[int | None] = []
    for axis in spec.pattern.axes:
        match axis:
            case Exactly(size=Number(size)):
                sizes.append(size)
            case _:
                sizes.append(None)
    return tf.TensorSpec(sizes, spec.dtypes[0] if spec.dtypes else tf.float32)
