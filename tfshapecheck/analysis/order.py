"""Whether checks run, and run before what they guard."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import tensorflow as tf

from tfshapecheck.analysis.graphs import Function, Node
from tfshapecheck.analysis.records import Record, Records
from tfshapecheck.analysis.report import Finding
from tfshapecheck.runtime import vectorized

_TIE = "checked"  # the name of the Identity that `runtime.copies` adds
_RANK_WORDS = b" has rank"
_VALUE_CHECKS = ("Assert", "If", "TfshapecheckValues")


def check_order(ops: Iterable[tf.Operation], backward: bool = False) -> None:
    """Raises unless `ops` is in topological order, over data and control edges.

    Edges to ops that are not in the list are ignored, as are the back edges of v1 loops.

    Args:
        ops: Operations, each at most once.
        backward: Whether each op must come before those that it depends on, and not after.

    Raises:
        ValueError: If an op is listed twice, or if two are in the wrong order.
    """
    positions: dict[tf.Operation, int] = {}
    for position, op in enumerate(ops):
        if not isinstance(op, tf.Operation):
            raise TypeError(f"check_order takes tf.Operations, but item {position} is {op!r}")
        if positions.setdefault(op, position) != position:
            raise ValueError(f"duplicate op {op.name}, at {positions[op]} and at {position}")
    for op, position in positions.items():
        for needed in [*(tensor.op for tensor in op.inputs), *op.control_inputs]:
            is_an_edge = needed in positions and not needed.type.endswith("NextIteration")
            if is_an_edge and (positions[needed] > position) != backward:
                first, second = (needed, op) if backward else (op, needed)
                raise ValueError(
                    f"inversion between {first.name} and {second.name}:"
                    f" {op.name} depends on {needed.name}"
                )


def findings(records: Records, is_compiled: bool) -> Iterator[Finding]:
    function = records.function
    # An export may hold a check of values as an If, recorded as the Identity that follows it.
    by_op = {one.op.removesuffix("/Identity"): one for one in records.positions if one.op}
    for record in records.positions:
        yield from _of_contract(records, record)
    for node in function.nodes:
        record_of = by_op.get(node.name)
        line = record_of.at if record_of else None
        if node.checks_shapes:
            yield from of_check(function, node, line or node.line)
        elif node.serves_a_value_check:
            if is_compiled and node.type in _VALUE_CHECKS:
                lead = f"{record_of.subject}: " if record_of else ""
                message = f"{lead}XLA drops the check of a tensor's values"
                yield Finding("not-enforced", message, line or node.line)
        elif node.is_assert and node.asserter == "user":
            name = "this assert" if node.line else node.name
            if is_compiled:
                yield Finding("dropped-assert", f"XLA drops {name}", node.line)
            elif not _guards_something(function, node):
                message = f"nothing waits for {name}, so it races the ops after it"
                yield Finding("untied-assert", message, node.line)


def of_check(function: Function, check: Node, line: str | None) -> Iterator[Finding]:
    if check.name not in function.running and vectorized.REPLACED not in check.attrs:
        yield Finding("order", f"{check.name} is pruned, since nothing depends on it", line)
    if "f" not in check.attrs:
        return
    body = function.callee(check.attrs["f"].func.name)
    asserts = [node for node in body.nodes if node.type == "Assert"]
    ranks = [node for node in asserts if _is_about_a_rank(body, node)]
    for node in asserts:
        if node.name not in body.running:
            yield Finding("order", f"{node.name} of {check.name} is pruned", line)
        elif ranks and node not in ranks and ranks[0].name not in body.ancestors([node.name]):
            message = (
                f"{node.name} of {check.name} reads a size before {ranks[0].name} checks a rank"
            )
            yield Finding("order", message, line)


def _is_about_a_rank(body: Function, node: Node) -> bool:
    """Whether the words of an assert start as those of a pattern's rank do."""
    words = body[node.inputs[1][0]]
    texts = words.attrs["value"].tensor.string_val if words.type == "Const" else ()
    return any(text.endswith(_RANK_WORDS) and b" must " not in text for text in texts)


def _of_contract(records: Records, record: Record) -> Iterator[Finding]:
    function = records.function
    if record.op is None:
        return
    if record.op not in function.positions:
        yield Finding("order", f"{record.subject}: its check {record.op} is gone", record.at)
        return
    check, names = function[record.op], records.checked(record)
    if vectorized.REPLACED in check.attrs:
        return
    start = function.positions[check.name] + 1

    def readers(stop: int) -> list[Node]:
        nodes = function.nodes[start : stop + 1]
        return [n for n in nodes if names.keys() & set(n.inputs) and not _serves_a_check(n)]

    # An op after the next run-time check may be tied to that one instead.
    nearby = readers(records.following(record))
    early = [node for node in nearby if _reads_a_size(function, node)]
    # Where a copy stands for the checked value, the original's readers need not wait.
    later = [node for node in nearby if _is_a_tie(node)] or [n for n in nearby if n not in early]
    result = records.results.get(record.scope) if record.kind == "entry" else None
    body = readers(records.positions[result]) if result else []
    for node in _untied(function, check, [*(later if record.kind == "inline" else ()), *body]):
        message = f"{record.subject}: {node.name} does not wait for its check {check.name}"
        yield Finding("order", message, node.line or record.at)
    for node in _untied(function, check, early):
        name = names[node.inputs[0]]
        message = f"{record.subject}: a size of {name} is read before its rank is checked"
        yield Finding("early-read", message, node.line or record.at)


def _reads_a_size(function: Function, node: Node) -> bool:
    """Whether `node` starts `tf.shape(x)[axis]`, where the rank of `x` is unknown."""
    if node.type != "Shape" or function[node.inputs[0][0]].shapes[node.inputs[0][1]] is not None:
        return False
    return any(user.type == "StridedSlice" for user in function.consumers[node.name])


def _is_a_tie(node: Node) -> bool:
    return node.type == "Identity" and _base_name(node) == _TIE


def _serves_a_check(node: Node) -> bool:
    return node.checks_shapes or node.serves_a_value_check or _base_name(node) == "shapes"


def _base_name(node: Node) -> str:
    return node.name.rpartition("/")[2].rstrip("0123456789").rstrip("_")


def _untied(function: Function, check: Node, nodes: Sequence[Node]) -> list[Node]:
    """Those of `nodes` that do not descend from `check`."""
    start = function.positions[check.name]
    stop = max((function.positions[node.name] for node in nodes), default=start)
    descendants = {check.name}
    for node in function.nodes[start + 1 : stop + 1]:
        if not descendants.isdisjoint(node.predecessors):
            descendants.add(node.name)
    return [node for node in dict.fromkeys(nodes) if node.name not in descendants]


def _guards_something(function: Function, node: Node) -> bool:
    """Whether an op waits for `node`, besides those by which a function awaits its effects."""
    results = {name for name, _ in function.results}
    stack, seen = [node], set()
    while stack:
        for user in function.consumers[stack.pop().name]:
            is_link = user.type == "NoOp" or user.is_assert or "AssertGuard" in user.name
            if is_link and user not in seen:
                seen.add(user)
                stack.append(user)
            elif not (is_link or user.name in results or _serves_a_check(user)):
                return True
    return False
