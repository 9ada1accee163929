"""Deferred constraints as plain data: all that an engine is told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.matching.constraints import Constraint, Row, Words
from tfshapecheck.core.matching.patterns import Run
from tfshapecheck.core.report import rows_to_show, sentence, spec_text
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Shape, Term


class Step(NamedTuple):
    """One operation of `terms`, on the results of earlier steps.

    Three kinds hold numbers in place of step indices: ("const", value), ("scalar", input) and
    ("vector", input, length).
    """

    op: str
    args: tuple[int, ...]

    @property
    def operands(self) -> tuple[int, ...]:
        return () if self.op in ("const", *terms.INPUTS) else self.args


Phrase: TypeAlias = tuple[str | int, ...]  # text, and the steps whose results stand between it


class Line(NamedTuple):
    """One value in the table that follows any message."""

    name: str
    spec: str
    shape: int | tuple[int, ...]  # a step, or the sizes if tracing knew them all


class Caret(NamedTuple):
    """The axes at fault, as a slice of one line's shape."""

    line: int
    start: int
    stop: int | None


class Check(NamedTuple):
    condition: int
    message: Phrase
    caret: Caret | None = None


class Program(NamedTuple):
    """Hashable, and free of tensors and of the caller's line, so call sites can share one."""

    steps: tuple[Step, ...]
    subject: str = ""
    checks: tuple[Check, ...] = ()
    table: tuple[Line, ...] = ()
    ranks: tuple[tuple[int, int], ...] = ()  # a step, and the length that a check holds it to

    def conditions(self, checks: Sequence[Check] | None = None) -> list[int]:
        """What `checks`, or all of them, ask for, with each conjunction taken apart."""
        wholes = [check.condition for check in checks or self.checks]
        return [
            part
            for whole in wholes
            for part in (self.steps[whole].args if self.steps[whole].op == "all" else [whole])
        ]

    def only(self, checks: Sequence[Check]) -> Compiled:
        """A program of just `checks`, and for each of its inputs the position of ours."""
        shapes = [line.shape for line in self.table]
        roots = [step for check in checks for step in (check.condition, *check.message)]
        needed, stack = set(), [step for step in (*roots, *shapes) if isinstance(step, int)]
        while stack:
            if (index := stack.pop()) not in needed:
                needed.add(index)
                stack += self.steps[index].operands
        moved = {old: new for new, old in enumerate(sorted(needed))}
        steps, inputs = [], list[int]()
        for step in map(self.steps.__getitem__, moved):
            if step.op in terms.INPUTS:
                steps.append(Step(step.op, (len(inputs), *step.args[1:])))
                inputs.append(step.args[0])
            else:
                steps.append(Step(step.op, tuple(moved[a] for a in step.operands) or step.args))

        def move(item: Any) -> Any:
            return moved[item] if isinstance(item, int) else item

        checks = [Check(move(c), tuple(map(move, message)), caret) for c, message, caret in checks]
        table = tuple(line._replace(shape=move(line.shape)) for line in self.table)
        ranks = tuple((moved[step], rank) for step, rank in self.ranks if step in moved)
        program = Program(tuple(steps), self.subject, tuple(checks), table, ranks)
        return Compiled(program, tuple(inputs))


class Compiled(NamedTuple):
    program: Program
    inputs: tuple[int, ...]  # for each input of the program, its number in the terms


def compile_checks(subject: str, deferred: Sequence[Constraint], rows: Sequence[Row]) -> Compiled:
    builder = _Builder(_fixed_ranks(rows))
    checks: dict[int, Check] = {}
    shown = {row: index for index, row in enumerate(rows_to_show(rows, ()))}
    for constraint in deferred:
        assert isinstance(constraint.condition, Term)
        condition = builder.add(constraint.condition)
        if condition not in checks:
            message, caret = builder.phrase(constraint.words), _caret(constraint, shown)
            checks[condition] = Check(condition, message, caret)
    table = tuple(Line(row.name, spec_text(row), builder.shape(row.shape)) for row in shown)
    program = Program(tuple(builder.steps), subject, tuple(checks.values()), table, builder.ranks)
    return Compiled(program, tuple(builder.inputs))


