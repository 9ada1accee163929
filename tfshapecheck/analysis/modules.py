"""Verifies what a module defines, where a contract or a signature says how to call it."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import operator
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis import inputs
from tfshapecheck.analysis.report import Report
from tfshapecheck.analysis.silencing import SilencingError
from tfshapecheck.analysis.tracing import verify
from tfshapecheck.core.errors import one_line
from tfshapecheck.core.matching.patterns import Axis, Exactly, Number, Ragged, Reference, Run
from tfshapecheck.runtime.calls.guard import Guard
from tfshapecheck.runtime.compat import conversions, keras_objects, private
from tfshapecheck.runtime.reading import references
from tfshapecheck.spec.tree import Each, Fields, Items, Node, Optional, Spec, leaf_specs

Verified = tuple[list[Report], dict[str, list[str]]]  # and the names that were skipped, by reason

_RUN_LENGTHS = (1, 2, 3, 4, 0)  # tried in turn for `*b` and `...`
_TAKE_NO_TENSORS = ("build", "compute_output_shape", "from_config", "get_config")  # Keras's
_UNDESCRIBED = "no contract or input_signature"


class _Skipped(Exception):
    """Says why something cannot be called."""


def verify_module(module: ModuleType, batch: str | None) -> Verified:
    """Takes the functions and classes that `module` defines, and the models that it holds."""
    conversions.forget()
    values = list(vars(module).items())
    found: dict[int, tuple[str, Any]] = {}
    for name, value in values:
        is_own = issubclass(type(value), private.Function) or inspect.isroutine(value)
        is_own = (is_own or isinstance(value, type)) and value.__module__ == module.__name__
        if is_own and isinstance(value, type):
            found |= {id(one[1]): one for one in _methods(value, [v for _, v in values])}
        elif is_own or keras_objects.is_a(value, "Model"):
            found.setdefault(id(value), (name, value))
    return verify_all(dict(found.values()), batch)


def verify_all(functions: Mapping[str, Any], batch: str | None) -> Verified:
    reports: list[Report] = []
    skipped: dict[str, list[str]] = {}
    for name, function in functions.items():
        try:
            reports.append(dataclasses.replace(_report(function, batch), name=name))
        except SilencingError:
            raise
        except Exception as error:
            why = str(error) if isinstance(error, _Skipped) else f"tracing raised {one_line(error)}"
            skipped.setdefault(why, []).append(name)
    return reports, skipped


def _methods(kind: type, values: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each is bound to an instance that the module holds, or to one made with no arguments."""
    instance = next((value for value in values if type(value) is kind), None)
    for name, method in list(vars(kind).items()):
        label, plain = f"{kind.__name__}.{name}", getattr(method, "__func__", method)
        if not (inspect.isfunction(plain) or isinstance(plain, private.Function)):
            continue
        if not (_guard(plain) or _signature(plain) is not None):
            if name == "__call__" or not (name.startswith("_") or name in _TAKE_NO_TENSORS):
                yield label, _Skipped(_UNDESCRIBED)
        elif isinstance(method, staticmethod | classmethod):
            yield label, getattr(kind, name)
        else:
            try:
                instance = kind() if instance is None else instance
            except Exception as error:
                yield label, _Skipped(f"{kind.__name__}() raised {one_line(error)}")
            else:
                yield label, getattr(instance, name)


def _signature(function: Any) -> Any:
    return function.input_signature if isinstance(function, private.Function) else None


def _guard(function: Any) -> Guard | None:
    def own(one: Any) -> Guard | None:
        found = getattr(one, "__globals__", {}).get("guard")
        return found if isinstance(found, Guard) else None

    return own(inspect.unwrap(function, stop=lambda one: bool(own(one))))


