"""The Keras layer that checks its inputs."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import tensorflow as tf

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.calls import checking, inline
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.eager import readers
from tfshapecheck.runtime.reading import nests, observe
from tfshapecheck.spec import stored
from tfshapecheck.spec.contract import Contract, Where
from tfshapecheck.spec.tree import Node, SpecLike, to_node

T = TypeVar("T")

_MODULES = {"keras": "tfshapecheck.keras", "tf_keras": "tfshapecheck.keras.legacy"}


@dataclasses.dataclass(frozen=True)
class _Check:
    """All of a layer's state, in a form that Keras does not track or wrap."""

    node: Node
    where: tuple[str, ...]
    sizes: Mapping[str, Any]
    location: Any

    def contract(self) -> tuple[Contract, Any]:
        return inline.contract_for(self.node, self.where, "inputs", self.sizes, True)

    def apply(self, layer: Any, inputs: T) -> T:
        contract, root = self.contract()
        arguments = (inputs, *self.sizes.values())
        if inline.is_settled(contract, root, arguments):
            return inputs

        def site() -> Site:
            return Site(keras_objects.subject("Check", layer), self.location, callers.here(), True)

        return checking.run(contract, arguments, State(root), callers.once(site)).tied(inputs)


@functools.cache
def layer_class(library: str) -> Any:
    """The layer for "keras" or "tf_keras", registered there so that its files load."""
    keras = importlib.import_module(library)

    class Check(keras.layers.Layer):  # type: ignore[misc,name-defined]
        """A layer that checks its inputs and passes them on, with their masks and dtypes.

        Args:
            spec: The spec of the inputs. Names are shared across a list or a dict of them.
            where: A comparison between sizes, or a list of them.
            name: The layer's name.
            **sizes: Fixes names, to ints or to lists of ints.
        """

        def __init__(
            self, spec: SpecLike, /, *, where: Where = None, name: str | None = None, **sizes: Any
        ) -> None:
            keras_objects.require_tensorflow(self, "Check")
            clauses = (where,) if isinstance(where, str) else tuple(where or ())
            sizes = {key: _storable(key, size) for key, size in sizes.items()}
            check = _Check(to_node(spec), clauses, sizes, callers.here())
            check.contract()
            super().__init__(name=name, autocast=False)
            self._check = check
            self.supports_masking = True
            self.built = True

        @private.unconverted
        def call(self, inputs: Any) -> Any:
            return self._check.apply(self, inputs)

        def compute_output_shape(self, input_shape: Any) -> Any:
            return input_shape

        def compute_output_spec(self, inputs: Any) -> Any:
            self._check.apply(self, inputs)

            def like(x: Any) -> Any:
                kinds = {kind: True for kind in ("sparse", "ragged") if getattr(x, kind, False)}
                return x if x is None else keras.KerasTensor(x.shape, x.dtype, **kinds)

            return keras.tree.map_structure(like, inputs)

        def get_config(self) -> dict[str, Any]:
            return {
                "name": self.name,
                "format": stored.FORMAT,
                "spec": stored.dumps(self._check.node, lambda dtype: tf.as_dtype(dtype).name),
                "where": list(self._check.where),
                "sizes": json.dumps(self._check.sizes, ensure_ascii=False),
            }

        @classmethod
        def from_config(cls, config: Mapping[str, Any]) -> Any:
            node = stored.loads(config["spec"], config["format"])
            sizes = json.loads(config["sizes"])
            return cls(node, where=config["where"], name=config["name"], **sizes)

    Check.__module__, Check.__qualname__ = _MODULES[library], "Check"
    return keras.utils.register_keras_serializable("tfshapecheck")(Check)


def _storable(key: str, size: Any) -> Any:
    try:
        if nests.is_sequence(size) or isinstance(size, tf.TensorShape):
            return tuple(None if one is None else readers.known_size(one) for one in size)
        return readers.known_size(size)
    except (observe.Unfit, TypeError):
        problem = f"{key} is {observe.described(size)}"
        raise SpecError(f"{problem}, but a layer's sizes must be ints or lists of ints") from None
