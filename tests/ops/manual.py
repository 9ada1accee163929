"""Writes the tables of docs/ops.md: `python -m tests.ops.manual`.

An op's preconditions are the demands that its rule makes of the random calls in `samples`.
"""

import collections
import pathlib
import re

from tests.ops.samples import CHECKED, made, pairs, spread
from tests.ops.stricter import STRICTER
from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.ops._checked import CheckedOp
from tfshapecheck.ops._table import OPS
from tfshapecheck.rules.registry import FUNCTIONS
from tfshapecheck.runtime.reading.observe import Observer

PAGE = pathlib.Path(__file__).parents[2] / "docs/ops.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Recorder(Constraints):
    """Keeps every demand, proved or not, by argument."""

    def __init__(self):
        super().__init__()
        self.demands = {}

    def require(self, condition, *words, **details):
        argument, _, demand, *_ = words
        self.demands.setdefault(re.sub(r"\[\d+\]", "[i]", argument), {})[demand] = None
        return super().require(condition, *words, **details)


def preconditions(name):
    if name not in CHECKED:
        return ("none",)
    op, need = CheckedOp(name, OPS[name]), Recorder()
    for call, _ in pairs(name, 40):
        op.rule(need, **op.read(op.bind(*spread(made(call))), Observer(Constraints())))
    lines = [
        f"`{argument}` must {'; '.join(demands)}." for argument, demands in need.demands.items()
    ]
    for one in {one.argument: one for one in need.ranges}.values():
        kind = "in range and distinct" if one.distinct else "in range"
        lines.append(f"The values of `{one.argument}` must be {kind}.")
    return tuple(line.replace("*", r"\*") for line in lines)


def table(demands):
    """Ops with the same demands share a row. A long demand that many rows hold gets its own."""
    counts = collections.Counter(line for lines in set(demands.values()) for line in lines)
    shared = {line for line, count in counts.items() if count > 2 and len(line) > 80}
    owners, rows = collections.defaultdict(list), collections.defaultdict(list)
    for name, lines in demands.items():
        rows[tuple(line for line in lines if line not in shared)].append(name)
        for line in filter(shared.__contains__, lines):
            owners[line].append(name)
    for lines, names in [*(([line], names) for line, names in owners.items()), *rows.items()]:
        yield f"| {', '.join(f'`{name}`' for name in names)} | {'<br>'.join(lines)} |"


def ops_tables():
    lines = []
    for family in dict.fromkeys(one.family for one in FUNCTIONS.values()):
        entries = {name: one for name, one in FUNCTIONS.items() if one.family == family}
        first_names = {entry.rule: name for name, entry in reversed(entries.items())}
        by_rule = {rule: preconditions(name) for rule, name in first_names.items()}
        lines += ["", f"### {family}", "", "| Ops | Preconditions |", "|---|---|"]
        lines += table({name: by_rule[entry.rule] for name, entry in entries.items()})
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