def _report(function: Any, batch: str | None) -> Report:
    if isinstance(function, _Skipped):
        raise function
    if keras_objects.is_a(function, "Model") or _signature(function) is not None:
        return verify(function, batch=batch)
    if not (guard := _guard(function)):
        raise _Skipped(_UNDESCRIBED)
    signature = inspect.signature(function)
    nodes = {guard.entry.parameters[index]: node for index, node in guard.entry.specs}
    nodes = {name: node for name, node in nodes.items() if name in signature.parameters}
    for name, one in signature.parameters.items():
        is_variadic = one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        if name not in nodes and one.default is one.empty and not is_variadic:
            raise _Skipped(f"nothing says what to pass for {name}")
    known = {name: one.default for name, one in signature.parameters.items() if name not in nodes}
    if (owner := getattr(function, "__self__", None)) is not None:
        known[guard.entry.parameters[0]] = owner
        if keras_objects.is_a(owner, "Layer") and function == owner.call:
            function = owner  # which builds it first

    def call(*values: Any) -> Any:
        bound = inspect.BoundArguments(signature, dict(zip(nodes, values, strict=True)))
        return function(*bound.args, **bound.kwargs)

    specs = [one for node in nodes.values() for one in leaf_specs(node) if isinstance(one, Spec)]
    runs = [axis for spec in specs for axis in spec.pattern.axes if isinstance(axis, Run)]
    refusals: list[Report | Exception] = []
    for length in _RUN_LENGTHS[: None if runs else 1]:
        examples = {name: _example(node, length, known) for name, node in nodes.items()}
        result = _with_some_dtypes(call, examples, batch)
        if isinstance(result, Report) and all(one.kind != "never" for one in result.findings):
            return result
        refusals.append(result)
    if isinstance(first := refusals[0], Exception):
        raise first
    if any(run.target is None for run in runs):  # the body may need a rank that was not tried
        raise _Skipped("its contract leaves the rank open, and none of those tried would trace")
    for finding in first.findings:
        if re.match(r"(.*: *)?raise\b", finding.source or ""):  # perhaps only as a size is None
            raise _Skipped(f"it refuses the sizes that its contract leaves open, at {finding.line}")
    return first


def _with_some_dtypes(call: Any, examples: dict[str, Any], batch: str | None) -> Report | Exception:
    """A spec without a dtype is float32. If that will not trace, one or two are ints or bools."""
    leaves = [(name, leaf) for name, nest in examples.items() for leaf in tf.nest.flatten(nest)]
    free = [at for at, (_, spec) in enumerate(leaves) if not spec.dtypes]
    choices = [*itertools.combinations(free, 1), *itertools.combinations(free[:4], 2)]
    refusals = []
    for chosen, dtype in [((), None), *itertools.product(choices, (tf.int32, tf.bool))]:
        typed = [_input(*one, dtype if at in chosen else None) for at, one in enumerate(leaves)]
        try:
            return verify(call, *tf.nest.pack_sequence_as([*examples.values()], typed), batch=batch)
        except SilencingError:
            raise
        except Exception as error:
            refusals.append(error)
    return refusals[0]


def _input(name: str, spec: Spec, dtype: Any) -> Any:
    """A dense input is called after its parameter, so that findings can name it."""
    spec = Spec(spec.shape, dtype=dtype or spec.dtypes)
    if any(isinstance(axis, Ragged) for axis in spec.pattern.axes):
        return spec
    return tf.TensorSpec.from_spec(inputs.tensor_spec(spec), name)


def _example(node: Node, run_length: int, known: Mapping[str, Any]) -> Any:
    """The most general value that fits. It names no axis: the function's own contract does that."""
    match node:
        case Spec():
            shape = " ".join(_axis(axis, run_length, known) for axis in node.pattern.axes)
            return Spec(shape, dtype=node.dtypes)
        case Optional(inner):
            return _example(inner, run_length, known)
        case Each(inner):
            return [_example(inner, run_length, known)] * 2
        case Items(items):
            return tuple(_example(item, run_length, known) for item in items)
        case Fields(fields):
            return {key: _example(item, run_length, known) for key, item in fields}
    raise _Skipped("its contract does not describe each argument in full")


def _axis(axis: Axis, run_length: int, known: Mapping[str, Any]) -> str:
    match axis:
        case Exactly(size=Number(size)):
            return str(size)
        case Exactly(size=Reference() as reference) if reference.argument in known:
            with contextlib.suppress(AttributeError, LookupError, TypeError):  # set only by `build`
                return str(operator.index(references.read(reference, known[reference.argument])))
        case Ragged():
            return str(axis.span)
        case Run(target=Reference()):
            raise _Skipped(f"the rank of an argument depends on {axis.span}")
        case Run():
            return " ".join("_" * run_length)
    return "_"
