"""Decides what a plain number that reaches an op stands for.

`x.shape[0]`, `self.units` and `4` all arrive as 4. The statement that made the op tells them apart,
and a number that it does not explain becomes a symbol of its own.
"""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterator, Sequence

from tfshapecheck.analysis.inferring.examples import ExampleFacts
from tfshapecheck.analysis.inferring.sources import Statement
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Condition, Size, Term


class Constants:
    def __init__(self, facts: ExampleFacts) -> None:
        self.references: dict[str, Size] = {}  # by their text
        self.seen: set[int | None] = set()  # the sizes of the call's arguments
        self.statement: Statement | None = None  # of the op at hand
        self.is_own = False  # whether that is in the function whose references these are
        self._facts = facts
        self._merged = collections.deque[tuple[Size, ...]](maxlen=8)  # the axes that became one

    def sizes(self, numbers: Sequence[Size]) -> tuple[Size, ...]:
        """For a list of sizes, or a shape."""
        fitting = []
        for display in self.statement.displays if self.statement else ():
            written = list(map(self._written, display))
            if len(display) == len(numbers) and all(map(self._agree, written, numbers)):
                fitting.append(written)
        if not fitting:
            return tuple(map(self.size if len(numbers) == 1 else self.unexplained, numbers))
        return tuple(
            one if isinstance(one, Term) or one == -1 else self._only(choices, one)
            for one, *choices in zip(numbers, *fitting, strict=True)
        )

    def size(self, number: Size) -> Size:
        """For one number by itself."""
        statement = self.statement
        if isinstance(number, Term) or number in (0, -1) or not statement:
            return self.unexplained(number)
        written = [one for one in map(self._written, statement.operands) if one is not None]
        if abs(number) in self.seen and (statement.reads_shapes or self._has_locals(statement)):
            return self.unexplained(number)
        size = self._only([one for one in written if self._agree(one, abs(number))], abs(number))
        return size if number > 0 else poly.sub(0, size)

    def operand(self, number: Size) -> Size:
        """For a number in arithmetic on a size, as in `2 * tf.shape(x)[1]`."""
        nodes = ast.walk(self.statement.node) if self.statement else ()
        sums = [(one.left, one.right) for one in nodes if isinstance(one, ast.BinOp)]
        written = [[n for n in map(self._written, pair) if n is not None] for pair in sums]
        if isinstance(number, Term) or not (written and all(written)):
            return self.size(number)
        return self._only([n for one in written for n in one if self._agree(n, number)], number)

    def unexplained(self, number: Size) -> Size:
        if isinstance(number, Term) or number in (0, -1):
            return number
        size = self._only([], abs(number))
        return size if number > 0 else poly.sub(0, size)

    def is_written(self, count: int) -> bool:
        """Whether the statement fixes a count that an op holds as an attribute."""
        nodes = ast.walk(self.statement.node) if self.statement else ()
        return any(self.statement and self.statement.source.number(n) == count for n in nodes)

    def kept_by_reshape(self, before: Sequence[Size], after: Sequence[Size]) -> Iterator[Condition]:
        """Takes a reshape to split and merge neighbouring axes, as code that is right does."""
        facts = self._facts
        merged = {facts.canonical(vectors.product(one)): one for one in self._merged}
        before = [part for one in before for part in merged.get(facts.canonical(one), [one])]
        for old, new in _groups(facts, before, after):
            if len(new) == 1 < len(old) and None not in map(facts.example, old):
                self._merged.append(old)
            # A literal by itself, as in [-1, 2], need not be the size of any axis.
            if -1 not in new and (len(new) > 1 or any(isinstance(one, Term) for one in new)):
                sides = (facts.canonical(vectors.product(one)) for one in (old, new))
                yield terms.eq(*poly.cancelled(*sides)[:2])

    def _written(self, node: ast.expr) -> Size | None:
        assert self.statement
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return None if (inner := self._written(node.operand)) is None else poly.sub(0, inner)
        if isinstance(node, ast.BinOp) and (combine := _ARITHMETIC.get(type(node.op))):
            left, right = self._written(node.left), self._written(node.right)
            if left is None or right is None or (combine is terms.div and isinstance(right, Term)):
                return None
            return self._facts.canonical(combine(left, right))  # type: ignore[no-any-return]
        is_path = self.is_own and isinstance(node, ast.Name | ast.Attribute)
        found = self.references.get(ast.unparse(node)) if is_path else None
        return self.statement.source.number(node) if found is None else found

    def _has_locals(self, statement: Statement) -> bool:
        """Whether it hands an op a variable that is no reference, and so may be a size."""
        owner = statement.owner
        names = {one.id for one in statement.operands if isinstance(one, ast.Name)}
        return not (self.is_own and owner) or bool(names & owner.stored - {*owner.parameters})

    def _agree(self, written: Size | None, number: Size) -> bool:
        return written is None or (
            isinstance(number, int) and self._facts.example(written) == number
        )

    def _only(self, choices: Sequence[Size | None], number: int) -> Size:
        if len(set(choices)) == 1 and choices[0] is not None:
            return choices[0]
        return self._facts.symbol(number)


_ARITHMETIC = {ast.Add: terms.add, ast.Sub: terms.sub, ast.Mult: terms.mul, ast.FloorDiv: terms.div}


def _groups(
    facts: ExampleFacts, before: Sequence[Size], after: Sequence[Size]
) -> Iterator[tuple[tuple[Size, ...], tuple[Size, ...]]]:
    """The shortest runs of axes that hold as many elements before as after."""
    old, new = (tuple(n for n in one if facts.canonical(n) != 1) for one in (before, after))
    for side in (0, -1):  # from each end, as far as the sizes are known
        while cut := _first_group(facts, old[:: side or 1], new[:: side or 1]):
            i, j = (slice(-n, None) if side else slice(n) for n in cut)
            yield old[i], new[j]
            old, new = (
                one[:-n] if side else one[n:] for one, n in zip((old, new), cut, strict=True)
            )
    yield old, new


def _first_group(
    facts: ExampleFacts, old: Sequence[Size], new: Sequence[Size]
) -> tuple[int, int] | None:
    if old and new and facts.canonical(old[0]) == facts.canonical(new[0]):
        return 1, 1
    ends: list[dict[int, list[int]]] = [{1: [0]}, {1: [0]}]  # by product, the lengths that have it
    for found, sizes in zip(ends, (old, new), strict=True):
        product = 1
        for length, example in enumerate(map(facts.example, sizes), 1):
            if example is None or example < 1:
                break
            found.setdefault(product := product * example, []).append(length)
    for product, lengths in ends[0].items():
        # A size of 1 could belong to either neighbour, unless it has a partner.
        if len(others := ends[1].get(product, ())) == len(lengths) > (product == 1):
            return lengths[product == 1], others[product == 1]
    return None
