"""How many run-time shape checks a graph holds."""

from typing import Any

from tfshapecheck.inference.control_flow import callees
from tfshapecheck.inference.graphs import Function
from tfshapecheck.runtime.graph import marks
from tfshapecheck.runtime.graph.views import LiveFunction


def run_time_checks(concrete: Any) -> int:
    """In the function, and in all that it calls."""
    return _count(LiveFunction(concrete.graph))


def _count(function: Function) -> int:
    return sum(
        node.attr(marks.CHECK) or sum(map(_count, callees(node))) for node in function.listed
    )
