"""What a node is there for, besides computing."""

from __future__ import annotations

import enum
import os

import tensorflow as tf

from tfshapecheck.inference.control_flow import callees
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.engines.native.vectorizing import CHECK_SHAPES, CHECK_VALUES
from tfshapecheck.runtime.graph import marks


class Role(enum.Enum):
    SHAPE_CHECK = marks.CHECK
    VALUE_CHECK = marks.VALUES
    PART_OF_A_CHECK = marks.PART
    USERS_ASSERT = "user"
    OPS_ASSERT = "op"  # inside one of TensorFlow's functions
    OTHER_ASSERT = "other"  # of an export, which does not say who made it


CHECKS = (Role.VALUE_CHECK, Role.SHAPE_CHECK, Role.PART_OF_A_CHECK)  # a node's first mark counts
_BESIDE_AN_ASSERT = {"Assert", "Const", "Identity", "NoOp", "Placeholder"}


def roles(function: Function) -> dict[Node, Role]:
    """For each node that has one."""
    found = {node: role for node in function.nodes if (role := _role(node))}
    for record in function.records:  # format 1 marked no node
        if (node := function.find(record.op or "")) and found.get(node) not in CHECKS:
            has_values = record.level == "all" and any(row.checks_values for row in record.rows)
            found[node] = Role.VALUE_CHECK if has_values else Role.SHAPE_CHECK
    return found


def sees_data_under_xla(check: Node | None) -> bool:
    """The native engine's ops do, since XLA calls them back: on a CPU, from TensorFlow 2.20 on."""
    if check is None or check.type not in (CHECK_SHAPES, CHECK_VALUES):
        return False
    version = tuple(map(int, tf.__version__.split(".")[:2]))
    return version >= (2, 20) and not tf.config.get_visible_devices("GPU")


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
