"""`check_dataset`: a contract on each element of a `tf.data.Dataset`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.calls import checking, inline
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.reading.observe import described
from tfshapecheck.spec.contract import Where
from tfshapecheck.spec.tree import SpecLike

_FUNCTIONS_OF_CONTROL_FLOW = {"then_branch", "branches", "body"}  # as attributes


@private.unconverted
def check_dataset(
    dataset: tf.data.Dataset,
    spec: SpecLike,
    /,
    *,
    where: Where = None,
    name: str = "element",
    **sizes: Any,
) -> tf.data.Dataset:
    """Checks `element_spec` now, and what that leaves open on each element.

    Each element binds its names afresh. The other arguments are those of `check`.

    Returns:
        `dataset` itself if all is proved, and otherwise `dataset` with one more `map` stage.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"check_dataset takes a tf.data.Dataset, not {described(dataset)}")
    contract, root = inline.contract_for(spec, where, name, sizes, True)
    if not config.ACTIVE.get().on:
        return dataset
    site, ops = callers.inline_site(), []

    @private.unconverted
    def check_element(*parts: Any) -> Any:
        element = parts if type(dataset.element_spec) is tuple else parts[0]
        ops.append(
            checking.run(contract, (element, *sizes.values()), State(root), lambda: site).own_op
        )
        # Untied: a function's asserts finish before it returns, and this lets tf.data forward it.
        return element

    checked = dataset.map(check_element)
    if ops[0] is None:
        return dataset
    # Handing so few nodes to a thread pool takes longer than running them.
    if _has_control_flow(ops[0].graph):
        return checked
    return private.on_one_thread(checked, dataset, check_element)


def _has_control_flow(graph: tf.Graph) -> bool:
    """One thread cannot run a switch, and would wait for ever for a branch."""
    proto = graph.as_graph_def()
    nodes = [*proto.node, *(node for one in proto.library.function for node in one.node_def)]
    return any(
        node.op == "Switch" or not _FUNCTIONS_OF_CONTROL_FLOW.isdisjoint(node.attr)
        for node in nodes
    )
