"""The private names of TensorFlow by which a graph gains a function, or tells what it is for."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import tensorflow as tf
from tensorflow.core.function.polymorphism import function_type
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import atomic_function, tracing_compilation
from tensorflow.python.framework import function as legacy_function
from tensorflow.python.tpu import tpu_function

# The attribute of tf.data's functions. Grappler leaves any function that has it alone.
DATASET_FUNCTION = "_tf_data_function"

_TRACES = tracing_compilation._create_concrete_function.__code__


class Importable:
    """A function definition that graphs can take in, with the functions that it names."""

    def __init__(self, definition: Any, callees: Sequence[Importable] = ()) -> None:
        self.definition = definition
        self.callees = callees
        self._registered: Any = None

    def add_to(self, graph: tf.Graph) -> None:
        for callee in self.callees:
            callee.add_to(graph)
        if graph._is_function(self.definition.signature.name):
            return
        if graph.building_function:
            graph._add_function(self._in_runtime())
        else:  # a session has its own runtime, and starting the eager one would fix its settings
            graph._add_function(legacy_function._from_definition(self.definition))

    def _in_runtime(self) -> Any:
        """The eager runtime knows the function for as long as the result is kept."""
        runtime, signature = context.context(), self.definition.signature
        if not runtime.has_function(signature.name):  # a reset makes it forget them all
            runtime.add_function_def(self.definition)
        if self._registered is not None and self._registered._bound_context is runtime:
            key = runtime.function_scope_id, self._registered.name
            atomic_function.RUNTIME_FUNCTION_REFS.setdefault(key, 1)  # a new key after a reset
        else:
            inputs, outputs = (
                [tf.TensorSpec(None, arg.type) for arg in args]
                for args in (signature.input_arg, signature.output_arg)
            )
            self._registered = atomic_function.AtomicFunction(
                signature.name,
                runtime,
                function_type.from_structured_signature((tuple(inputs), {}), outputs),
                children=[callee._in_runtime() for callee in self.callees],
                call_options=atomic_function.CallOptions(is_stateful=signature.is_stateful),
            )
        return self._registered


def is_for_the_mlir_bridge() -> bool:
    """Whether XLA would get what is traced now by way of MLIR, as it does for a TPU."""
    is_for_a_tpu = tpu_function.get_tpu_context().number_of_shards is not None
    rollout = getattr(context.context(), "enable_mlir_bridge", 0)  # 0 unset, 1 on, 2 off
    return is_for_a_tpu or rollout == 1


def is_of_a_dataset(graph: tf.Graph) -> bool:
    """Whether `graph` is one that tf.data is tracing now, or a branch or a loop of that."""
    while getattr(graph, "is_control_flow_graph", False):
        graph = graph.outer_graph
    # A function gets its attributes only after it is traced.
    frame: FrameType | None = sys._getframe(1)
    while frame and not (frame.f_code is _TRACES and frame.f_locals["func_graph"] is graph):
        frame = frame.f_back
    attributes = frame.f_locals["tracing_options"].attributes if frame else None
    return DATASET_FUNCTION in (attributes or ())
