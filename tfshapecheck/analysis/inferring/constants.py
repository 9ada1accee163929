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
        self.arguments: dict[str, Sequence[Size]] = {}  # their shapes, by parameter
        self.seen: set[int | None] = set()  # the sizes of the call's arguments
        self.statement: Statement | None = None  # of the op at hand
        self.is_own = False  # whether that is in the function whose references these are
        self._facts = facts
        self._merged = collections.deque[tuple[Size, ...]](maxlen=8)  # the axes that became one

    def sizes(self, numbers: Sequence[Size]) -> tuple[Size, ...]:
        """For a list of sizes, or a shape."""
        each = self.size if len(numbers) == 1 else self.unexplained
        return self._listed(numbers) or tuple(map(each, numbers))

    def paddings(self, numbers: Sequence[Size]) -> tuple[Size, ...]:
        """A 0 may have been computed too, though hardly for the batch or the channels."""
        inner = range(2, max(4, len(numbers) - 2))
        return self._listed(numbers) or tuple(
            self._facts.symbol(0) if n == 0 and at in inner else self.unexplained(n)
            for at, n in enumerate(numbers)
        )

    def bound(self, number: Size) -> Size:
        """For the start or the end of a slice."""
        slices = self.statement.slices if self.statement else ()
        is_plain = all(self.is_fixed(one.lower) and self.is_fixed(one.upper) for one in slices)
        is_computed = isinstance(number, int) and number in (0, -1) and not is_plain
        return self._facts.symbol(number) if is_computed else self.size(number)  # type: ignore[arg-type]

    def is_fixed(self, node: ast.expr | None) -> bool:
        return node is None or isinstance(self._written(node), int)

    def _listed(self, numbers: Sequence[Size]) -> tuple[Size, ...]:
        """Nothing unless the statement has a list that these may have come from."""
        displays = self.statement.displays if self.statement else ()
        written = [list(map(self._written, one)) for one in displays if len(one) == len(numbers)]
        fitting = [one for one in written if all(map(self._agree, one, numbers))]
        return tuple(
            one if isinstance(one, Term) or one == -1 else self._only(choices, one)
            for one, *choices in (zip(numbers, *fitting, strict=True) if fitting else ())
        )

    def size(self, number: Size) -> Size:
        """For one number by itself."""
        statement = self.statement
        if isinstance(number, Term) or number in (0, -1) or not statement:
            return self.unexplained(number)
        written = {one: self._written(one) for one in statement.operands}
        unknown = (node for node, one in written.items() if one is None)
        if abs(number) in self.seen and (not self.is_own or any(map(self._may_be_a_size, unknown))):
            return self.unexplained(number)
        known = [one for one in written.values() if one is not None]
        size = self._only([one for one in known if self._agree(one, abs(number))], abs(number))
        return size if number > 0 else poly.sub(0, size)

    def operand(self, number: Size, others: Sequence[Size]) -> Size:
        """For a number in arithmetic on a size, as in `2 * tf.shape(x)[1]`."""
        nodes = ast.walk(self.statement.node) if self.statement else ()
        sums = [(one.left, one.right) for one in nodes if isinstance(one, ast.BinOp)]
        written = [[n for n in map(self._written, pair) if n is not None] for pair in sums]
        if isinstance(number, Term) or not (written and all(written)):
            return self.size(number)
        taken = set(map(self._facts.canonical, others)) - {number}
        rest = [[n for n in one if self._facts.canonical(n) not in taken] for one in written]
        meant = [new for new, old in zip(rest, written, strict=True) if len(new) < len(old)]
        free = (n for one in meant or rest for n in one)
        return self._only([n for n in free if self._agree(n, number)], number)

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
        before, after = (list(map(facts.canonical, one)) for one in (before, after))
        for old, new in _groups(facts, before, after):
            if len(new) == 1 < len(old) and None not in map(facts.example, old):
                self._merged.append(old)
            # A literal by itself, as in [-1, 2], need not be the size of any axis.
            is_meant = len(new) > 1 or any(isinstance(one, Term) for one in new)
            is_moved = any(one in before and one not in old for one in new)
            if is_meant and -1 not in new and not is_moved:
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
        owner = self.statement.owner if self.is_own else None
        if owner and (axis := owner.axis_names.get(getattr(node, "id", "")) or owner.axis(node)):
            sizes = self.arguments.get(axis[0], ())
            return sizes[axis[1]] if -len(sizes) <= axis[1] < len(sizes) else None
        is_path = self.is_own and isinstance(node, ast.Name | ast.Attribute)
        found = self.references.get(ast.unparse(node)) if is_path else None
        return self.statement.source.number(node) if found is None else found

    def _may_be_a_size(self, node: ast.expr) -> bool:
        """Whether an operand that is not understood may hold the size of some axis."""
        owner = self.statement and self.statement.owner
        if isinstance(node, ast.Name):
            return not owner or (node.id in owner.stored and node.id not in owner.parameters)
        text = ast.unparse(node)
        return text.startswith("len(") or (isinstance(node, ast.Subscript) and "shape" in text)

    def _agree(self, written: Size | None, number: Size) -> bool:
        if written is None or isinstance(number, Term):
            return not isinstance(written, int)
        return bool(self._facts.example(written) == number)

    def _only(self, choices: Sequence[Size | None], number: int) -> Size:
        if len(set(choices)) == 1 and choices[0] is not None:
            return choices[0]
        return self._facts.symbol(number)


_ARITHMETIC = {ast.Add: terms.add, ast.Sub: terms.sub, ast.Mult: terms.mul, ast.FloorDiv: terms.div}


def _groups(
    facts: ExampleFacts, before: Sequence[Size], after: Sequence[Size]
) -> Iterator[tuple[tuple[Size, ...], tuple[Size, ...]]]:
    """The shortest runs of axes that hold as many elements before as after."""
    old, new = (tuple(n for n in one if n != 1) for one in (before, after))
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
    if old and new and old[0] == new[0]:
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
        is_open = product == 1 and -1 in new
        if not is_open and len(others := ends[1].get(product, ())) == len(lengths) > (product == 1):
            return lengths[product == 1], others[product == 1]
    return None
