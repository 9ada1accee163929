"""Arithmetic on whole lists of sizes, in the manner of `terms`.

A list whose length is known is a tuple, and folds to terms on its entries. Only a list of unknown
length needs a step of its own in a program.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Condition, Shape, Size, Term, dim, pack, rank, term

SCALAR_OPS: dict[str, Callable[[Size, Size], Size]] = {
    "add": terms.add,
    "sub": terms.sub,
    "mul": terms.mul,
    "div": terms.div,
    "mod": terms.mod,
    "min": terms.minimum,
    "max": terms.maximum,
    "eq": lambda a, b: flag(terms.eq(a, b)),
    "le": lambda a, b: flag(terms.le(a, b)),
}


def is_vector(value: Size | Shape) -> bool:
    return isinstance(value, tuple) or (isinstance(value, Term) and value.op in terms.VECTORS)


def flag(condition: Condition) -> Size:
    return terms.select(condition, 1, 0)


def is_set(number: Size) -> Condition:
    """Whether `number` is not 0: the reverse of `flag`."""
    match number:
        case Term(op="select", args=(Term() as condition, 1, 0)):
            return condition
    return terms.ne(number, 0)


def with_length(vector: Shape, length: Size) -> Shape:
    """`vector` as a tuple, if its `length` is known."""
    return terms.unpack(vector, length) if isinstance(length, int) else vector


def total(vector: Shape) -> Size:
    if isinstance(vector, Term):
        return term("sum", vector)
    return functools.reduce(terms.add, vector or (0,))


def product(vector: Shape) -> Size:
    if isinstance(vector, Term):
        return term("product", vector)
    return functools.reduce(terms.mul, vector or (1,))


def iota(count: Size) -> Shape:
    return tuple(range(count)) if isinstance(count, int) else term("iota", count)


def gather(vector: Shape, indices: Shape) -> Shape:
    if isinstance(indices, Term):
        return term("gather", pack(vector), indices)
    return tuple(dim(vector, index) for index in indices)


def counts(vector: Shape, length: Size) -> Shape:
    """How often each of 0 to `length` - 1 occurs in `vector`."""
    if isinstance(vector, tuple) and isinstance(length, int):
        return tuple(total(each("eq", vector, number)) for number in range(length))
    return with_length(term("counts", pack(vector), length), length)


def compress(vector: Shape, flags: Shape) -> Shape:
    """The entries of `vector` whose flag is not 0."""
    if isinstance(vector, tuple):
        flags = terms.unpack(flags, len(vector))
        if all(isinstance(one, int) for one in flags):
            return tuple(size for size, one in zip(vector, flags, strict=True) if one)
    return term("compress", pack(vector), pack(flags))


def each(op: str, a: Size | Shape, b: Size | Shape) -> Shape:
    """A scalar op on each pair of entries, giving 1 or 0 for a comparison.

    A single size stands for a list of it. Of two lists, `a` sets the length.
    """
    a, b = _spread(a, b)
    if isinstance(a, tuple):
        return tuple(SCALAR_OPS[op](size, dim(b, index)) for index, size in enumerate(a))
    return term(f"each_{op}", a, pack(b))


def choose(flags: Shape, then: Size | Shape, otherwise: Size | Shape) -> Shape:
    """For each flag, the entry of `then` where it is 1, and of `otherwise` where it is 0."""
    flags, then, otherwise = _spread(flags, then, otherwise)
    if isinstance(flags, tuple):
        return tuple(
            terms.select(is_set(one), dim(then, index), dim(otherwise, index))
            for index, one in enumerate(flags)
        )
    return each("add", each("mul", flags, then), each("mul", each("eq", flags, 0), otherwise))


def every(flags: Shape) -> Condition:
    """Whether no flag is 0."""
    if isinstance(flags, tuple):
        return terms.all_of(map(is_set, flags))
    return terms.ne(product(flags), 0)


def all_le(a: Size | Shape, b: Size | Shape) -> Condition:
    return every(each("le", a, b))


def _spread(*values: Size | Shape) -> list[Shape]:
    model = next(value for value in values if is_vector(value))
    assert not isinstance(model, int)
    return [
        value
        if isinstance(value, tuple) or (isinstance(value, Term) and is_vector(value))
        else terms.repeat(value, rank(model))
        for value in values
    ]
