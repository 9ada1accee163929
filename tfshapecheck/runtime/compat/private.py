"""The private names of TensorFlow and AutoGraph that many parts of this package rely on.

`tests/runtime/compat/test_private.py` holds each of them to what is assumed here.
"""

from __future__ import annotations

import importlib
import operator
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, SimpleNamespace
from typing import Any, TypeVar

import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2, function_pb2, node_def_pb2
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.data.ops import map_op
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import atomic_function, tf_method_target
from tensorflow.python.framework import func_graph, op_def_registry, ops, tensor_util
from tensorflow.python.saved_model import loader_impl
from tensorflow.python.util import tf_stack

F = TypeVar("F", bound=Callable[..., Any])

AttrValue = attr_value_pb2.AttrValue
FunctionDef = function_pb2.FunctionDef
NodeDef = node_def_pb2.NodeDef
AtomicFunction = atomic_function.AtomicFunction
EagerTensor = tf.__internal__.EagerTensor
FuncGraph = tf.__internal__.FuncGraph
Function = tf.__internal__.function.Function


class _Thread:
    module = context  # whose context is a new one after a reset
    is_eager = property(operator.attrgetter("module._context._thread_local_data.is_eager"))


# `THREAD.is_eager` is `tf.executing_eagerly()` with no Python frame.
THREAD = _Thread()
context.context()  # which makes the first context

# `GRAPHS.stack` is quicker still. While it is empty, nothing is being traced.
GRAPHS = ops._default_graph_stack
# It takes the place of `GRAPHS` while eager checks must take the general path, to be overheard.
NO_SHORTCUTS = SimpleNamespace(stack=True)

# The tuple in a TensorShape, or None if its rank is unknown.
sizes_of = operator.attrgetter("_dims")

# An eager tensor as an array, in half the time of `np.asarray`. On a CPU it copies nothing.
array_of = EagerTensor._numpy_internal

# AutoGraph calls a function from this file as it is. Unlike a marker, `wraps` cannot copy that.
UNCONVERTED_FILE = "<string>"

# What `functools.wraps` must not copy to a wrapper, or TensorFlow would look straight through it.
DECORATOR_MARKS = ("_tf_decorator", "autograph_info__")

# A call with this attribute does not run shape inference through the whole function.
SKIP_SHAPE_INFERENCE = "_disable_call_shape_inference"

# Keeps automatic clustering, which nobody asked to weaken a check, from handing a node to XLA.
NOT_CLUSTERED = {"_XlaCompile": AttrValue(b=False)}

# Attributes of a function that XLA must compile, and of an exported node.
MUST_COMPILE = "_XlaMustCompile"
OUTPUT_SHAPES = "_output_shapes"

# The file that calls a Python function to trace it, and the name that the trace gets.
TRACING_FILE = func_graph.func_graph_from_py_func.__code__.co_filename
TRACED_NAME = re.compile(r"__inference_(.*)_\d+")

# What an export calls the object that holds its signatures.
SIGNATURE_MAP = "signature_map"

# The files whose functions `tf.debugging` exports, and those that a call passes on its way there.
ASSERT_FILES = ("check_ops.py", "control_flow_assert.py")
WRAPPER_FILES = ("api.py", "dispatch.py", "traceback_utils.py", "tf_should_use.py")


class PassesThroughRewrites:
    """Keeps AutoGraph and Keras from rebuilding an exception as some other type or text."""

    ag_pass_through = True
    _keras_call_info_injected = True


def unconverted(function: F) -> F:
    """Has AutoGraph call `function` as it is, at no cost to other callers."""
    autograph.autograph_artifact(function)
    return function


def call_as_caller_would(function: Callable[..., Any], depth: int) -> Callable[..., Any]:
    """`function` with AutoGraph, if the frame `depth` above the caller was called by AutoGraph."""
    frame = sys._getframe(depth + 1).f_back
    if frame is not None and frame.f_code is tf_method_target.TfMethodTarget.call.__code__:
        frame = frame.f_back
    if frame is None or frame.f_code is not autograph._call_unconverted.__code__:
        return function
    options = frame.f_locals["options"]
    return lambda *args, **kwargs: autograph.converted_call(function, args, kwargs, options=options)


