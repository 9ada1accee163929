"""The slips that can be planted in a file of source: which expression, and what replaces it."""

import ast
import copy
import functools
import itertools
import pathlib
import re
from collections.abc import Iterator
from typing import NamedTuple

AXIS, PERMUTATION, KEEPDIMS, TRANSPOSE = KINDS = (
    "axis",
    "permutation",
    "keepdims",
    "dropped transpose",
)

_REDUCTION = re.compile(r"reduce_\w+|sum|mean|var|max|min|any|all|moments")
_AXIS_IS_SECOND = re.compile(
    rf"{_REDUCTION.pattern}|\w*softmax|expand_dims|squeeze|concat|concatenate|stack|cumsum|argmax"
)
_AXES = (-2, -1, 0, 1, 2)


class Site(NamedTuple):
    """An expression, and each way to spoil it by one kind of slip."""

    path: str
    kind: str
    node: ast.expr
    replacements: tuple[str, ...]

    def source_with(self, replacement: str) -> str:
        """The whole file, in which every line keeps its number."""
        node = self.node
        lines = pathlib.Path(self.path).read_bytes().splitlines(keepends=True)
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = b"".join(lines[node.end_lineno - 1 :])[node.end_col_offset :]
        padding = "\n" * (node.end_lineno - node.lineno)
        return f"{before.decode()}({replacement}{padding}){after.decode()}"


@functools.cache
def sites(path: str) -> list[Site]:
    found = []
    for node in ast.walk(ast.parse(pathlib.Path(path).read_bytes())):
        spoil = {ast.Call: _spoil_call, ast.Subscript: _spoil_index}.get(type(node))
        slips = [(kind, ast.unparse(new)) for kind, new in spoil(node)] if spoil else []
        for kind in dict(slips):
            texts = {text for made, text in slips if made == kind} - {ast.unparse(node)}
            if texts:
                found.append(Site(path, kind, node, tuple(sorted(texts))))
    return found


def _argument(call: ast.Call, *places: str | int) -> tuple[str | int, ast.expr] | None:
    """The first of these keywords and positions that the call fills."""
    given = dict(enumerate(call.args)) | {one.arg: one.value for one in call.keywords}
    return next(((place, given[place]) for place in places if place in given), None)


def _with(call: ast.Call, place: str | int, value: ast.expr) -> ast.Call:
    new = copy.copy(call)
    if isinstance(place, int):
        new.args = [*call.args[:place], value, *call.args[place + 1 :]]
    else:
        new.keywords = [one for one in call.keywords if one.arg != place]
        new.keywords.append(ast.keyword(place, value))
    return new


def _swaps(items: list[ast.expr]) -> Iterator[ast.Tuple]:
    for first, second in itertools.combinations(range(len(items)), 2):
        new = list(items)
        new[first], new[second] = new[second], new[first]
        yield ast.Tuple(new)


def _spoil_call(call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    name = ast.unparse(call.func).rpartition(".")[2]
    axis = _argument(call, "axis", *[1] * bool(_AXIS_IS_SECOND.fullmatch(name)))
    if isinstance(call.func, ast.Name) and name in ("sum", "max", "min"):
        return  # Python's own
    if axis or name.endswith("softmax"):
        for other in _AXES:
            yield AXIS, _with(call, axis[0] if axis else "axis", ast.Constant(other))
    if axis and _REDUCTION.fullmatch(name):
        _, kept = _argument(call, "keepdims") or (None, ast.Constant(False))
        is_literal = isinstance(kept, ast.Constant)
        flipped = ast.Constant(not kept.value) if is_literal else ast.UnaryOp(ast.Not(), kept)
        yield KEEPDIMS, _with(call, "keepdims", flipped)
    if name in ("transpose", "swapaxes", "moveaxis") and (operand := _argument(call, 0, "a", "x")):
        yield TRANSPOSE, operand[1]
        order = _argument(call, "perm", "axes", 1)
        if order and isinstance(order[1], ast.Tuple | ast.List):
            for swapped in _swaps(order[1].elts):
                yield PERMUTATION, _with(call, order[0], swapped)
    if flag := _argument(call, "transpose_a", "transpose_b"):
        yield TRANSPOSE, _with(call, flag[0], ast.Constant(False))


def _spoil_index(index: ast.Subscript) -> Iterator[tuple[str, ast.expr]]:
    """Moves a new axis, as from `mask[:, None, :]` to `mask[:, :, None]`."""
    items = getattr(index.slice, "elts", [])
    if {ast.unparse(item).rpartition(".")[2] for item in items} <= {":", "None", "newaxis"}:
        for swapped in _swaps(items):
            yield AXIS, ast.Subscript(index.value, swapped)
