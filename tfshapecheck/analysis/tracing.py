"""`verify`: from what the user hands over to a traced function, and on to its report."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis import trace_errors
from tfshapecheck.analysis.inspection import analyse
from tfshapecheck.analysis.report import Report
from tfshapecheck.analysis.silencing import Silencer
from tfshapecheck.core.errors import spec_error
from tfshapecheck.core.matching.patterns import Exactly, Number, Ragged, Run
from tfshapecheck.core.report import Site
from tfshapecheck.inference.records import Kind
from tfshapecheck.runtime import config
from tfshapecheck.runtime.calls import checking, inline
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.graph import graph_notes
from tfshapecheck.runtime.graph.protos import plain
from tfshapecheck.runtime.graph.views import LiveFunction
from tfshapecheck.runtime.reading.observe import described
from tfshapecheck.spec.tree import Spec


def verify(
    fn: Any, *specs: Any, batch: str | None = None, ignore: str | Iterable[str] = ()
) -> Report:
    """Finds shape bugs in a traced graph, before any data runs.

    Args:
        fn: A `tf.function`, a concrete function, a Keras model, or a function to trace.
        *specs: One for each argument, or a nest of them: a `tf.TensorSpec` or a `keras.Input`;
            text such as `"b t 64"`, for a float32 tensor whose sizes have those names; or `sc.Spec`
            with a dtype. Any other value is passed as it is. None are needed for a concrete
            function, a function with an `input_signature`, or a model that knows its inputs.
            A compiled model also takes those of its targets and sample weights, as `fit` does.
        batch: The name of the batch axis, if that is not `b`, `B` or `batch`.
        ignore: The kinds of finding to leave out.

    Returns:
        The report, with `.ok` and `.findings`. A shape error during tracing is a finding too.
    """
    if not callable(fn):
        raise TypeError(
            f"verify takes a function or a Keras model, not {described(fn)}."
            " For an export, pass one of its functions, or run `tfshapecheck verify DIR`."
        )
    if not isinstance(batch, str | None):
        raise TypeError(f"batch must be the name of a size, not {described(batch)}")
    silencer = Silencer(ignore)
    return silencer.applied((_model_report if _is_layer(fn) else _report)(fn, specs, batch))


def _model_report(model: Any, specs: tuple[Any, ...], batch: str | None) -> Report:
    """The report on inference, with the findings of training too."""
    from tfshapecheck.keras import verifying  # on first use, since it imports Keras

    specs = specs or verifying.input_specs(model)
    reports = list(verifying.reports(model, len(specs), lambda f: _report(f, specs, batch, model)))
    findings = dict.fromkeys(finding for report in reports for finding in report.findings)
    return dataclasses.replace(reports[0], findings=tuple(findings))


def _report(fn: Any, specs: tuple[Any, ...], batch: str | None, model: Any = None) -> Report:
    name = getattr(fn, "__name__", None)
    try:
        concrete = _traced(fn, specs)
    except ValueError as error:
        if found := trace_errors.finding(error):
            return Report(name or type(fn).__name__, (found,))
        raise
    must_compile = plain(concrete.function_def.attr, private.MUST_COMPILE)
    function = LiveFunction(
        concrete.graph, must_compile or getattr(model or fn, "jit_compile", None) is True
    )
    return analyse(
        function,
        name or (function.name if concrete is fn else type(fn).__name__),
        batch,
        model is not None,
    )


def _is_layer(fn: Any) -> bool:
    return keras_objects.is_a(fn, "Layer")


def _traced(fn: Any, specs: tuple[Any, ...]) -> Any:
    if isinstance(fn, tf.types.experimental.ConcreteFunction) and not specs:
        return fn
    specs = tf.nest.map_structure(_without_placeholder, specs)
    if not isinstance(fn, private.Function):
        fn = tf.function(fn)
    leaves = tf.nest.flatten(specs)
    named = {
        index: Spec(leaf) if isinstance(leaf, str) else leaf
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, str | Spec)
    }
    if not named:
        return fn.get_concrete_function(*specs)
    contract, root = inline.contract_for(tuple(named.values()), None, "inputs", (), True)

    def with_names(*tensors: Any) -> Any:
        found = dict(zip(typed, tensors, strict=True))
        with config.config_context(level="static"):
            values = tuple(found[index] for index in named)
            checking.run(contract, (values,), State(root), lambda: Site("inputs", None, None))
        for record in graph_notes.of(tf.compat.v1.get_default_graph()).records:
            record.kind = Kind.INPUTS
        return fn(*tf.nest.pack_sequence_as(specs, [found.get(*one) for one in enumerate(leaves)]))

    typed = {
        index: _tensor_spec(named[index]) if index in named else leaf
        for index, leaf in enumerate(leaves)
        if index in named or isinstance(leaf, tf.TypeSpec)
    }
    return tf.function(with_names, autograph=False).get_concrete_function(*typed.values())


def _without_placeholder(leaf: Any) -> Any:
    if not keras_objects.is_placeholder(leaf):
        return leaf
    is_unnamed = (leaf.name or "keras_tensor").startswith("keras_tensor")
    return tf.TensorSpec(leaf.shape, leaf.dtype, "inputs" if is_unnamed else leaf.name)


def _tensor_spec(spec: Spec) -> tf.TypeSpec:
    sizes: list[int | None] = []
    for axis in spec.pattern.axes:
        match axis:
            case Run():
                raise spec_error("verify needs the rank of an input", axis.span, "Name each axis.")
            case Exactly(size=Number(size)):
                sizes.append(size)
            case _:
                sizes.append(None)
    dtype = spec.dtypes[0] if spec.dtypes else tf.float32
    ragged = [at for at, axis in enumerate(spec.pattern.axes) if at and isinstance(axis, Ragged)]
    return tf.RaggedTensorSpec(sizes, dtype, ragged[-1]) if ragged else tf.TensorSpec(sizes, dtype)