def compile_value(value: Term) -> Compiled:
    """A program whose last step gives `value`."""
    builder = _Builder({})
    builder.add(value)
    return Compiled(Program(tuple(builder.steps)), tuple(builder.inputs))


class _Builder:
    def __init__(self, ranks: Mapping[Term, int]) -> None:
        self._ranks = ranks
        self.steps: list[Step] = []
        self.inputs: list[int] = []
        self._index: dict[Term | int, int] = {}
        self._seen: set[Term] = set()

    @property
    def ranks(self) -> tuple[tuple[int, int], ...]:
        return tuple((self._index[s], rank) for s, rank in self._ranks.items() if s in self._index)

    def add(self, value: Term | int) -> int:
        if isinstance(value, int):
            if value not in self._index:
                self._append(value, Step("const", (value,)))
            return self._index[value]
        for node in terms.in_order([value], self._seen):
            if node.op in terms.INPUTS:
                self._append(node, Step(node.op, (len(self.inputs), *node.args[1:])))
                self.inputs.append(node.args[0])
            else:
                self._append(node, Step(node.op, tuple(map(self.add, node.args))))
        return self._index[value]

    def shape(self, shape: Shape) -> int | tuple[int, ...]:
        known = tuple(n for n in shape if isinstance(n, int)) if isinstance(shape, tuple) else None
        if known is not None and known == shape:
            return known
        return self.add(_as_vector(shape))

    def phrase(self, words: Words) -> Phrase:
        pieces: list[str | int] = []
        for word in words:
            if isinstance(word, tuple) and any(isinstance(size, Term) for size in word):
                word = terms.pack(tuple(-1 if size is None else size for size in word))
            if isinstance(word, Term):
                pieces.append(self.add(word))
            elif pieces and isinstance(pieces[-1], str):
                pieces[-1] += sentence((word,))
            else:
                pieces.append(sentence((word,)))
        return tuple(pieces)

    def _append(self, value: Term | int, step: Step) -> None:
        self._index[value] = len(self.steps)
        self.steps.append(step)


def _caret(constraint: Constraint, lines: Mapping[Row, int]) -> Caret | None:
    """Where the constraint points, if that is a fixed distance from either end of its row."""
    row, actual = constraint.row, constraint.actual
    if row is None or row not in lines or constraint.axis is None:
        return None
    start = terms.from_right(row.shape, constraint.axis)
    if not isinstance(start, int):
        return None
    if isinstance(actual, Term) and actual.op in terms.VECTORS:
        stop = actual.args[2] if actual.op == "part" else terms.rank(row.shape)
        if stop == terms.rank(row.shape):
            return Caret(lines[row], start, None)
        return Caret(lines[row], start, stop) if isinstance(stop, int) else None
    stop = start + (len(actual) if isinstance(actual, tuple) else 1)
    return Caret(lines[row], start, None if start < 0 == stop else stop)


def _as_vector(shape: Shape) -> Term:
    """A row's shape. If it is an input's with some sizes filled in, that input needs no steps."""
    match shape:
        case (Term(op="dim", args=(Term(op="vector") as whole, 0)), *_):
            read = terms.unpack(whole, len(shape))
            agrees = all(isinstance(a, int) or a is b for a, b in zip(shape, read, strict=True))
            if agrees and terms.rank(whole) == len(shape):
                return whole
    return terms.pack(shape)


def _fixed_ranks(rows: Sequence[Row]) -> dict[Term, int]:
    """The ranks that patterns give to inputs whose rank tracing does not know."""
    return {
        row.shape: len(row.pattern.axes)
        for row in rows
        if isinstance(row.shape, Term)
        and row.shape.op == "vector"
        and not any(isinstance(axis, Run) for axis in row.pattern.axes)
    }
