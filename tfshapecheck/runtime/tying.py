"""Orders the user's ops after a run-time check, without changing what they compute."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Iterator
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import nests, private

# Keras's crossentropies look for these producers, to go back to the logits.
_ACTIVATIONS = ("Softmax", "Sigmoid")


@contextlib.contextmanager
def guarded_by(check: tf.Operation | None) -> Iterator[None]:
    """Makes each op that the block adds wait for `check`."""
    if check is None:
        yield
        return

    def create(next_creator: Callable[..., Any], **options: Any) -> Any:
        # An initializer runs on its own, where the check would ask for the call's inputs.
        initial = options.get("initial_value")
        if callable(initial):
            options["initial_value"] = lambda *a, **k: _released(initial(*a, **k), check)
        else:
            _released(initial, check)
        return next_creator(**options)

    with tf.control_dependencies([check]), tf.variable_creator_scope(create):
        yield


def tied(value: Any, check: tf.Operation, containers: Container[int] = ()) -> Any:
    """`value`, with each tensor that does not follow `check` yet replaced by one that does.

    It looks into plain tuples, lists and dicts, and into the `containers` that a spec described.
    """
    if type(value) in (tuple, list, dict) or id(value) in containers:
        changes = {
            child: new
            for child in nests.children(value) or ()
            if (new := tied(old := child.get(value), check, containers)) is not old
        }
        return nests.with_children(value, changes) if changes else value
    if isinstance(value, tf.RaggedTensor):
        flat = tied(value.flat_values, check)
        result = value if flat is value.flat_values else value.with_flat_values(flat)
    elif _can_be_tied(value) and private.was_made_before(value.op, check):
        with tf.control_dependencies([check]):
            result = tf.identity(value, name="checked")
    else:
        return value
    for name, mark in private.keras_marks(value).items():
        setattr(result, name, mark)
    return result


def _can_be_tied(value: Any) -> bool:
    """Whether `tf.identity` keeps all that `value` means."""
    if not tf.is_symbolic_tensor(value) or value.op.type in _ACTIVATIONS:
        return False
    # TensorFlow reads a partly known shape off the ops that built such a vector.
    may_be_a_shape = value.dtype.is_integer and value.shape.rank == 1 and value.shape[0] is not None
    return not may_be_a_shape


def _released(initial: Any, check: tf.Operation) -> Any:
    stack = [leaf.op for leaf in tf.nest.flatten(initial) if tf.is_symbolic_tensor(leaf)]
    seen = set()
    while stack:
        op = stack.pop()
        if op not in seen and not private.was_made_before(op, check):
            seen.add(op)
            if check in op.control_inputs:
                private.remove_control_inputs(op, check)
            stack += [tensor.op for tensor in op.inputs]
    return initial
