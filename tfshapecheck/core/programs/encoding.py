"""A program as the text that the C++ side decodes. `custom_ops/program.h` has the format."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence

from tfshapecheck.core.errors import width
from tfshapecheck.core.programs.program import Phrase, Program, compile_value
from tfshapecheck.core.report import leads
from tfshapecheck.core.sizes import terms

FORMAT_VERSION = 1
_NO_STEP = -1
_END = 2**63 - 1  # as the stop of a slice


def encode(
    program: Program,
    positions: Mapping[int, int],
    input_count: int,
    outputs: Sequence[terms.Term] = (),
) -> bytes:
    """Encodes `program`, whose input `i` is the op's input `positions[i]`.

    The shapes in `outputs` are terms over the op's inputs.
    """
    steps = _Steps()
    moved = steps.include(program, positions)

    def phrase(pieces: Phrase) -> bytes:
        pairs: list[tuple[str, int]] = []
        for piece in pieces:
            if isinstance(piece, str):
                pairs.append((piece, _NO_STEP))
            elif pairs and pairs[-1][1] == _NO_STEP:
                pairs[-1] = pairs[-1][0], moved[piece]
            else:
                pairs.append(("", moved[piece]))
        return _list(_line(text, step) for text, step in pairs)

    table = zip(leads([line[:2] for line in program.table]), program.table, strict=True)
    rows = [
        _line(lead, width(lead), moved[shape] if isinstance(shape, int) else steps.constants(shape))
        for lead, (_, _, shape) in table
    ]
    checks = [
        _line(
            moved[check.condition],
            steps.add("all", *(moved[premise] for premise in premises)),
            _list(
                _line(
                    row,
                    steps.add("const", start),
                    steps.add("const", _END if stop is None else stop),
                )
                for row, start, stop in ([check.caret] if check.caret else [])
            ),
            phrase(check.message),
        )
        for check, premises in zip(program.checks, _premises(program), strict=True)
    ]
    results = [
        _line(steps.include(value.program, dict(enumerate(value.inputs)))[-1])
        for value in map(compile_value, outputs)
    ]
    listed = [_line(op, len(args), *args) for op, args in steps.indices]
    parts = [_list(items, b"\n") for items in (listed, rows, checks, results)]
    return sealed(b"\n".join([_line(program.subject, input_count), *parts, b""]))


def sealed(body: bytes, version: int = FORMAT_VERSION) -> bytes:
    return b"tfshapecheck %d %d\n%s" % (version, zlib.adler32(body), body)


def utf8(text: str) -> bytes:
    """With an escape for a lone surrogate, and for NUL, at which TensorFlow would end an error."""
    return text.replace("\0", r"\x00").encode(errors="backslashreplace")


class _Steps:
    """Numbers each distinct step once."""

    def __init__(self) -> None:
        self.indices: dict[tuple[bytes, tuple[int, ...]], int] = {}

    def add(self, op: str, *args: int) -> int:
        return self.indices.setdefault((op.encode(), args), len(self.indices))

    def constants(self, values: Iterable[int]) -> int:
        return self.add("pack", *(self.add("const", value) for value in values))

    def include(self, program: Program, positions: Mapping[int, int]) -> list[int]:
        """Adds the steps of `program`, and tells where each has gone."""
        moved: list[int] = []
        for step in program.steps:
            if step.op in terms.INPUTS:
                moved.append(self.add(step.op, positions[step.args[0]]))
            elif step.op == "const":
                moved.append(self.add(step.op, *step.args))
            else:
                moved.append(self.add(step.op, *(moved[arg] for arg in step.args)))
        return moved


def _premises(program: Program) -> list[list[int]]:
    """For each check, the conditions of the earlier checks on the ranks of what it reads.

    The evaluator says nothing more about a value whose rank is wrong, and so neither does the op.
    """
    inputs: list[frozenset[int]] = []
    reads_sizes: list[bool] = []
    for step in program.steps:
        operands = step.operands
        own = step.args[:1] if step.op in terms.INPUTS else ()
        inputs.append(frozenset(own).union(*(inputs[arg] for arg in operands)))
        reads_sizes.append(
            bool(own) or (step.op != "rank" and any(reads_sizes[a] for a in operands))
        )
    on_ranks: dict[int, list[int]] = {}
    premises = []
    for check in program.checks:
        read = inputs[check.condition]
        premises.append(sorted({one for number in read for one in on_ranks.get(number, ())}))
        if not reads_sizes[check.condition]:
            for number in read:
                on_ranks.setdefault(number, []).append(check.condition)
    return premises


def _line(*items: int | str | bytes) -> bytes:
    return b" ".join(map(_item, items))


def _item(item: int | str | bytes) -> bytes:
    """A number, a text, or what is encoded already."""
    if isinstance(item, str):
        text = utf8(item)
        return b"%d:%s" % (len(text), text)
    return item if isinstance(item, bytes) else b"%d" % item


def _list(items: Iterable[bytes], separator: bytes = b" ") -> bytes:
    listed = list(items)
    return separator.join([b"%d" % len(listed), *listed])
