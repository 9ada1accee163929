"""Applies the rules of `sc.ops` to those of TensorFlow's functions that are several raw ops."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis.findings import pinned
from tfshapecheck.analysis.judging import Judge
from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import Condition
from tfshapecheck.inference.graphs import Node, Tensor
from tfshapecheck.rules.calls import Value
from tfshapecheck.rules.registry import FUNCTIONS

# The last ops of each function, and where its arguments enter.
# A tuple is an op's type and its first inputs; a string is a parameter of the rule.
_FORMS: dict[str, Any] = {
    "sigmoid_cross_entropy_with_logits": ("AddV2", ("Sub", None, ("Mul", "logits", "labels"))),
    "weighted_cross_entropy_with_logits": (
        "AddV2", ("Mul", ("Sub", "pos_weight", "labels"), "logits")  # 1 stands in for the weight
    ),
    "softmax_cross_entropy_with_logits": (
        "SoftmaxCrossEntropyWithLogits", ("Reshape", "logits"), ("Reshape", "labels")
    ),
    "clip_by_value": ("Maximum", ("Minimum", "t", "clip_value_max"), "clip_value_min"),
    "dropout": ("SelectV2", ("GreaterEqual", "noise_shape"), "x"),
    "boolean_mask": (
        "GatherV2", ("Reshape", "tensor"), ("Squeeze", ("Where", ("Reshape", "mask"))), "axis"
    ),
}  # fmt: skip
_FIX = "Give the operands the shapes that the function asks for, with tf.broadcast_to if need be."


def look(judge: Judge, node: Node, value: Callable[[Tensor], Value]) -> None:
    """If `node` ends such a function, judges what its rule demands and its raw ops do not."""
    for name, form in _FORMS.items():
        found: dict[str, Tensor] = {}
        if not (_matches(form, (node, 0), found) and _file(name) in node.library_files()):
            continue
        operands = {key: value(tensor) for key, tensor in found.items()}
        given: Any = {key: one.shape for key, one in operands.items()}
        if "axis" in given:
            given["axis"] = (operands.pop("axis").numbers or [None])[0]
        if None in given.values():
            return
        FUNCTIONS[name].rule(need := Constraints(), **given)
        for demand in need.failed + need.deferred:
            if demand.is_ours and (reason := _fault(judge, demand.condition)):
                message = f"{name} {reason}: {judge.naming().sentence(demand.words)}"
                details = judge.origins(list(operands.values()))
                judge.report_once(Finding.at(node, "stricter", message, details=details, fix=_FIX))


def _fault(judge: Judge, condition: Condition) -> str | None:
    settled = judge.facts.settled(condition)
    if settled is None or settled is True:
        return None
    if fault := judge.fault(condition):
        return fault.reason
    forced = None if settled is False else pinned.forced(judge, settled)
    source, numbers, reason = forced or (None, [], None)
    # Labels may fix the number of classes. But a name that must be 1 has lost its axis.
    return reason if source and (source.batch or numbers == [1]) else None


def _matches(form: Any, tensor: Tensor, found: dict[str, Tensor]) -> bool:
    if not isinstance(form, tuple):
        found.update({form: tensor} if form else {})
        return True
    node = tensor[0]
    parts = zip(form[1:], node.inputs, strict=False) if node.type == form[0] else None
    return parts is not None and all(_matches(part, one, found) for part, one in parts)


@functools.cache
def _file(name: str) -> str:
    """Where TensorFlow defines the function. The same ops, written by hand, may mean anything."""
    return inspect.getfile(inspect.unwrap(operator.attrgetter(FUNCTIONS[name].path)(tf)))