def stack() -> Iterator[tuple[str, int, str]]:
    """File, line and function, innermost first, with AutoGraph's code mapped to its source."""
    # As tf_stack.extract_stack does, which would copy every frame first.
    origins = tf_stack._source_mapper_stacks[threading.get_ident()][-1].get_effective_source_map()
    frame: FrameType | None = sys._getframe(1)
    while frame:
        file, line = frame.f_code.co_filename, frame.f_lineno
        yield origins.get((file, line)) or (file, line, frame.f_code.co_name)
        frame = frame.f_back


def with_python_function(function: Any, python_function: Callable[..., Any]) -> Any:
    """A `tf.function` with the options of `function` and another body."""
    clone = function._clone(python_function)
    return tf.__internal__.decorator.make_decorator(python_function, clone, "tf.function")


def on_one_thread(mapped: Any, dataset: Any, function: Callable[..., Any]) -> Any:
    """`mapped`, which is `dataset.map(function)`, on an executor that has no control flow."""
    if type(mapped) is not map_op._MapDataset:  # a v1 dataset
        return mapped
    return map_op._MapDataset(dataset, function, use_inter_op_parallelism=False)


def keras_marks(tensor: Any) -> dict[str, Any]:
    """The mask and the logits that Keras has hung on a tensor."""
    return {
        name: getattr(tensor, name)
        for name in ("_keras_mask", "_keras_logits")
        if hasattr(tensor, name)
    }


def partly_known_shape(vector: Any) -> tf.TensorShape:
    """What is known of the integers in a vector. A negative one reads as unknown."""
    try:
        return tensor_util.constant_value_as_shape(vector)
    except ValueError:
        return tf.TensorShape([None] * vector.shape[0])


def was_made_before(op: tf.Operation, other: tf.Operation) -> bool:
    return op.graph is not other.graph or bool(op._id < other._id)


def remove_control_inputs(op: tf.Operation, unwanted: set[tf.Operation]) -> None:
    if not unwanted.isdisjoint(controls := op.control_inputs):
        op._remove_all_control_inputs()
        op._add_control_inputs([control for control in controls if control not in unwanted])


def output_name(op_type: str, index: int) -> str:
    """How a function definition refers to an output of a node, after the node's name."""
    outputs = op_definition(op_type).output_arg
    return f"{outputs[index].name}:0" if len(outputs) > 1 else f"{outputs[0].name}:{index}"


def attributes_of_new_ops(graph: tf.Graph, attrs: dict[str, Any]) -> Any:
    """A context in which each op that `graph` gains has `attrs`."""
    return graph._attr_scope(attrs)


def create_op(
    graph: tf.Graph, op_type: str, inputs: Sequence[Any], name: str, attrs: dict[str, Any]
) -> tf.Operation:
    """Adds a node to `graph`, unseen by gradient tapes, in a third of the time of `tf.raw_ops`."""
    return graph._create_op_internal(op_type, list(inputs), name=name, attrs=attrs)


def place(op: tf.Operation, device: str) -> None:
    op._set_device(device)


def register_vectorizer(op_type: str, converter: Callable[[Any], tf.Operation]) -> None:
    """`converter` gets `.op`, `.inputs` (each with `.t` and `.is_stacked`) and `.pfor`."""
    pfor = importlib.import_module("tensorflow.python.ops.parallel_for.pfor")
    pfor.RegisterPFor(op_type)(converter)


def called_function(graph: tf.Graph, name: str) -> Any:
    """A function that `graph` calls, with its `graph` and its `cached_definition`."""
    return graph._get_function(name)


def traced_graph(function: Any) -> Any:
    """None if a function was written as a definition, and never traced."""
    return function._cached_graph


def op_definition(op_type: str) -> Any:
    return op_def_registry.get(op_type)


def saved_model(directory: str) -> Any:
    """The export's proto. Nothing in it is run, and its ops need not be registered."""
    return loader_impl.parse_saved_model(directory)


def set_texts(op: tf.Operation, name: str, texts: Sequence[bytes]) -> None:
    """Sets an attribute of an op that exists already."""
    value = AttrValue()
    value.list.s.extend(texts)
    op._set_attr(name, value)
