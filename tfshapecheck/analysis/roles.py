"""What a node is there for, besides computing."""

from __future__ import annotations

import enum
import os

from tfshapecheck.inference.control_flow import callees
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph import marks


class Role(enum.Enum):
    SHAPE_CHECK = marks.CHECK
    VALUE_CHECK = marks.VALUES
    PART_OF_A_CHECK = marks.PART
    USERS_ASSERT = "user"
    OPS_ASSERT = "op"  # inside one of TensorFlow's functions
    OTHER_ASSERT = "other"  # of an export, which does not say who made it


CHECKS = (Role.SHAPE_CHECK, Role.VALUE_CHECK, Role.PART_OF_A_CHECK)
_BESIDE_AN_ASSERT = {"Assert", "Const", "Identity", "NoOp", "Placeholder"}


def roles(function: Function) -> dict[Node, Role]:
    """For each node that has one."""
    found = {node: role for node in function.nodes if (role := _role(node))}
    for record in function.records:  # format 1 marked no node
        if (node := function.find(record.op or "")) and found.get(node) not in CHECKS:
            has_values = record.level == "all" and any(row.checks_values for row in record.rows)
            found[node] = Role.VALUE_CHECK if has_values else Role.SHAPE_CHECK
    return found


def _role(node: Node) -> Role | None:
    for role in CHECKS:
        if node.attr(role.value):
            return role
    return _author(node) if _is_assert(node) else None


def _is_assert(node: Node) -> bool:
    """`tf.debugging.Assert` puts its op in a cond, unless it prints only strings and int32s."""
    if node.type != "If":
        return node.type == "Assert"
    kinds = {inner.type for branch in callees(node) for inner in branch.listed}
    return "Assert" in kinds and kinds <= _BESIDE_AN_ASSERT


def _author(node: Node) -> Role:
    files = [os.path.basename(file) for file in node.library_files()]
    called = [file in private.ASSERT_FILES for file in files if file not in private.WRAPPER_FILES]
    if not any(called):
        return Role.OTHER_ASSERT
    return Role.USERS_ASSERT if called[-1] else Role.OPS_ASSERT
