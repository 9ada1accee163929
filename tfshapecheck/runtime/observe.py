"""Reads the shape of a value, and the sizes that are given as arguments."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.core import terms
from tfshapecheck.core.constraints import RAGGED, Constraints, RowLengths
from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.terms import Shape, Size
from tfshapecheck.runtime import private
from tfshapecheck.runtime.sources import Contents, ShapeOf, Source, Unreadable
from tfshapecheck.spec.tree import Computed, Spec

_SCALAR_TYPES = frozenset({bool, int, float, complex, str, bytes})


class Unfit(Exception):
    """A value is not of the kind that its spec needs. The text follows the value's name."""


class Observed(NamedTuple):
    shape: Shape
    ragged: Mapping[int, RowLengths] = {}


class Observer:
    """Gives integers for what is known, and terms for what is not, noting where to read those."""

    def __init__(self, need: Constraints, sources: Sequence[Source] = ()) -> None:
        self.need = need
        self.sources = list(sources)
        self._indices = {(type(s), id(s.tensor)): index for index, s in enumerate(sources)}

    def observe(self, value: Any, name: str = "") -> Observed:
        if type(value) is private.EagerTensor:
            return Observed(tuple(value.shape))
        if isinstance(value, tf.Tensor):
            return Observed(self._partly_known(value.shape, lambda: ShapeOf(value)))
        if isinstance(value, np.ndarray | np.generic):
            return Observed(value.shape)
        if isinstance(value, numbers.Number | str | bytes):
            return Observed(())
        if isinstance(value, tf.Variable):
            return Observed(self._from_contents(value.shape, lambda: _variable_shape(value)))
        if isinstance(value, tf.RaggedTensor):
            return self._ragged(value)
        if isinstance(value, list | tuple | range):
            return Observed(self._stacked(value, name))
        if is_keras_placeholder(value):
            static = tf.TensorShape(value.shape)
            return Observed(self._partly_known(static, lambda: Unreadable(value)))
        shape = getattr(value, "shape", None)
        if isinstance(shape, tuple | tf.TensorShape) and all(type(n) is int for n in shape):
            return Observed(tuple(shape))
        raise Unfit("is None" if value is None else f"is {described(value)}, which has no shape")

    def size(self, value: Any) -> Size:
        if isinstance(value, terms.Term) or type(value) is int:
            return value
        if value is None:
            raise Unfit("is None, not a size; for a size that tracing cannot know, use tf.shape")
        contents = self._integers(value, rank=0, wanted="an integer")
        if tf.is_tensor(contents):
            return terms.scalar(self._index(Contents(contents)))
        return int(contents)

    def sizes(self, value: Any, holes: bool = False) -> Shape:
        """A list of sizes. With `holes`, a None in it stays, and stands for any size."""
        if isinstance(value, terms.Term):
            return value
        if isinstance(value, tf.TensorShape) and value.rank is None:
            raise Unfit("is a shape of unknown rank; use tf.shape")
        if isinstance(value, Sequence | tf.TensorShape) and not isinstance(value, str | bytes):
            return tuple(size if holes and size is None else self.size(size) for size in value)  # type: ignore[misc]
        contents = self._integers(value, rank=1, wanted="a list of integers")
        if tf.is_tensor(contents):
            return self._from_contents(tf.TensorShape(None), lambda: contents)
        return tuple(contents.tolist())

    def _integers(self, value: Any, rank: int, wanted: str) -> Any:
        """`value` as an array if its contents are known, and else as a tensor."""
        if tf.is_tensor(value) and not is_keras_placeholder(value):
            tensor = tf.convert_to_tensor(value)
            if not tensor.dtype.is_integer or tensor.shape.rank not in (rank, None):
                kind = f"a tensor of {tensor.dtype.name} with shape {tensor.shape}"
                raise Unfit(f"is {kind}, but must be {wanted}")
            known = tf.get_static_value(tensor)
            if known is not None:
                return np.asarray(known)
            return tensor if tensor.shape.rank == rank else tf.reshape(tensor, [-1] * rank)
        is_array = isinstance(value, np.ndarray | np.generic | int)
        if not is_array or np.ndim(value) != rank or np.asarray(value).dtype.kind not in "iu":
            raise Unfit(f"is {described(value)}, but must be {wanted}")
        return np.asarray(value)

    def _index(self, source: Source) -> int:
        index = self._indices.setdefault((type(source), id(source.tensor)), len(self.sources))
        if index == len(self.sources):
            self.sources.append(source)
        return index

    def _partly_known(self, static: tf.TensorShape, source: Callable[[], Source]) -> Shape:
        if static.is_fully_defined():
            return tuple(static)
        index = self._index(source())
        if static.rank is None:
            return terms.vector(index)
        whole = terms.vector(index, static.rank)
        return tuple(terms.dim(whole, i) if size is None else size for i, size in enumerate(static))

    def _from_contents(self, static: tf.TensorShape, contents: Callable[[], Any]) -> Shape:
        """A shape that is known as far as `static`, and that a tensor holds in full."""
        if static.is_fully_defined():
            return tuple(static)
        tensor = contents()
        if not tf.is_symbolic_tensor(tensor):
            return tuple(tensor.numpy().tolist())
        if static.rank is None and tensor.shape.rank == 1 and tensor.shape[0] is not None:
            static = tf.TensorShape([None] * tensor.shape[0])
        return self._partly_known(static, lambda: Contents(tensor))

    def _ragged(self, value: tf.RaggedTensor) -> Observed:
        sizes: list[Size] = []
        ragged: dict[int, RowLengths] = {}
        while isinstance(value, tf.RaggedTensor):
            if not sizes:
                splits = self.observe(value.row_splits).shape
                known = value.shape[0] if value.shape.rank else None
                sizes.append(terms.sub(terms.dim(splits, 0), 1) if known is None else known)
            if value.uniform_row_length is None:
                lengths = functools.partial(self._row_lengths, value.row_splits)
                ragged[len(sizes)] = functools.cache(lengths)
                sizes.append(RAGGED)
            else:
                sizes.append(self.size(value.uniform_row_length))
            value = value.values
        flat = self.observe(value).shape
        return Observed(terms.concat(tuple(sizes), terms.part(flat, 1, terms.rank(flat))), ragged)

    def _row_lengths(self, splits: Any) -> Shape:
        if not tf.is_symbolic_tensor(splits):
            return tuple(np.diff(splits.numpy()).tolist())
        return terms.differences(terms.vector(self._index(Contents(splits))))

    def _stacked(self, items: Sequence[Any], name: str) -> Shape:
        """The shape that TensorFlow would give a list, without building it."""
        if _SCALAR_TYPES.issuperset(map(type, items)):
            return (len(items),)
        first, *others = (self.observe(item, name).shape for item in items)
        for other in others:
            condition = terms.same(first, other)
            if condition is False:
                raise Unfit("is a list whose items differ in shape, so it has no shape")
            self.need.require(condition, name, " has items of shapes ", first, " and ", other)
        return terms.concat((len(items),), first)


