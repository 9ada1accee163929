"""The private names by which a graph gives new ops their control edges."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import cond_v2, control_flow_v2_func_graphs

from tfshapecheck.runtime.compat import private

# The attribute of a function that Grappler must leave as a call.
NOT_INLINED = "_noinline"

LOOP_GRAPHS = (
    control_flow_v2_func_graphs.WhileBodyFuncGraph,
    control_flow_v2_func_graphs.WhileCondFuncGraph,
)


def runs_stateful_ops(graph: tf.Graph) -> bool:
    """Whether a stateful op that is added now will run, even if no result depends on it."""
    return getattr(graph, "experimental_acd_manager", None) is not None and is_a_function(graph)


def is_a_function(graph: tf.Graph) -> bool:
    """Whether new ops go into a function, and not into a v1 branch or loop inside it."""
    context = graph._get_control_flow_context()
    return isinstance(graph, private.FuncGraph) and (context is None or context.IsXLAContext())


def cluster(graph: tf.Graph) -> Any:
    """The part of `graph` for XLA that new ops go into, if any. No control edge may leave one."""
    return graph._get_control_flow_context()


def wait_already(tensors: Iterable[Any], check: tf.Operation, held: Any) -> bool:
    """Whether new ops wait for `check`, and later readers of `tensors` will too."""
    for block in reversed(check.graph._control_dependencies_stack):
        if check in block.control_inputs:
            return all(block.op_in_group(one.op) or held.get(one.op) is check for one in tensors)
    return False


def is_captured(graph: tf.Graph, tensor: Any) -> bool:
    return id(tensor) in graph.function_captures.by_val_internal


def is_gradient_of(graph: tf.Graph, forward: tf.Graph) -> bool:
    """Whether `graph` is the gradient of `forward`, a branch or a loop that can still gain ops."""
    return getattr(graph, "_forward_graph", None) is forward


def capturable(graph: tf.Graph, tensor: Any) -> Any:
    """`tensor`, or a stand-in: a branch's gradient captures only from one graph away."""
    while isinstance(graph, private.FuncGraph) and graph is not tensor.graph:
        outer = graph.outer_graph
        if isinstance(graph, cond_v2._CondGradFuncGraph):
            if is_gradient_of(graph, tensor.graph) or not isinstance(outer, private.FuncGraph):
                break
            return outer.capture(capturable(outer, tensor))
        graph = outer
    return tensor


class HeldReaders:
    """Makes the ops that a function gains from now on wait for the checks of what they read.

    It stands in for the method that the graph asks about each new op. An entry in the graph's stack
    of control dependencies would not do: each replica's thread has a stack of its own.
    """

    def __init__(self, graph: tf.Graph) -> None:
        self.checks: dict[tf.Operation, tf.Operation] = {}  # by the op that made the tensor
        self._uncaptured: dict[int, tuple[Any, tf.Operation]] = {}  # by an outer tensor's id
        self._graph, self._captures_seen = graph, 0
        self._usual = graph._control_dependencies_for_inputs
        graph._control_dependencies_for_inputs = self._control_inputs

    def hold(self, tensors: Iterable[Any], check: tf.Operation) -> None:
        """A tensor keeps only its newest check, which itself comes after the older ones."""
        for tensor in tensors:
            if tensor.graph is not self._graph:
                # To capture it now would give a loop an input, and that a gradient.
                inner = self._graph.function_captures.by_val_internal.get(id(tensor))
                if inner is None:
                    if self._uncaptured.get(id(tensor), (None, check))[1]._id <= check._id:
                        self._uncaptured[id(tensor)] = tensor, check
                    continue
                tensor = inner
            if self.checks.get(tensor.op, check)._id <= check._id:
                self.checks[tensor.op] = check

    def forget(self, checks: set[tf.Operation]) -> None:
        self.checks = {op: one for op, one in self.checks.items() if one not in checks}
        self._uncaptured = {k: one for k, one in self._uncaptured.items() if one[1] not in checks}

    def _control_inputs(self, producers: Iterable[tf.Operation]) -> list[tf.Operation]:
        if self._uncaptured:
            self._hold_new_captures()
        found: list[tf.Operation] = self._usual(producers)
        for producer in producers:
            if (check := self.checks.get(producer)) is not None and check not in found:
                found.append(check)
        return found

    def _hold_new_captures(self) -> None:
        captures = self._graph.function_captures.by_val_internal
        count, self._captures_seen = len(captures) - self._captures_seen, len(captures)
        for key in itertools.islice(reversed(captures), max(count, 0)):
            if key in self._uncaptured:
                self.hold([captures[key]], self._uncaptured.pop(key)[1])


class _ReadersOfOlder:
    """For each new op, the graph asks `op_in_group` of each input, then reads `control_inputs`."""

    def __init__(self, check: tf.Operation) -> None:
        self._check, self._is_due = check, False

    def op_in_group(self, producer: tf.Operation) -> bool:
        self._is_due = self._is_due or private.was_made_before(producer, self._check)
        return False

    @property
    def control_inputs(self) -> list[tf.Operation]:
        is_due, self._is_due = self._is_due, False
        return [self._check] if is_due else []

    def add_op(self, op: tf.Operation) -> None:
        pass


@contextlib.contextmanager
def readers_of_older_tensors_wait(check: tf.Operation) -> Iterator[None]:
    """`tf.control_dependencies`, for only those ops that read a tensor older than `check`."""
    entry = _ReadersOfOlder(check)
    check.graph._push_control_dependencies_controller(entry)
    try:
        yield
    finally:
        check.graph._pop_control_dependencies_controller(entry)
