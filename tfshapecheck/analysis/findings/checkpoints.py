"""A check that keeps tf.data from saving an iterator."""

from __future__ import annotations

from collections.abc import Iterator

from tfshapecheck.analysis.report import Finding
from tfshapecheck.inference.control_flow import callees
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.runtime.graph import marks

_STAGES = {
    "FilterDataset": "predicate",
    **dict.fromkeys(["MapDataset", "ParallelMapDatasetV2"], "f"),
}


def findings(function: Function) -> Iterator[Finding]:
    """tf.data takes a call with an Assert in it for state, and would prune a call without state."""
    for stage in (node for node in function.nodes if node.type in _STAGES):
        for node in stage.callee(stage.attr(_STAGES[stage.type])).nodes:
            if node.type == "StatefulPartitionedCall" and _holds_a_stock_check(node):
                message = "a check in a nested tf.function prevents checkpoints of this pipeline"
                fix = "map the plain function, or use the native engine"
                yield Finding.at(stage, "no-checkpoint", message, fix=fix)


def _holds_a_stock_check(node: Node) -> bool:
    is_ours = node.attr(marks.CHECK) or node.attr(marks.VALUES)
    inner = (one for callee in callees(node) for one in callee.nodes)
    return bool(is_ours and node.type == "Assert") or any(map(_holds_a_stock_check, inner))
