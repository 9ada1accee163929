"""Which clauses of a finished function are proved, given its callers too.

What tracing has proved in a function stays proved. The rest is open until it is shown to follow.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TypeAlias

from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.inference import contracts, control_flow
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.inference.records import Kind, Record
from tfshapecheck.rules.calls import Value

# The calls, branches and loops that lead to a function.
Path: TypeAlias = tuple[tuple[Node, Function], ...]
# For each row of a check that is open, whether its sizes may depend on data.
OpenRows: TypeAlias = dict[str | None, Origin]


class Proofs:
    def __init__(self, function: Function) -> None:
        self.found: dict[tuple[Path, Record], OpenRows] = {}
        self.has_open = functools.cache(self._has_open)
        if self.has_open(function):
            _Frame(self, (), function, Facts()).run()

    def open_rows(self, path: Path, record: Record) -> OpenRows:
        return self.found.get((path, record), dict.fromkeys(record.open, Origin.UNTRACED))

    def _has_open(self, function: Function) -> bool:
        inner = (one for node in function.nodes for one in control_flow.callees(node))
        return any(record.open for record in function.records) or any(map(self.has_open, inner))


class _Frame(Frame):
    def __init__(
        self,
        proofs: Proofs,
        path: Path,
        function: Function,
        facts: Facts,
        arguments: Iterable[tuple[Node, Value]] = (),
        outer: _Frame | None = None,
    ) -> None:
        super().__init__(function, facts, arguments, outer)
        self._proofs, self._path = proofs, path
        # For each scope: what it knows, whether that is all, and the checks not yet evaluated.
        self._scopes: dict[int, tuple[Knowledge, bool, tuple[tuple[Frame, Record], ...]]] = (
            dict(outer._scopes) if outer else {}
        )

    def run(self) -> None:
        for step in self.function.steps():
            if isinstance(step, Record):
                self._check(step)
            elif any(map(self._proofs.has_open, control_flow.callees(step))):
                # Now, so that no later check counts in there.
                self.values[step] = self.outputs(step, list(map(self.value, step.inputs)))

    def enter(self, entry: control_flow.Entry) -> list[Value]:
        if not self._proofs.has_open(entry.function):
            return super().enter(entry)
        is_sure = entry.is_inner or entry.node in self.function.running
        inner = _Frame(
            self._proofs,
            (*self._path, (entry.node, entry.function)),
            entry.function,
            entry.facts if is_sure else entry.facts.given(),
            entry.bound,
            self if entry.is_inner else None,
        )
        inner.run()
        return list(map(inner.value, entry.function.results))

    def _check(self, record: Record) -> None:
        is_first = record.scope == record.number
        knowledge, is_whole, waiting = self._scopes.get(record.scope, (NOTHING, is_first, ()))
        if not record.open:
            self._scopes[record.scope] = knowledge, is_whole, (*waiting, (self, record))
            return
        for frame, earlier in waiting:
            proved = contracts.evaluated(frame, earlier, knowledge, is_enforced=False)
            knowledge, is_whole = proved.knowledge, is_whole and not proved.is_partial
        check = self.function.find(record.op or "")
        is_enforced = record.kind is Kind.INPUTS or check in self.function.running
        result = contracts.evaluated(self, record, knowledge, is_enforced)
        is_whole = is_whole and not result.is_partial
        self._scopes[record.scope] = result.knowledge, is_whole, ()
        rows = {
            name: Origin.UNTRACED
            for name in record.open
            if not is_whole or name in result.unfollowed
        }
        for one in result.constraints:
            name = one.row.name if one.row else None
            if self.facts.settled(one.condition) is not True:
                if name in record.open:
                    rows[name] = max(
                        self.facts.origin(one.condition), rows.get(name, Origin.SHAPES)
                    )
                self.facts.learn([one.condition] if is_enforced else [])
        self._proofs.found[self._path, record] = rows