def require_dtypes(specs: Iterable[Spec | Computed]) -> None:
    """Refuses a spec whose dtype TensorFlow does not know."""
    for spec in specs:
        for dtype in (isinstance(spec, Spec) and spec.dtypes) or ():
            try:
                tf.as_dtype(dtype)
            except TypeError:
                raise SpecError(f"{dtype!r} is not a dtype. Write one such as tf.int32.") from None


def has_dtype(value: Any, wanted: Sequence[Any]) -> bool:
    """Whether `value` has one of these dtypes or, being plain Python, converts to one."""
    found = dtype_of(value)
    if isinstance(found, tf.DType):
        return found in map(tf.as_dtype, wanted)
    kinds = {bool: "b", int: "iufcV", float: "fcV", complex: "c", str: "O", bytes: "O"}
    allowed = kinds.get(found, "biufcVO")
    return any(np.dtype(tf.as_dtype(dtype).as_numpy_dtype).kind in allowed for dtype in wanted)


def dtype_of(value: Any) -> Any:
    """A `tf.DType`, or for plain Python values the widest of their types."""
    if isinstance(value, list | tuple | range):
        found = set(map(dtype_of, value))
        typed = [one for one in found if isinstance(one, tf.DType)]
        plain = [one for one in (str, bytes, complex, float, int, bool) if one in found]
        return next(iter(typed + plain), None)
    if hasattr(value, "dtype"):
        return tf.as_dtype(value.dtype).base_dtype
    return next((one for one in (bool, *_SCALAR_TYPES) if isinstance(value, one)), None)


def is_keras_placeholder(value: Any) -> bool:
    return any(kind.__name__ == "KerasTensor" for kind in type(value).__mro__)


def described(value: Any) -> str:
    name = "tensor" if isinstance(value, tf.Tensor) else type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def _variable_shape(variable: tf.Variable) -> Any:
    # tf.shape would read the whole variable.
    return tf.raw_ops.VariableShape(input=variable.handle, out_type=tf.int64)
