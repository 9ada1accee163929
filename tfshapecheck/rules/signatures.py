"""Rules for ops whose shapes can be written as specs."""

from __future__ import annotations

import functools
from typing import Any

from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import NOTHING
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.sizes import terms
from tfshapecheck.rules.calls import Call, ranked
from tfshapecheck.rules.raw import Rule
from tfshapecheck.spec.parser import parse_pattern


def signature(text: str) -> Rule:
    """`text` has the specs of the first inputs, `->`, then those of the outputs, with `;` between.

    An input with no spec may be anything. Besides names and numbers, an output may have:
        `?`    one size that only the data can tell
        `_`    whatever TensorFlow says
        `@2`   the numbers in input 2
        `$2`   the shape of input 2
        `n-1`  one less than `n`
    """
    inputs, outputs = (side.split(";") for side in text.split("->"))

    def rule(need: Constraints, *, call: Call) -> list[Any]:
        rows = [
            Row(f"input {index}", parse_pattern(spec), ranked(call.shape(index)))
            for index, spec in enumerate(inputs)
            if spec.strip()
        ]
        names: Any = {key: one.value for key, one in solve(NOTHING, need, rows).names.items()}
        found = functools.cache(call.found)

        def sizes(word: str) -> Any:
            if word[0] in "@$":
                return ranked((call.sizes if word[0] == "@" else call.shape)(int(word[1:])))
            if word in ("?", "_"):
                return (found() if word == "?" else None,)
            if word.endswith("-1"):
                return (terms.sub(names[word[:-2]], 1),)
            size = int(word) if word.isdigit() else names[word]
            return size if word[0] == "*" else (size,)

        specs = () if need.failed else outputs
        return [tuple(size for word in spec.split() for size in sizes(word)) for spec in specs]

    return rule
