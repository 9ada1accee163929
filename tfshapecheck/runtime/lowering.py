"""The steps of a program as stock TensorFlow ops."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from tfshapecheck.core.program import Program
from tfshapecheck.core.terms import UNKNOWN_LENGTH
from tfshapecheck.runtime.definitions import INT32, INT64, Definition, output

_DIRECT = {
    "add": "AddV2",
    "sub": "Sub",
    "mul": "Mul",
    "min": "Minimum",
    "max": "Maximum",
    "select": "SelectV2",
    "eq": "Equal",
    "le": "LessEqual",
}


class Lowering:
    """Adds the nodes for a step when it is first asked for. No node can fail, whatever it gets."""

    def __init__(self, program: Program, definition: Definition) -> None:
        self._steps = program.steps
        self.out = definition
        self._tensors: dict[int, str] = {}
        self._unpacked: dict[int, str] = {}

    def tensor(self, index: int) -> str:
        # Operands come before their users, so a sorted pass needs no recursion.
        needed, stack = set(), [index]
        while stack:
            if (step := stack.pop()) not in self._tensors and step not in needed:
                needed.add(step)
                stack += self._operands(step)
        for step in sorted(needed):
            self._tensors[step] = self._lower(step)
        return self._tensors[index]

    def compare(self, actual: Sequence[int], expected: Sequence[int]) -> tuple[str, str, str]:
        """Both lists of plain sizes as vectors, and whether they are equal: five nodes in all."""
        elements = {size: self._element(size) for size in (*actual, *expected)}
        constants = [size for size, element in elements.items() if element is None]
        vectors = list(dict.fromkeys(element[0] for element in elements.values() if element))
        *starts, end = itertools.accumulate((self._steps[v].args[1] for v in vectors), initial=0)
        start_of = dict(zip(vectors, starts, strict=True))
        position = {size: end + offset for offset, size in enumerate(constants)}
        position |= {size: start_of[e[0]] + e[1] for size, e in elements.items() if e}
        parts = [self.tensor(vector) for vector in vectors]
        if constants:
            parts.append(self.out.constant(tuple(self._steps[c].args[0] for c in constants)))
        table, types = self._concat(*parts), {"Tparams": INT64, "Tindices": INT32}
        indices = (
            self.out.constant(tuple(position[s] for s in one), INT32) for one in (actual, expected)
        )
        a, b = (self.out.apply("Gather", table, index, of=None, types=types) for index in indices)
        return a, b, self._every(self.out.apply("Equal", a, b))

    def _element(self, index: int) -> tuple[int, int] | None:
        """For a size of an input whose rank is known: that input's step, and the axis."""
        op, args = self._steps[index]
        if op == "dim":
            vector, axis = (self._steps[arg] for arg in args)
            if vector.op == "vector" and vector.args[1] != UNKNOWN_LENGTH and axis.op == "const":
                length = vector.args[1]
                return (
                    (args[0], axis.args[0] % length) if -length <= axis.args[0] < length else None
                )
        return None

    def _operands(self, index: int) -> Sequence[int]:
        op, args = self._steps[index]
        return (
            ()
            if op in ("const", "scalar", "vector")
            else args[:1]
            if self._element(index)
            else args
        )

    def _lower(self, index: int) -> str:
        out = self.out
        op, args = self._steps[index]
        if op == "const":
            return out.constant(args[0])
        if op in ("scalar", "vector"):
            return out.inputs[args[0]]
        if element := self._element(index):
            vector, axis = element
            if vector not in self._unpacked:
                count = self._steps[vector].args[1]
                whole = self._tensors[vector]
                self._unpacked[vector] = out.node("Unpack", whole, types={"T": INT64}, num=count)
            return output(self._unpacked[vector], "Unpack", axis)
        operands = [self._tensors[arg] for arg in args]
        if op in _DIRECT:
            return out.apply(_DIRECT[op], *operands)
        match op, operands:
            case "div" | "mod", [a, b]:
                name = "FloorDiv" if op == "div" else "FloorMod"
                if self._steps[args[1]].op == "const":
                    return out.apply(name, a, b)
                zero = out.constant(0)
                by_zero = out.apply("Equal", b, zero)
                result = out.apply(name, a, out.apply("SelectV2", by_zero, out.constant(1), b))
                return out.apply("SelectV2", by_zero, zero, result)
            case "not", [a]:
                return out.apply("LogicalNot", a, of=None)
            case "all" | "any", _:
                return self._connect(op, operands)
            case "rank", [a]:
                return self._length(a)
            case "pack", _:
                return self._pack(*operands)
            case "concat", _:
                return self._concat(*operands)
            case "part", [a, start, stop]:
                return self._slice(a, self._pack(start), self._pack(stop))
            case "dim", [a, position]:
                return self._dim(a, position)
            case "repeat", [size, times]:
                return self._repeat(size, out.apply("Maximum", times, out.constant(0)))
            case "differences", [a]:
                later = self._slice(a, out.constant((1,)), self._pack(self._length(a)))
                return out.apply(
                    "Sub", later, self._slice(a, out.constant((0,)), out.constant((-1,)))
                )
            case "same" | "fits" | "broadcast", [a, b]:
                return self._compare(op, a, b)
        raise AssertionError(f"unknown step {op}")

    def _dim(self, vector: str, axis: str) -> str:
        out = self.out
        zero, length = out.constant(0), self._length(vector)
        # With a 0 at each end, an axis out of range reads one of those.
        padded = self._concat(out.constant((0,)), vector, out.constant((0,)))
        from_left = out.apply(
            "SelectV2", out.apply("Less", axis, zero), out.apply("AddV2", axis, length), axis
        )
        clipped = out.apply("Minimum", out.apply("Maximum", from_left, out.constant(-1)), length)
        start, stop = (self._pack(out.apply("AddV2", clipped, out.constant(n))) for n in (1, 2))
        return self._slice(padded, start, stop, shrink_axis_mask=1)

    def _compare(self, op: str, a: str, b: str) -> str:
        out = self.out
        one, lengths = out.constant(1), (self._length(a), self._length(b))
        longest = out.apply("Maximum", *lengths)
        a, b = (
            self._concat(self._repeat(one, out.apply("Sub", longest, length)), vector)
            for vector, length in zip((a, b), lengths, strict=True)
        )
        if op == "broadcast":
            return out.apply("SelectV2", out.apply("Equal", a, one), b, a)
        agree = out.apply("Equal", a, b)
        if op == "fits":
            agree = self._connect("any", [agree, out.apply("Equal", a, one)])
        ranks = out.apply("Equal" if op == "same" else "LessEqual", *lengths)
        return self._connect("all", [ranks, self._every(agree)])

    def _connect(self, op: str, conditions: Sequence[str]) -> str:
        name = "LogicalAnd" if op == "all" else "LogicalOr"
        return functools.reduce(lambda a, b: self.out.apply(name, a, b, of=None), conditions)

    def _every(self, flags: str) -> str:
        return self.out.apply("All", flags, self.out.constant(0, INT32), of=None)

    def _length(self, vector: str) -> str:
        return self.out.apply("Size", vector, types={"out_type": INT64})

    def _pack(self, *sizes: str) -> str:
        return self.out.apply("Pack", *sizes, N=len(sizes)) if sizes else self.out.constant(())

    def _concat(self, *vectors: str) -> str:
        if len(vectors) == 1:
            return vectors[0]
        return self.out.apply("ConcatV2", *vectors, self.out.constant(0, INT32), N=len(vectors))

    def _repeat(self, size: str, count: str) -> str:
        return self.out.apply("Fill", self._pack(count), size, types={"index_type": INT64})

    def _slice(self, vector: str, start: str, stop: str, **masks: int) -> str:
        bounds = start, stop, self.out.constant((1,))
        return self.out.apply("StridedSlice", vector, *bounds, types={"Index": INT64}, **masks)
