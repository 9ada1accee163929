"""From a recorded run to a contract for each function."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from tfshapecheck.analysis.inferring import checking, naming, replaying
from tfshapecheck.analysis.inferring.calls import Call
from tfshapecheck.analysis.inferring.merging import Merger, Seen
from tfshapecheck.analysis.inferring.naming import Contract
from tfshapecheck.analysis.inferring.recording import Recorder
from tfshapecheck.analysis.inferring.sources import Definition
from tfshapecheck.core.errors import one_line
from tfshapecheck.spec.contract import RESULT

_MOST_REPLAYS = 24  # of one function


class Inferred(NamedTuple):
    contracts: dict[Definition, Contract]
    existing: list[Definition]
    skipped: dict[Definition, str]  # with the reason
    without_tensors: list[Definition]


def infer(recorder: Recorder) -> Inferred:
    found = Inferred({}, [], {}, [])
    inherited: dict[Hashable, Any] = {}
    runs = functools.cache(lambda: list(_runs(recorder)))
    for definition, calls in list(recorder.calls.items()):
        kinds = {(name == RESULT, n.kind) for one in calls.values() for name, n in one.leaves()}
        has_tensors = {(False, "tensor"), (False, "weight")} & kinds
        if definition.has_contract:
            found.existing.append(definition)
        elif definition in recorder.skipped:
            found.skipped[definition] = recorder.skipped[definition]
        elif not (has_tensors or {(False, "array"), (True, "tensor")} <= kinds):
            found.without_tensors.append(definition)
        elif re.fullmatch("__(?!call|init).*__", definition.node.name):
            found.skipped[definition] = "Python calls it with values of any kind"
        else:
            try:
                seen = _replayed(recorder, definition, list(calls.values()), runs)
                contract = naming.named(definition, Merger(definition, seen), inherited)
                if contract.specs:
                    checking.require_fit(contract, definition.parameters, seen)
                    found.contracts[definition] = contract
                else:
                    found.skipped[definition] = "no spec fits all of its calls"
            except Exception as error:  # one function must not cost the whole run
                found.skipped[definition] = f"no safe contract was found ({one_line(error)})"
    return found


def _runs(recorder: Recorder) -> Iterator[replaying.Shapes]:
    for function, inputs in list(recorder.runs.values()):
        with contextlib.suppress(Exception):  # its Nones then stay unknown
            yield replaying.run_shapes(recorder, function, inputs)


def _replayed(
    recorder: Recorder, definition: Definition, calls: list[Call], runs: Any
) -> list[Seen]:
    distinct: dict[Hashable, Seen] = {}
    for call in calls:
        leaves = [one for _, one in call.leaves()]
        open_keys = [one.key for one in leaves if None in one.shape]
        if call.graph is None and open_keys:  # Keras placeholders, which no op has touched
            call.steps = None
        reached = [one for one in runs() if open_keys[0] in one] if call.graph and open_keys else []
        for shapes in reached or [{}]:
            sizes = (shapes.get(one.key) for one in leaves)
            distinct.setdefault((call.signature, bool(call.graph), *sizes), Seen(call, shapes))
    followed = [one for one in distinct.values() if one.call.span or one.call.steps is not None]
    plain = {tuple(one.call.values.values()) for one in followed if not one.call.has_aliases}
    followed = [
        one
        for one in followed
        if not (one.call.has_aliases and (*one.call.values.values(),) in plain)
    ]
    for seen in followed[:_MOST_REPLAYS]:
        seen.replay = replaying.Replay(recorder, definition)
        seen.replay.follow(seen.call, seen.shapes)
    return list(distinct.values())
