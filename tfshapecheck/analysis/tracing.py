"""`verify`: from what the user hands over to a traced function, and on to its report."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfshapecheck.analysis import inputs, trace_errors
from tfshapecheck.analysis.inspection import LayerCall, analyse
from tfshapecheck.analysis.report import Report
from tfshapecheck.analysis.silencing import Silencer
from tfshapecheck.core.errors import SpecError
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.graph.protos import plain
from tfshapecheck.runtime.graph.views import LiveFunction
from tfshapecheck.runtime.reading.observe import described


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
    return silencer.applied(
        (_model_report if keras_objects.is_a(fn, "Layer") else _report)(fn, specs, batch)
    )


def _model_report(model: Any, specs: tuple[Any, ...], batch: str | None) -> Report:
    """The report on inference, with the findings of training too."""
    # On first use, since these import Keras.
    from tfshapecheck.analysis import layer_calls
    from tfshapecheck.keras import verifying

    def report(step: Any) -> Report:
        calls.clear()
        return _report(step, specs, batch, model, lambda function: layer_calls.of(function, calls))

    specs = specs or verifying.input_specs(model)
    with layer_calls.noted(model) as calls:
        reports: list[Report] = list(verifying.reports(model, len(specs), report))
    findings = dict.fromkeys(finding for report in reports for finding in report.findings)
    return dataclasses.replace(reports[0], findings=tuple(findings))


def _report(
    fn: Any,
    specs: tuple[Any, ...],
    batch: str | None,
    model: Any = None,
    layers: Callable[[LiveFunction], Sequence[LayerCall]] = lambda _: (),
) -> Report:
    name, is_model = getattr(fn, "__name__", None), model is not None
    try:
        concrete = inputs.traced(fn, specs, is_model)
    except Exception as error:
        if isinstance(error, SpecError) or not (found := trace_errors.finding(error)):
            raise
        found = dataclasses.replace(found, location=found.location or callers.here())
        return Report(name or type(fn).__name__, (found,))
    must_compile = plain(concrete.function_def.attr, private.MUST_COMPILE)
    function = LiveFunction(
        concrete.graph, must_compile or getattr(model or fn, "jit_compile", None) is True
    )
    name = name or (function.name if concrete is fn else type(fn).__name__)
    return analyse(function, name, batch, is_model, layers(function))
