"""A check as a graph remembers it, and the text in which an export stores that.

The text is JSON, in a private attribute of the op that came last before the check. The attribute is
a list of strings. The first is the format and the op's own name: an export renames a function's
arguments, and `vectorized_map` copies attributes to ops that they do not describe.
"""

from __future__ import annotations

import enum
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching.choices import Alternative, Choice
from tfshapecheck.core.report import Location

ATTRIBUTE = "_tfshapecheck"
FORMAT = 2
UNKNOWN = "?"  # a given size that no tensor of the graph holds

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Kind(str, enum.Enum):
    ENTRY = "entry"
    RESULT = "result"  # it ends the call, and has no rows if the contract has no `returns`
    INLINE = "inline"  # its names hold in the rest of the Python function that has it
    LASTING = "lasting"  # its names hold in the rest of the traced function
    INPUTS = "inputs"  # the specs that `verify` was given


class Reference(NamedTuple):
    depth: int  # how many branches or loops further out the tensor is
    node: str
    output: int


class RecordedRow(NamedTuple):
    name: str
    spec: str
    shape: tuple[int | None, ...] | None
    tensor: Reference | None
    checks_values: bool


@dataclass(eq=False, slots=True)
class Record:
    after: str  # the node that carries it
    number: int
    scope: int  # the number of the first check that shares names with this one
    kind: Kind
    subject: str
    at: str | None
    caller: str | None
    level: str
    open: Sequence[str | None]  # the rows that tracing did not prove; None stands for `where`
    op: str | None  # the last op that enforces it
    rows: Sequence[RecordedRow]
    where: Sequence[str]
    given: Mapping[str, Any]
    choices: Sequence[Choice] = ()  # each `either`, which holds some of the rows
    written_at: Location | None = None  # `at` with its folder, which no export holds

    @property
    def location(self) -> Location | None:
        return self.written_at or parsed(self.at)

    def clauses(self) -> list[RecordedRow]:
        """The rows, with one for each `either` in place of its alternatives."""
        owners = {index: choice for choice in self.choices for index in choice.rows()}
        found: dict[str, RecordedRow] = {}
        for index, row in enumerate(self.rows):
            if choice := owners.get(index):
                has_values = row.checks_values or found.get(choice.name, row).checks_values
                row = row._replace(name=choice.name, spec=choice.text, checks_values=has_values)
            found[row.name if choice else str(index)] = row
        return list(found.values())

    def encoded(self) -> bytes:
        return _dumps([getattr(self, name) for name in _STORED]).encode()


_STORED = Record.__slots__[1:-1]


def parsed(text: str | None) -> Location | None:
    """From "model.py:12"."""
    file, _, line = (text or "").rpartition(":")
    return Location(file, int(line)) if line.isdecimal() else None


def header(node: str) -> bytes:
    return f"{FORMAT} {node}".encode()


def decoded(texts: Sequence[bytes], node: str, function: str) -> tuple[str, list[Record]]:
    """The name that `node` had when it was traced, and the records that it carries."""
    try:
        version, _, name = texts[0].decode().partition(" ")
        if version not in ("1", str(FORMAT)):
            raise SpecError(
                f"the contracts of {function} are recorded in format {version};"
                " upgrade tfshapecheck to read them"
            )
        stored = map(json.loads, texts[1:])
        listed = [_from_format_1(one, function) for one in stored] if version == "1" else stored
        return name, [_record(name, *fields) for fields in listed]
    except SpecError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise SpecError(f"the contract recorded on {node} is damaged: {error}") from None


def _record(after: str, number: int, scope: int, kind: str, *rest: Any) -> Record:
    record = Record(after, int(number), int(scope), Kind(kind), *rest)
    record.rows = [
        RecordedRow(name, spec, shape and tuple(shape), tensor and Reference(*tensor), values)
        for name, spec, shape, tensor, values in record.rows
    ]
    record.choices = plain_choices(record.choices)
    return record


def plain_choices(stored: Any) -> list[Choice]:
    """Without conditions, which are on a list's items. No analysis follows such a row."""
    return [
        Choice(name, text, [Alternative(a, plain_choices(b), why) for a, b, why, _ in some])
        for name, text, some in stored
    ]


def _from_format_1(fields: dict[str, Any], function: str) -> list[Any]:
    """It said only whether anything was left open, and not how far a check's names reach."""
    fields["open"] = [None, *(row[0] for row in fields["rows"])] if fields["deferred"] else []
    fields["choices"] = []
    author = fields["subject"].partition(" in ")[0].rpartition(".")[2]
    if fields["kind"] == "inline" and author in (function, "Check"):
        fields["kind"] = Kind.LASTING
    return [fields[name] for name in _STORED]
