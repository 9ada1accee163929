"""Applies the rules of `sc.ops` to those of TensorFlow's functions that are several raw ops."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint, Constraints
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


class Composite(NamedTuple):
    name: str
    arguments: dict[str, Any]
    demands: list[Constraint]  # those that its raw ops do not make


def ending_at(node: Node, value: Callable[[Tensor], Value]) -> Composite | None:
    for name, form in _FORMS.items():
        found: dict[str, Tensor] = {}
        if _matches(form, (node, 0), found) and _file(name) in node.library_files():
            given: Any = {key: value(tensor).shape for key, tensor in found.items()}
            if "axis" in found:
                (given["axis"],) = value(found["axis"]).numbers or [None]
            if None in given.values():
                return None
            FUNCTIONS[name].rule(need := Constraints(), **given)
            return Composite(name, given, [c for c in need.failed + need.deferred if c.is_ours])
    return None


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
