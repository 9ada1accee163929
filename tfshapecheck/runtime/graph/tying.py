"""Orders the user's ops after a run-time check, without changing what they compute.

A `tf.function` runs each check whether or not a result needs it, so control edges do all the
ordering there. A v1 graph runs only what is fetched: see `copies`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import control_edges, private, vectorized_maps
from tfshapecheck.runtime.graph import copies, graph_notes, vectorized
from tfshapecheck.runtime.reading import nests


def always_runs(graph: tf.Graph) -> bool:
    """Whether a check that is added to `graph` now is certain to run whenever `graph` does."""
    return control_edges.runs_stateful_ops(graph) and not vectorized_maps.is_tracing_a_row()


def adopt(check: tf.Operation) -> None:
    """Has a new check run, and come before whatever reads its tensors later.

    That includes the backward pass, which could otherwise fail on their shapes before we do.
    """
    vectorized.install()
    graph = check.graph
    hold_readers(graph_notes.of(graph).checked.setdefault(check, list(check.inputs)), check)
    if control_edges.is_a_function(graph) and not control_edges.runs_stateful_ops(graph):
        graph.control_outputs.append(check)


def hold_readers(tensors: Iterable[Any], check: tf.Operation) -> None:
    """Makes each op that reads one of `tensors` from now on wait for `check`. Adds no node.

    `check` is in the current graph, or in one that the current branch or loop is inside.
    """
    graph = tf.compat.v1.get_default_graph()
    if check.graph is not graph:
        with graph.control_dependencies([check]):  # notes that the whole branch or loop must wait
            return
    if control_edges.is_a_function(graph):  # a session may run only a part of its graph
        notes = graph_notes.of(graph)
        notes.readers = notes.readers or control_edges.HeldReaders(graph)
        notes.readers.hold(filter(tf.is_symbolic_tensor, tensors), check)


def tied(value: Any, check: tf.Operation, containers: Container[int] = ()) -> Any:
    """`value`, whose later readers wait for `check`. Only in a v1 graph is it a copy."""
    if not control_edges.runs_stateful_ops(tf.compat.v1.get_default_graph()):
        return nests.mapped(lambda leaf: copies.after(check, leaf), value, containers)
    hold_readers(nests.tensors(value, containers), check)
    return value


def after(check: tf.Operation | None) -> contextlib.AbstractContextManager[Any]:
    """`guarded_by` for a block that makes no variable and no table."""
    return contextlib.nullcontext() if check is None else tf.control_dependencies([check])


def guarded_by(check: tf.Operation | None) -> contextlib.AbstractContextManager[Any]:
    """Makes the ops that the block adds wait for `check`, which is as in `hold_readers`."""
    return contextlib.nullcontext() if check is None else _guarded_by(check)


@contextlib.contextmanager
def _guarded_by(check: tf.Operation) -> Iterator[None]:
    def create(next_creator: Callable[..., Any], **options: Any) -> Any:
        initial = options.get("initial_value")
        if callable(initial):
            options["initial_value"] = lambda *a, **k: _released(initial(*a, **k), check)
        else:
            _released(initial, check)
        return next_creator(**options)

    graph = tf.compat.v1.get_default_graph()
    with tf.variable_creator_scope(create):
        if check.graph is not graph or control_edges.runs_stateful_ops(graph):
            with graph.control_dependencies([check]):
                yield
            return
        # What the block makes from nothing, such as a table, may be fetched without its arguments.
        key = tf.compat.v1.GraphKeys.TABLE_INITIALIZERS
        count = len(graph.get_collection(key))
        with control_edges.readers_of_older_tensors_wait(check):
            yield
        _released(graph.get_collection(key)[count:], check)


def _released(initial: Any, check: tf.Operation) -> Any:
    """An initializer runs on its own, where the check would ask for the call's inputs."""
    leaves = [one.op if tf.is_symbolic_tensor(one) else one for one in tf.nest.flatten(initial)]
    stack, seen = [one for one in leaves if isinstance(one, tf.Operation)], set()
    while stack:
        op = stack.pop()
        if op not in seen and op is not check and not private.was_made_before(op, check):
            seen.add(op)
            private.remove_control_inputs(op, {check})
            stack += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return initial
