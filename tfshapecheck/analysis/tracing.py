"""`verify`: from what the user hands over to a traced function, and on to its report."""

from __future__ import annotations

import re
import traceback
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis import graphs
from tfshapecheck.analysis.inference import analyse
from tfshapecheck.analysis.judging import INPUTS
from tfshapecheck.analysis.report import Finding, Report
from tfshapecheck.core.errors import spec_error
from tfshapecheck.core.patterns import Exactly, Number, Run
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import checking, config, inline, keras_objects, private
from tfshapecheck.runtime.errors import ShapeError
from tfshapecheck.runtime.observe import described
from tfshapecheck.spec.tree import Spec

_SHAPE_FUNCTION_WORDS = "with input shapes"
_QUOTED_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')


def verify(fn: Any, *specs: Any) -> Report:
    """Finds shape bugs in a traced graph, before any data runs.

    Args:
        fn: A `tf.function`, a concrete function, a Keras model, or a function to trace.
        *specs: One for each argument, or a nest of them: a `tf.TensorSpec`; text such as
            `"b t 64"`, for a float32 tensor whose sizes have those names; or `sc.Spec` with a
            dtype. Any other value is passed as it is. None are needed for a concrete function, a
            function with an `input_signature`, or a model that knows its inputs.

    Returns:
        The report, with `.ok` and `.findings`. A shape error during tracing is a finding too.
    """
    if not callable(fn):
        raise TypeError(f"verify takes a function or a Keras model, not {described(fn)}")
    name = getattr(fn, "name", None) if _is_layer(fn) else getattr(fn, "__name__", None)
    try:
        concrete = _traced(fn, specs)
    except ValueError as error:
        return Report(name or type(fn).__name__, (_from_tracing(error),))
    marked = concrete.function_def.attr.get(private.MUST_COMPILE)
    is_compiled = (marked is not None and marked.b) or getattr(fn, "jit_compile", None) is True
    function = graphs.from_graph(concrete.graph, is_compiled)
    return analyse(function, name or function.name)


def _is_layer(fn: Any) -> bool:
    return keras_objects.is_a(fn, "Layer")


def _traced(fn: Any, specs: tuple[Any, ...]) -> Any:
    if isinstance(fn, tf.types.experimental.ConcreteFunction) and not specs:
        return fn
    if _is_layer(fn) and not specs:
        specs = (_model_inputs(fn),)
    if not isinstance(fn, private.Function):
        target = fn
        fn = tf.function(lambda *args: target(*args)) if _is_layer(fn) else tf.function(fn)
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
            checking.run(contract, (values,), [root, ()], lambda: Site(INPUTS, None, None))
        return fn(*tf.nest.pack_sequence_as(specs, [found.get(*one) for one in enumerate(leaves)]))

    with_names.__name__ = INPUTS
    typed = {
        index: _tensor_spec(named[index]) if index in named else leaf
        for index, leaf in enumerate(leaves)
        if index in named or isinstance(leaf, tf.TypeSpec)
    }
    return tf.function(with_names, autograph=False).get_concrete_function(*typed.values())


def _model_inputs(model: Any) -> Any:
    inputs = private.model_inputs(model)
    if inputs is None:
        raise TypeError(f"{model.name} does not know its inputs, so verify needs a spec for each")
    return tf.nest.map_structure(lambda one: tf.TensorSpec(one.shape, one.dtype), inputs)


def _tensor_spec(spec: Spec) -> tf.TensorSpec:
    sizes: list[int | None] = []
    for axis in spec.pattern.axes:
        match axis:
            case Run():
                raise spec_error("verify needs the rank of an input", axis.span, "Name each axis.")
            case Exactly(size=Number(size)):
                sizes.append(size)
            case _:
                sizes.append(None)
    return tf.TensorSpec(sizes, spec.dtypes[0] if spec.dtypes else tf.float32)


def _from_tracing(error: ValueError) -> Finding:
    """The finding for a shape error that stopped tracing. Any other error is raised again."""
    lines = [line.strip() for line in str(error).splitlines()]
    if isinstance(error, ShapeError):
        places = re.findall(r"(?:contract at|called from) ([^\s,]+)", lines[-1])
        return Finding("never", lines[0], next(iter(places), None))
    message = next((line for line in lines if _SHAPE_FUNCTION_WORDS in line), None)
    if message is None:
        raise error
    # AutoGraph moves the user's frames from the traceback into the message.
    frames = [
        (one.filename, one.lineno, one.name) for one in traceback.extract_tb(error.__traceback__)
    ]
    frames += _QUOTED_FRAME.findall(str(error))
    own = [graphs.Frame(file, int(line or 0), function) for file, line, function in frames]
    found = [str(frame) for frame in own if frame.is_users]
    message = re.sub(r"^ValueError: |\{\{node [^}]*\}\} = |\[.*?\]\(.*\)(?=' with)", "", message)
    return Finding("never", message, found[-1] if found else None)
