"""The containers that a spec can look into."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf


class Child(NamedTuple):
    key: Any
    by_attribute: bool

    def get(self, container: Any) -> Any:
        return getattr(container, self.key) if self.by_attribute else container[self.key]

    def path(self, parent: str) -> str:
        # No quotes: TensorFlow would escape them in a run-time error.
        is_word = isinstance(self.key, str) and self.key.isidentifier()
        return f"{parent}.{self.key}" if is_word else f"{parent}[{self.key}]"


def is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def children(value: Any) -> list[Child] | None:
    """The parts of a container, or None for a leaf."""
    if isinstance(value, Mapping):
        return [Child(key, False) for key in value]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [Child(name, True) for name in value._fields]
    if is_sequence(value):
        return [Child(index, False) for index in range(len(value))]
    if isinstance(value, tf.experimental.ExtensionType):
        return [Child(name, True) for name in tf.experimental.extension_type.as_dict(value)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [Child(field.name, True) for field in dataclasses.fields(value)]
    return None


def is_composite(value: Any) -> bool:
    """Whether `value` is one leaf that is made of several tensors."""
    if isinstance(value, tf.RaggedTensor | tf.SparseTensor | tf.IndexedSlices):
        return True
    has_parts = isinstance(value, tf.experimental.ExtensionType | tf.distribute.DistributedValues)
    return has_parts and not tf.is_tensor(value)  # as a distributed variable is


def _is_nest(value: Any, containers: Container[int]) -> bool:
    """Plain tuples, lists and dicts are, and so are the `containers` that a spec described."""
    if type(value) in (tuple, list, dict):
        return True
    return id(value) in containers and not isinstance(value, tf.experimental.ExtensionType)


def tensors(value: Any, containers: Container[int]) -> Iterator[Any]:
    """The symbolic tensors in `value`."""
    if tf.is_symbolic_tensor(value):
        yield value
    elif _is_nest(value, containers):
        for child in children(value) or ():
            yield from tensors(child.get(value), containers)
    elif is_composite(value):
        yield from filter(tf.is_symbolic_tensor, tf.nest.flatten(value, expand_composites=True))


def mapped(function: Callable[[Any], Any], value: Any, containers: Container[int]) -> Any:
    """`value` with `function` applied to its leaves, and itself if that changes none."""
    if not _is_nest(value, containers):
        return function(value)
    changes = {
        child: new
        for child in children(value) or ()
        if (new := mapped(function, old := child.get(value), containers)) is not old
    }
    return _with_children(value, changes) if changes else value


def _with_children(value: Any, changes: Mapping[Child, Any]) -> Any:
    """A copy of a plain container with some parts replaced. Any other is handed back itself."""
    if isinstance(value, tuple) and hasattr(value, "_replace"):
        return value._replace(**{child.key: new for child, new in changes.items()})
    if type(value) is tuple:
        return tuple(_with_children(list(value), changes))
    is_plain = type(value).__module__ in ("builtins", "collections") and isinstance(
        value, list | dict
    )
    if not is_plain and not dataclasses.is_dataclass(value):
        return value
    result: Any = copy.copy(value)
    for child, new in changes.items():
        if child.by_attribute:
            object.__setattr__(result, child.key, new)  # frozen or not, and with no __post_init__
        else:
            result[child.key] = new
    return result
