"""Whether checks and asserts run, and run before what they guard."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from tfshapecheck.analysis.findings import checkpoints
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.roles import CHECKS, Role, sees_data_under_xla
from tfshapecheck.inference.control_flow import callees
from tfshapecheck.inference.graphs import Function, Node, ancestors
from tfshapecheck.inference.records import Kind, Record
from tfshapecheck.runtime.graph.vectorized import REPLACED

Roles = Mapping[Node, Role]


def findings(function: Function, roles: Roles, is_compiled: bool) -> Iterator[Finding]:
    yield from checkpoints.findings(function)
    enforced = [record for record in function.records if record.op]
    starts = [*(function.record_positions[one] for one in enforced), len(function.nodes)]
    for one, following in zip(enforced, starts[1:], strict=True):
        yield from _of_contract(function, roles, one, following)
    by_check = {function.find(record.op or ""): record for record in enforced}
    for node, role in roles.items():
        record = by_check.get(node)
        line = record.location if record else node.line
        if node.attr(REPLACED):
            continue
        if role is Role.SHAPE_CHECK:
            yield from (Finding("order", fault, line) for fault in _faults(function, node))
        elif role is Role.VALUE_CHECK and is_compiled and not sees_data_under_xla(node):
            lead = f"{record.subject}: " if record else ""
            yield Finding("not-enforced", f"{lead}XLA drops the check of a tensor's values", line)
        elif role is Role.USERS_ASSERT and is_compiled:
            yield Finding("dropped-assert", "XLA drops this assert", line)
        elif role is Role.USERS_ASSERT and not _guards_something(function, roles, node):
            message = "nothing waits for this assert, so it races the ops after it"
            yield Finding("untied-assert", message, line)


def has_own_check(function: Function, node: Node, roles: Roles) -> bool:
    """Whether `node` waits for a stock check that no contract has recorded: one of `sc.ops`."""
    checks = [one for one in node.controls if roles.get(one) is Role.SHAPE_CHECK]
    guards = {one.name for one in checks if not sees_data_under_xla(one)}
    return bool(guards and guards - {record.op for record in function.records})


def _faults(function: Function, check: Node) -> Iterator[str]:
    if check not in function.running:
        yield f"{check.name} is pruned, since nothing depends on it"
    for body in callees(check):
        asserts = [node for node in body.nodes if node.type == "Assert"]
        if asserts and asserts[-1] not in body.running:
            yield f"{asserts[-1].name} of {check.name} is pruned"
        for first, second in itertools.pairwise(asserts):  # ranks come first, and then sizes
            if first not in second.controls and first not in ancestors([second]):
                yield f"{second.name} of {check.name} does not wait for {first.name}"


def _of_contract(
    function: Function, roles: Roles, record: Record, following: int
) -> Iterator[Finding]:
    """`following` is the position of the next run-time check, for which an op may wait instead."""
    check, names = function.find(record.op or ""), function.checked(record)
    if check is None:
        yield Finding("order", f"{record.subject}: its check {record.op} is gone", record.location)
        return
    if check.attr(REPLACED):
        return
    ending = function.endings.get(record.scope) if record.kind is Kind.ENTRY else None
    stop = function.record_positions[ending] if ending else following
    descendants = {check}
    for node in function.nodes[function.positions[check] + 1 : stop + 1]:
        read = [names[tensor] for tensor in node.inputs if tensor in names]
        if not descendants.isdisjoint(node.predecessors):
            descendants.add(node)
        elif read and roles.get(node) not in CHECKS and record.kind is not Kind.RESULT:
            line = node.line or record.location
            if _reads_a_size(function, node):
                message = f"a size of {read[0]} is read before its rank is checked"
                yield Finding("early-read", f"{record.subject}: {message}", line)
            else:
                message = f"{node.name} does not wait for its check {check.name}"
                yield Finding("order", f"{record.subject}: {message}", line)


def _reads_a_size(function: Function, node: Node) -> bool:
    """Whether `node` starts `tf.shape(x)[axis]`, where the rank of `x` is unknown."""
    producer, index = node.inputs[0]
    if node.type != "Shape" or producer.outputs[index].shape is not None:
        return False
    return any(user.type == "StridedSlice" for user in function.consumers[node])


def _guards_something(function: Function, roles: Roles, node: Node) -> bool:
    """Whether an op waits for `node`, besides those by which a function awaits its effects."""
    results = {result for result, _ in function.results}
    stack: Sequence[Node] = [node]
    seen = set(stack)
    while stack:
        users = {user for one in stack for user in function.consumers[one]} - seen
        # The cond around an assert hands its condition to an Identity, for others to wait for.
        stack = [
            user
            for user in users
            if user.type == "NoOp"
            or roles.get(user, Role.SHAPE_CHECK) not in CHECKS
            or (user.type == "Identity" and user.inputs[0][0] in roles)
        ]
        if any(user not in roles for user in users - results - set(stack)):
            return True
        seen |= users
    return False
