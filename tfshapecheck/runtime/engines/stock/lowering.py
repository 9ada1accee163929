"""The steps of a program as stock TensorFlow ops."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence

from tfshapecheck.core.programs.program import Program
from tfshapecheck.core.sizes.terms import EACH, UNKNOWN_LENGTH
from tfshapecheck.runtime.graph.definitions import BOOL, INT32, INT64, Definition, output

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
_PADDING = 8
_DIVISIONS = {"div": "FloorDiv", "mod": "FloorMod"}
_REDUCTIONS = {"sum": "Sum", "product": "Prod"}


class Lowering:
    """Adds the nodes for a step when it is first asked for. No node can fail, whatever it gets."""

    def __init__(self, program: Program, definition: Definition) -> None:
        self._steps = program.steps
        self._ranks = dict(program.ranks)
        self.out = definition
        self._tensors: dict[int, str] = {}
        self._unpacked: dict[int, str] = {}
        # For each comparison of vectors: whether their lengths agree, and which entries do.
        self.agreements: dict[int, tuple[str, str]] = {}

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

    def all_hold(self, conditions: Sequence[int]) -> str:
        """Whether all `conditions` do. The plain equalities among them take four nodes in all."""
        pairs: dict[int, int] = {}
        others = []
        for condition in conditions:
            if (pair := self.plain_equality(condition)) and pair[0] not in pairs:
                pairs[pair[0]] = pair[1]
            else:
                others.append(self.tensor(condition))
        return self._connect("all", [*([self._all_equal(pairs)] if pairs else []), *others])

    def plain_equality(self, condition: int) -> tuple[int, ...] | None:
        """The sides, if each is a constant or a size of an input whose rank is known or checked."""
        op, sides = self._steps[condition]
        is_plain = op == "eq" and all(
            self._steps[side].op == "const" or self._element(side, self._ranks) for side in sides
        )
        return sides if is_plain else None

    def _all_equal(self, pairs: Mapping[int, int]) -> str:
        """Lays all the sizes out in one vector, and compares it with a shuffled copy."""
        steps, out = self._steps, self.out
        sizes = dict.fromkeys((*pairs, *pairs.values()))
        constants = [size for size in sizes if steps[size].op == "const"]
        dims = {size: found for size in sizes if (found := self._element(size, self._ranks))}
        lengths = {v: self._ranks.get(v, steps[v].args[1]) for v, _ in dims.values()}
        *starts, end = itertools.accumulate(lengths.values(), initial=len(constants))
        start_of = dict(zip(lengths, starts, strict=True))
        position = {size: index for index, size in enumerate(constants)}
        position |= {size: start_of[vector] + axis for size, (vector, axis) in dims.items()}
        parts = [out.constant(tuple(steps[c].args[0] for c in constants))] if constants else []
        table = self.concat(*parts, *map(self.tensor, lengths))
        if self._ranks.keys() & lengths:  # a wrong rank must fail in its own check, not in here
            padded = self.concat(table, out.constant((0,) * end))
            table = self._slice(padded, out.constant((0,)), out.constant((end,)))
        partner = {position[a]: position[b] for a, b in pairs.items()}
        indices = out.constant(tuple(partner.get(index, index) for index in range(end)), INT32)
        types = {"Tparams": INT64, "Tindices": INT32, "Taxis": INT32}
        # Not Gather, which takes XLA twenty times as long to compile.
        copy = out.apply("GatherV2", table, indices, out.constant(0, INT32), of=None, types=types)
        return self.every(out.apply("Equal", table, copy))

    def _element(self, index: int, ranks: Mapping[int, int] = {}) -> tuple[int, int] | None:
        """For a size of an input whose rank is known, or in `ranks`: that input, and the axis."""
        op, args = self._steps[index]
        if op == "dim":
            vector, axis = (self._steps[arg] for arg in args)
            if vector.op == "vector" and axis.op == "const":
                length = ranks.get(args[0], vector.args[1])
                if length != UNKNOWN_LENGTH and -length <= axis.args[0] < length:
                    return args[0], axis.args[0] % length
        return None

    def search(self, index: int) -> tuple[int, ...] | None:
        """If a step finds the first entry of a vector whose flag is set: those two vectors."""
        op, args = self._steps[index]
        if op == "dim" and self._steps[args[1]] == ("const", (0,)):
            op, vectors = self._steps[args[0]]
            return vectors if op == "compress" else None
        return None

    def _operands(self, index: int) -> Sequence[int]:
        operands = self._steps[index].operands
        return operands[:1] if self._element(index) else self.search(index) or operands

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
        operands = [self._tensors[arg] for arg in self._operands(index)]
        if self.search(index):  # `compress` would take the square of this time
            kept, places = self._kept(*operands)
            return self._sum_where(out.constant(0), places, out.apply("Mul", operands[0], kept))
        if op in _DIRECT:
            return out.apply(_DIRECT[op], *operands)
        match op, operands:
            case "div" | "mod", [a, b]:
                return self._divide(op, a, b, may_be_zero=self._steps[args[1]].op != "const")
            case "not", [a]:
                return out.apply("LogicalNot", a, of=None)
            case "all" | "any", _:
                return self._connect(op, operands)
            case "rank", [a]:
                return self._length(a)
            case "pack", _:
                return self._pack(*operands)
            case "concat", _:
                return self.concat(*operands)
            case "part", [a, start, stop]:
                return self._slice(a, self._pack(start), self._pack(stop))
            case "dim", [a, _] if self._steps[args[1]].op == "const":
                return self._fixed_dim(a, self._steps[args[1]].args[0])
            case "dim", [a, position]:
                return self._dim(a, position)
            case "repeat", [size, times]:
                return self._repeat(size, out.apply("Maximum", times, out.constant(0)))
            case "differences", [a]:
                later = self._slice(a, out.constant((1,)), self._pack(self._length(a)))
                return out.apply(
                    "Sub", later, self._slice(a, out.constant((0,)), out.constant((-1,)))
                )
            case "broadcast", [a, b]:
                a, b = self._aligned(a, b)
                return out.apply("SelectV2", out.apply("Equal", a, out.constant(1)), b, a)
            case "same" | "fits", [a, b]:
                lengths, entries = self.agreements[index] = self._agreement(op, a, b)
                return self._connect("all", [lengths, self.every(entries)])
        return self._lower_vector_step(op, operands)

    def _lower_vector_step(self, op: str, operands: Sequence[str]) -> str:
        """Uses no op whose output's length XLA would have to treat as dynamic."""
        out = self.out
        match op, operands:
            case "sum" | "product", [a]:
                return out.apply(_REDUCTIONS[op], a, out.constant(0, INT32))
            case "iota", [count]:
                return self._iota(count)
            case "gather", [a, indices]:
                return self._gather(a, indices)
            case "counts", [a, count]:
                return self._sum_by(a, count, out.constant(1))
            case "compress", [a, flags]:
                kept, places = self._kept(a, flags)
                count = out.apply("Sum", kept, out.constant(0, INT32))
                return self._sum_by(places, count, out.apply("Mul", a, kept))
            case _, [a, b] if op in EACH:
                op, b = op.removeprefix("each_"), self._like(a, b)
                if op in _DIVISIONS:
                    return self._divide(op, a, b, may_be_zero=True)
                result = out.apply(_DIRECT[op], a, b)
                return self._number(result) if op in ("eq", "le") else result
        raise AssertionError(f"unknown step {op}")

    def _kept(self, vector: str, flags: str) -> tuple[str, str]:
        """For each entry of `vector`: 1 if its flag is set, and its place among those that are."""
        out = self.out
        kept = self._number(out.apply("NotEqual", self._like(vector, flags), out.constant(0)))
        counts = out.apply("Cumsum", kept, out.constant(0, INT32))
        return kept, out.apply("Sub", counts, out.constant(1))

    def _divide(self, op: str, a: str, b: str, may_be_zero: bool) -> str:
        out = self.out
        if not may_be_zero:
            return out.apply(_DIVISIONS[op], a, b)
        zero = out.constant(0)
        by_zero = out.apply("Equal", b, zero)
        result = out.apply(_DIVISIONS[op], a, out.apply("SelectV2", by_zero, out.constant(1), b))
        return out.apply("SelectV2", by_zero, zero, result)

    def _iota(self, count: str) -> str:
        out = self.out
        zero = out.constant(0)
        bounds = zero, out.apply("Maximum", count, zero), out.constant(1)
        return out.apply("Range", *bounds, of=None, types={"Tidx": INT64})

    def _gather(self, vector: str, indices: str) -> str:
        out = self.out
        length = self._length(vector)
        wrapped = out.apply("AddV2", indices, length)
        wanted = out.apply(
            "SelectV2", out.apply("Less", indices, out.constant(0)), wrapped, indices
        )
        return self._sum_where(wanted, self._iota(length), vector)

    def _like(self, model: str, vector: str) -> str:
        """`vector`, cut or filled with zeros to the length of `model`."""
        length = self._length(model)
        filled = self.concat(vector, self._repeat(self.out.constant(0), length))
        return self._slice(filled, self.out.constant((0,)), self._pack(length))

    def _sum_by(self, places: str, count: str, values: str) -> str:
        return self._sum_where(self._iota(count), places, values)

    def _sum_where(self, wanted: str, keys: str, values: str) -> str:
        """For each of `wanted`, the sum of the `values` that have it as their key."""
        out = self.out
        last = out.constant(-1, INT32)
        matches = out.apply("Equal", out.apply("ExpandDims", wanted, last), keys)
        return out.apply("Sum", out.apply("Mul", self._number(matches), values), last)

    def _number(self, flags: str) -> str:
        return self.out.apply("Cast", flags, of=None, types={"SrcT": BOOL, "DstT": INT64})

    def _fixed_dim(self, vector: str, axis: int) -> str:
        """`_dim` in two nodes, of which Grappler shares one among the axes of a vector."""
        if abs(axis) >= _PADDING:
            return self._dim(vector, self.out.constant(axis))
        zeros = self.out.constant((0,) * _PADDING)
        padded = self.concat(vector, zeros) if axis >= 0 else self.concat(zeros, vector)
        start, stop = (self.out.constant((n,)) for n in (axis, axis + 1))
        return self._slice(padded, start, stop, shrink_axis_mask=1)

    def _dim(self, vector: str, axis: str) -> str:
        out = self.out
        zero, length = out.constant(0), self._length(vector)
        # With a 0 at each end, an axis out of range reads one of those.
        padded = self.concat(out.constant((0,)), vector, out.constant((0,)))
        from_left = out.apply(
            "SelectV2", out.apply("Less", axis, zero), out.apply("AddV2", axis, length), axis
        )
        clipped = out.apply("Minimum", out.apply("Maximum", from_left, out.constant(-1)), length)
        start, stop = (self._pack(out.apply("AddV2", clipped, out.constant(n))) for n in (1, 2))
        return self._slice(padded, start, stop, shrink_axis_mask=1)

    def _aligned(self, *vectors: str) -> list[str]:
        """The vectors, filled with ones on the left to the same length."""
        out, lengths = self.out, [self._length(vector) for vector in vectors]
        longest = out.apply("Maximum", *lengths)
        return [
            self.concat(self._repeat(out.constant(1), out.apply("Sub", longest, length)), vector)
            for vector, length in zip(vectors, lengths, strict=True)
        ]

    def _agreement(self, op: str, a: str, b: str) -> tuple[str, str]:
        out = self.out
        lengths = out.apply("Equal" if op == "same" else "LessEqual", *map(self._length, (a, b)))
        a, b = self._aligned(a, b)
        entries = out.apply("Equal", a, b)
        if op == "fits":
            entries = self._connect("any", [entries, out.apply("Equal", a, out.constant(1))])
        return lengths, entries

    def _connect(self, op: str, conditions: Sequence[str]) -> str:
        if op == "all" and len(conditions) > 3:
            return self.every(self.out.apply("Pack", *conditions, of=BOOL, N=len(conditions)))
        name = "LogicalAnd" if op == "all" else "LogicalOr"
        return functools.reduce(lambda a, b: self.out.apply(name, a, b, of=None), conditions)

    def every(self, flags: str) -> str:
        return self.out.apply("All", flags, self.out.constant(0, INT32), of=None)

    def _length(self, vector: str) -> str:
        return self.out.apply("Size", vector, types={"out_type": INT64})

    def _pack(self, *sizes: str) -> str:
        return self.out.apply("Pack", *sizes, N=len(sizes)) if sizes else self.out.constant(())

    def concat(self, *vectors: str, of: int = INT64) -> str:
        if len(vectors) == 1:
            return vectors[0]
        return self.out.apply(
            "ConcatV2", *vectors, self.out.constant(0, INT32), of=of, N=len(vectors)
        )

    def _repeat(self, size: str, count: str) -> str:
        return self.out.apply("Fill", self._pack(count), size, types={"index_type": INT64})

    def _slice(self, vector: str, start: str, stop: str, **masks: int) -> str:
        bounds = start, stop, self.out.constant((1,))
        return self.out.apply("StridedSlice", vector, *bounds, types={"Index": INT64}, **masks)
