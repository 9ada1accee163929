"""An eager op, as the rules see it. It holds no tensor."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.rules.calls import Element, Static
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import private, watching
from tfshapecheck.runtime.graph import protos


class EagerNode(Node):
    controls = ()

    def __init__(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        attrs: Mapping[str, Any],
        outputs: Sequence[Static],
        line: Location | None = None,
    ) -> None:
        self.name = self.type = op_type
        self.inputs = inputs
        self.outputs = tuple(outputs)
        self._line = callers.here() if inputs else line
        self._attrs = {name: _plain(one) for name, one in attrs.items() if one is not None}

    def attr(self, name: str) -> Any:
        return self._attrs[name] if name in self._attrs else _defaults(self.type).get(name)

    def callee(self, name: str) -> Function:
        raise Unsupported

    def stack(self) -> Iterator[Location]:
        """It is asked while the op's callers are still running."""
        frames = (one for one in private.stack() if callers.is_users_frame(one[0], one[2]))
        return (Location(file, line) for file, line, _ in frames)

    @property
    def line(self) -> Location | None:
        return self._line

    def library_files(self) -> list[str]:
        inner = itertools.takewhile(
            lambda one: not callers.is_users_frame(one[0], one[2]), private.stack()
        )
        return [file for file, _, _ in inner if not file.startswith(callers.ANALYSIS_FOLDER)]


def static(tensor: Any) -> Static:
    """Of an eager tensor, a variable, or an array."""
    if type(tensor) is private.EagerTensor:
        return Static(watching.shape_of(tensor), _element(tensor.dtype))
    return Static(tuple(tensor.shape), _element(tensor.dtype))


@functools.lru_cache(maxsize=256)
def _element(dtype: Any) -> Element:
    try:
        return protos.ELEMENTS.get(tf.as_dtype(dtype).as_datatype_enum, Element.OTHER)
    except TypeError:  # numpy's alone
        return Element.OTHER


@functools.lru_cache(maxsize=2048)
def _defaults(op_type: str) -> dict[str, Any]:
    attrs = getattr(private.op_definition(op_type), "attr", ())
    given = {one.name: one.default_value for one in attrs if one.HasField("default_value")}
    return {name: protos.plain(given, name) for name in given}


def _plain(value: Any) -> Any:
    if isinstance(value, tf.TensorShape):
        return private.sizes_of(value)
    if isinstance(value, tf.Tensor | np.ndarray | np.generic):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, tf.DType):
        return value.as_datatype_enum
    return value if isinstance(value, str | int | float | None) else getattr(value, "name", None)
