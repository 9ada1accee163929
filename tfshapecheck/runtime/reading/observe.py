"""Reads the shape of a value, and the sizes that are given as arguments."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import RAGGED, Constraints, RowLengths
from tfshapecheck.core.matching.patterns import Anything, Pattern, Run
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Shape, Size
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.compat.keras_objects import is_placeholder
from tfshapecheck.runtime.graph.sources import Contents, ShapeOf, Source, Unreadable

T = TypeVar("T")

SCALAR_TYPES = frozenset({bool, int, float, complex, str, bytes})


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
        if is_registered(value):
            return Observed(self._registered(value))
        if isinstance(value, np.ndarray | np.generic):
            return Observed(value.shape)
        if isinstance(value, numbers.Number | str | bytes | terms.Term):
            return Observed(())
        if isinstance(value, tf.Variable):
            return Observed(self._from_contents(value.shape, lambda: _variable_shape(value)))
        if isinstance(value, tf.RaggedTensor):
            return self._ragged(value)
        if isinstance(value, list | tuple | range):
            return Observed(self._stacked(value, name))
        if isinstance(value, tf.SparseTensor):
            return Observed(self._from_contents(value.shape, lambda: value.dense_shape))
        if isinstance(value, tf.IndexedSlices) and value.dense_shape is not None:
            # Not tf.shape, which would make it dense.
            rows = self.observe(value.values).shape
            count = terms.dim(self.sizes(value.dense_shape), 0)
            return Observed(terms.concat((count,), terms.part(rows, 1, terms.rank(rows))))
        shape = getattr(value, "shape", None)
        if is_placeholder(value):
            return self.declared(shape, value)
        if isinstance(shape, tuple | tf.TensorShape):
            if not tf.TensorShape(shape).is_fully_defined():
                raise Unfit(
                    f"is {described(value)} of shape {shape}; sc.register_type can tell the rest"
                )
            return Observed(tuple(map(int, shape)))
        raise Unfit("is None" if value is None else f"is {described(value)}, which has no shape")

    def declared(self, shape: Any, owner: Any = None) -> Observed:
        """A shape that Keras states. What it leaves unknown, no graph can read yet."""
        key = object() if owner is None else owner
        return Observed(self._partly_known(tf.TensorShape(shape), lambda: Unreadable(key)))

    def _registered(self, value: Any) -> Shape:
        try:
            sizes = self.sizes(_registered_shape(value), holes=True)
        except Unfit as unfit:
            raise Unfit(f"is {described(value)}, and what its shape_of gives {unfit}") from None
        return tuple(RAGGED if n is None else n for n in sizes) if type(sizes) is tuple else sizes

    def size(self, value: Any) -> Size:
        if type(value) is int and value.bit_length() > 63:
            raise Unfit("is larger than any size")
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
            return self._from_contents(private.partly_known_shape(contents), lambda: contents)
        return tuple(contents.tolist())

    def _integers(self, value: Any, rank: int, wanted: str) -> Any:
        """`value` as an array if its contents are known, and else as a tensor."""
        if tf.is_tensor(value) and not is_placeholder(value):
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
        sizes = None if static.rank is None else tuple(static.as_list())
        if sizes is not None and None not in sizes:
            return sizes
        return _with_unknowns(sizes, self._index(source()))

    def _from_contents(self, static: tf.TensorShape, contents: Callable[[], Any]) -> Shape:
        """A shape that is known as far as `static`, and that a tensor holds in full."""
        if static.is_fully_defined():
            return tuple(static)
        tensor = contents()
        if not tf.is_symbolic_tensor(tensor):
            return tuple(tensor.numpy().tolist())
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
        if SCALAR_TYPES.issuperset(map(type, items)):
            return (len(items),)
        first, *others = (self.observe(item, name).shape for item in items)
        for other in others:
            condition = terms.same(first, other)
            if condition is False:
                raise Unfit("is a list whose items differ in shape, so it has no shape")
            self.need.require(condition, name, " has items of shapes ", first, " and ", other)
        return terms.concat((len(items),), first)


@functools.lru_cache(maxsize=1024)
def _with_unknowns(sizes: tuple[int | None, ...] | None, index: int) -> Shape:
    """`sizes`, with what they leave open read from input number `index`."""
    if sizes is None:
        return terms.vector(index)
    whole = terms.vector(index, len(sizes))
    return tuple(terms.dim(whole, i) if size is None else size for i, size in enumerate(sizes))


def register_type(cls: type[T], shape_of: Callable[[T], Any]) -> None:
    """Lets instances of `cls`, and of its subclasses, be checked like tensors.

    Args:
        cls: The class.
        shape_of: Gives an instance's shape: ints and scalar tensors in a list, or one integer
            vector such as `tf.shape` returns. A `None` in the list is any size.
    """
    if not isinstance(cls, type) or not callable(shape_of):
        raise TypeError("register_type takes a class, and a function from an instance to its shape")
    _registered_shape.register(cls, shape_of)


@functools.singledispatch
def _registered_shape(_: Any) -> Any:
    raise NotImplementedError


REGISTRY = _registered_shape.registry


def is_registered(value: Any) -> bool:
    return _registered_shape.dispatch(type(value)) is not REGISTRY[object]


def has_own_shape(value: Any) -> bool:
    """Whether `value` is one leaf, even if it has parts."""
    return hasattr(type(value), "shape") or is_registered(value)


def without_first_size(pattern: Pattern) -> Pattern:
    """For slices that do not say how many rows they were cut from."""
    match pattern.axes:
        case [Run(target=None), *_] | []:
            return pattern
        case [Run(), *_]:
            raise Unfit("has no dense_shape, so its axis 0 is unknown and cannot be part of a run")
    first, *rest = pattern.axes
    return Pattern(
        f"_ {' '.join(str(axis.span) for axis in rest)}", (Anything(first.span), *rest), ()
    )


def described(value: Any) -> str:
    name = "tensor" if isinstance(value, tf.Tensor) else type(value).__name__
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def _variable_shape(variable: tf.Variable) -> Any:
    # tf.shape would read the whole variable.
    return tf.raw_ops.VariableShape(input=variable.handle, out_type=tf.int64)
