"""Writes the tables of docs/ops.md: `python -m tests.ops.manual`.

An op's preconditions are the demands that its rule makes of the random calls in `samples`.
"""

import pathlib
import re

from tests.ops.samples import CHECKED, made, pairs, spread
from tests.ops.stricter import STRICTER
from tfshapecheck.core.constraints import Constraints
from tfshapecheck.ops._checked import CheckedOp
from tfshapecheck.ops._table import FAMILIES, OPS
from tfshapecheck.runtime.observe import Observer

PAGE = pathlib.Path(__file__).parents[2] / "docs/ops.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Recorder(Constraints):
    """Keeps every demand, proved or not, by argument."""

    def __init__(self):
        super().__init__()
        self.demands = {}

    def require(self, condition, argument, must, demand, *facts, **details):
        self.demands.setdefault(re.sub(r"\[\d+\]", "[i]", argument), {})[demand] = None
        return super().require(condition, argument, must, demand, *facts, **details)


def preconditions(name):
    if name not in CHECKED:
        return "none"
    op, need = CheckedOp(name, OPS[name]), Recorder()
    for call, _ in pairs(name, 40):
        op.rule(need, **op.read(op.bind(*spread(made(call))), Observer(Constraints())))
    lines = [
        f"`{argument}` must {'; '.join(demands)}." for argument, demands in need.demands.items()
    ]
    for one in {one.argument: one for one in need.ranges}.values():
        kind = "in range and distinct" if one.distinct else "in range"
        lines.append(f"The values of `{one.argument}` must be {kind}.")
    return "<br>".join(lines).replace("*", r"\*")


def ops_tables():
    lines = []
    for family, entries in FAMILIES.items():
        groups, by_rule = {}, {}
        for name, entry in entries.items():
            if entry.rule not in by_rule:
                by_rule[entry.rule] = preconditions(name)
            groups.setdefault(by_rule[entry.rule], []).append(f"`{name}`")
        lines += ["", f"### {family}", "", "| Ops | Preconditions |", "|---|---|"]
        lines += [f"| {', '.join(names)} | {text} |" for text, names in groups.items()]
    return lines


def stricter_table():
    lines = ["", "| Ops | Call | TensorFlow |", "|---|---|---|"]
    for row in STRICTER:
        names = ", ".join(f"`{name}`" for name in row.ops.split())
        lines.append(f"| {names} | {row.mistake} | {row.tensorflow} |")
    return lines


def refreshed(text):
    tables = {"ops": ops_tables, "stricter": stricter_table}
    return _GENERATED.sub(lambda m: m[1] + "\n".join(tables[m[2]]()) + "\n\n" + m[3], text)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text()))
