"""Applies the rule of an op that calls no function, and judges what the rule demands."""

from __future__ import annotations

from collections.abc import Sequence

from tfshapecheck.analysis.findings.self_broadcast import with_new_axes
from tfshapecheck.analysis.guesses import BROADCASTS
from tfshapecheck.analysis.judging import Judge
from tfshapecheck.analysis.report import Finding, title
from tfshapecheck.analysis.roles import Role
from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.inference.control_flow import condition_of
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Value
from tfshapecheck.rules.registry import RAW_OPS


class Demands:
    def __init__(self, judge: Judge) -> None:
        self.unfollowed: dict[Node, None] = {}
        self._judge = judge

    def apply(
        self, node: Node, inputs: Sequence[Value], is_running: bool, has_own_check: bool
    ) -> Sequence[Value]:
        """`has_own_check` says that `sc.ops` has checked this op, and that XLA compiles it."""
        judge = self._judge
        outputs, call, is_followed = judge.facts.apply(node, inputs)
        if not is_followed and not _undoes_a_broadcast(node):
            self.unfollowed[node] = None
        if call is None:
            return outputs
        if is_running:
            demands = [*call.need.failed, *call.need.deferred]
            sound = [self._holds(node, inputs, one, has_own_check) for one in demands]
            if RAW_OPS[node.type].rule in BROADCASTS and all(sound):
                judge.self_broadcasts.look(node, inputs)
        return with_new_axes(node, inputs, outputs)

    def take_assert(self, node: Node, role: Role, asserted: Value) -> None:
        """The user's own assert says what is meant. One inside an op is a demand of that op."""
        judge = self._judge
        holds = condition_of(judge.facts, asserted)
        if holds is None:
            return
        if holds is not False and role is Role.OPS_ASSERT and (fault := judge.fault(holds)):
            message = f"the assert {node.name.partition('/Assert')[0]} {fault.reason}"
            judge.report(Finding.at(node, fault.kind, message), fault.key)
        else:
            judge.facts.assume(holds)

    def _holds(
        self, node: Node, inputs: Sequence[Value], constraint: Constraint, has_own_check: bool
    ) -> bool:
        """Judges what an op needs, and from there on supposes it."""
        judge = self._judge
        condition = judge.facts.settled(constraint.condition)
        if condition is True or condition is None:
            return True
        if fault := judge.fault(constraint.condition):
            operands = [fault.naming.text(one.shape) for one in inputs if one.numbers is None]
            message = f"{title(node)} of {' and '.join(operands) or 'sizes'} {fault.reason}"
            if fault.kind == "never" or node.type == "Reshape":
                message += f": {fault.naming.sentence(constraint.words)}"
            judge.report(Finding.at(node, fault.kind, message), fault.key)
            return False
        if has_own_check and judge.facts.origin(condition) is Origin.DATA:
            message = f"XLA cannot check {title(node)}, where a size depends on data"
            judge.report(Finding.at(node, "not-enforced", message))
        judge.facts.assume(condition)
        return True


def _undoes_a_broadcast(node: Node) -> bool:
    """A gradient sums over axes that only a run can tell, and then restores a known shape."""
    source = node.inputs[1][0] if node.type == "Sum" else node
    return source.type == "BroadcastGradientArgs"
