"""Rules for ops whose shapes can be written as specs."""

from __future__ import annotations

from typing import Any

from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import NOTHING
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.sizes.terms import Shape
from tfshapecheck.rules.calls import Call, ranked
from tfshapecheck.rules.raw import Rule
from tfshapecheck.spec.parser import parse_pattern


def signature(text: str) -> Rule:
    """`text` has the specs of the first inputs, `->`, then those of the outputs, with `;` between.

    In an output, `?` is one size that only the data can tell, and `@2` is the numbers in input 2.
    """
    inputs, outputs = (side.split(";") for side in text.split("->"))

    def rule(need: Constraints, *, call: Call) -> list[Shape]:
        rows = [
            Row(f"input {index}", parse_pattern(spec), ranked(call.shape(index)))
            for index, spec in enumerate(inputs)
        ]
        names = {key: one.value for key, one in solve(NOTHING, need, rows).names.items()}
        names["?"] = call.found() if "?" in text else 0

        def sizes(word: str) -> Any:
            if word.startswith("@"):
                return call.sizes(int(word[1:]))
            size = int(word) if word.isdigit() else names[word]
            return size if word.startswith("*") else (size,)

        specs = () if need.failed else outputs
        return [tuple(size for word in spec.split() for size in sizes(word)) for spec in specs]

    return rule
