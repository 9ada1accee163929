"""The functions of a SavedModel, read without loading it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tfshapecheck.analysis.inspection import analyse
from tfshapecheck.analysis.report import Report
from tfshapecheck.core.errors import SpecError
from tfshapecheck.inference.graphs import Function
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph.protos import StoredFunction, python_name


def verify_export(directory: str, batch: str | None = None) -> list[Report]:
    """A report for each function that a SavedModel offers.

    Raises:
        OSError: If `directory` holds no SavedModel, a damaged one, or one with no `tf.function`.
        SpecError: If its contracts are damaged, or in a newer format.
    """
    try:
        found = [analyse(function, name, batch) for name, function in _offered(directory)]
        # Keras stores one function under several signatures.
        reports = list({report.to_json(): report for report in found}.values())
    except (OSError, SpecError) as error:
        raise type(error)(str(error).strip().splitlines()[0]) from error
    except Exception as error:  # a changed byte can break any of TensorFlow's promises on a graph
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise OSError(f"the SavedModel in {directory} is damaged ({cause})") from error
    if not reports:
        raise OSError(f"the SavedModel in {directory} holds no tf.function to verify")
    return reports


def _offered(directory: str) -> list[tuple[str, Function]]:
    entries = []
    for meta_graph in private.saved_model(directory).meta_graphs:
        definitions = {one.signature.name: one for one in meta_graph.graph_def.library.function}
        ops = {op.name: op for op in meta_graph.meta_info_def.stripped_op_list.op}
        ops |= {name: one.signature for name, one in definitions.items()}  # v1 calls by name
        load, objects = _loader(definitions, ops), meta_graph.object_graph_def
        signatures = {
            objects.nodes[child.node_id].bare_concrete_function.concrete_function_name
            for node in objects.nodes
            if node.user_object.identifier == private.SIGNATURE_MAP
            for child in node.children
        }
        # A signature only passes its arguments on, perhaps with more of their sizes known.
        wrapped = {
            name: node.attr["f"].func.name
            for name in signatures & definitions.keys()
            for node in definitions[name].node_def
            if "f" in node.attr
        }
        gradients = {one.gradient_func for one in meta_graph.graph_def.library.registered_gradients}
        entries += [
            (python_name(wrapped.get(name, name)), load(name))
            for name in sorted(objects.concrete_functions.keys() - {*wrapped.values(), *gradients})
        ]
    return entries


def _loader(definitions: Mapping[str, Any], ops: Mapping[str, Any]) -> Callable[[str], Function]:
    @functools.cache
    def load(name: str) -> Function:
        return StoredFunction(definitions[name], ops, load)

    return load
