"""The project's files and functions, and what their text says of a number."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfshapecheck.analysis import locations
from tfshapecheck.runtime import callers

_DISPLAYS = ast.List, ast.Tuple


class Project:
    def __init__(self, root: Path, script: Path | None = None) -> None:
        self._root, self._script = root.resolve(), script and script.resolve()
        self.sources: dict[Path, Source] = {}
        self.source = functools.cache(self._source)

    def _source(self, file: str) -> Source | None:
        path = Path(file).resolve()
        is_own = path.is_relative_to(self._root) and not locations.is_installed(str(path))
        is_test = any(map(path.match, ("test_*.py", "*_test.py", "conftest.py")))
        if not (is_own and callers.is_users(file) and path.is_file()):
            return None
        if path not in self.sources and (path == self._script or not is_test):
            self.sources[path] = Source(path)
        return self.sources.get(path)


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.data = path, path.read_bytes()
        self.tree = ast.parse(self.data)
        self.globals: dict[str, Any] = {}
        self.definitions: dict[int, Definition] = {}  # by each line from a decorator to the `def`
        self.statements: dict[int, Statement] = {}
        self._index(self.tree, None, False)

    def _index(self, parent: ast.AST, owner: Definition | None, is_in_loop: bool) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found = Definition(self, node, parent)
                first = min(one.lineno for one in (node, *node.decorator_list))
                self.definitions |= dict.fromkeys(range(first, node.lineno + 1), found)
                self._index(node, found, False)
            elif isinstance(node, ast.stmt) and not hasattr(node, "body"):
                lines = range(node.lineno, (node.end_lineno or 0) + 1)
                self.statements |= dict.fromkeys(lines, Statement(self, node, owner, is_in_loop))
            elif not isinstance(node, ast.expr):
                self._index(node, owner, is_in_loop or isinstance(node, ast.For | ast.While))

    def number(self, node: ast.AST) -> int | None:
        """The value of a literal, or of a constant such as `WIDTH` that no run computes."""
        if isinstance(node, ast.Name):
            is_fixed = node.id.isupper() and node.id not in self._computed
            value = self.globals.get(node.id) if is_fixed else None
        else:
            value = node.value if isinstance(node, ast.Constant) else None
        return value if type(value) is int else None

    @functools.cached_property
    def _computed(self) -> set[str]:
        plain = [
            one
            for one in self.tree.body
            if not isinstance(one, ast.Assign | ast.AnnAssign)
            or any(isinstance(n, ast.Call | ast.Attribute | ast.Subscript) for n in ast.walk(one))
        ]
        return {name for one in plain for name in _stored(one)}


class Statement:
    def __init__(
        self, source: Source, node: ast.stmt, owner: Definition | None, is_in_loop: bool
    ) -> None:
        self.source, self.node, self.owner, self.is_in_loop = source, node, owner, is_in_loop

    @functools.cached_property
    def names(self) -> set[str]:
        found = (one for one in ast.walk(self.node) if isinstance(one, ast.Name))
        return {one.id for one in found if isinstance(one.ctx, ast.Load)}

    @functools.cached_property
    def displays(self) -> list[list[ast.expr]]:
        return _displays(self.node)

    @functools.cached_property
    def operands(self) -> list[ast.expr]:
        """What may reach an op as one number."""
        kinds = ast.Call, ast.keyword, ast.Slice, ast.BinOp, ast.AugAssign
        parents = [one for one in ast.walk(self.node) if isinstance(one, kinds)]
        children = (child for one in parents for child in ast.iter_child_nodes(one))
        return [one for one in children if isinstance(one, ast.expr)]

    @functools.cached_property
    def reads_shapes(self) -> bool:
        """Whether it may take a size from `x.shape` or `len(x)`, and not from an op."""
        nodes = list(ast.walk(self.node))
        called = [one.func for one in nodes if isinstance(one, ast.Call)]
        read = (one.attr for one in nodes if isinstance(one, ast.Attribute) and one not in called)
        return "shape" in read or "len" in self.names


class Definition:
    def __init__(self, source: Source, node: Any, parent: ast.AST) -> None:
        self.source, self.node, self._parent = source, node, parent
        given = node.args
        positional = [one.arg for one in (*given.posonlyargs, *given.args)]
        self.parameters = [*positional, *(one.arg for one in given.kwonlyargs)]
        defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
        self.defaults = dict(zip(self.parameters, defaults + given.kw_defaults, strict=True))

    @functools.cached_property
    def stored(self) -> set[str]:
        """The variables and the attributes that it assigns."""
        return set(_stored(self.node))

    @functools.cached_property
    def has_contract(self) -> bool:
        """Whether it has ours, or annotations that `checked` would read as one."""
        imported = (one for one in ast.walk(self.source.tree) if isinstance(one, ast.alias))
        names = {"checked", *(one.asname for one in imported if one.name == "checked")}
        decorators = [getattr(one, "func", one) for one in self.node.decorator_list]
        arguments = (one for one in ast.walk(self.node.args) if isinstance(one, ast.arg))
        hints = filter(None, (self.node.returns, *(one.annotation for one in arguments)))
        return any(ast.unparse(one).rpartition(".")[2] in names for one in decorators) or any(
            _is_shape_hint(one) for hint in hints for one in ast.walk(hint)
        )

    @functools.cached_property
    def _assigned_lists(self) -> dict[str, list[list[ast.expr]]]:
        """For `self.w = make([n, self.units])` in its class, the lists on the right."""
        nodes = ast.walk(self._parent) if isinstance(self._parent, ast.ClassDef) else ()
        found: dict[str, list[list[ast.expr]]] = {}
        for one in nodes:
            if isinstance(one, ast.Assign):
                found.setdefault(ast.unparse(one.targets[0]), []).extend(_displays(one.value))
        return found

    def sizes_of(self, weight: str, axis: int, rank: int) -> list[str]:
        """The attributes that may have given a weight such as `self.w` the size of an axis."""
        owner, _, name = weight.rpartition(".")
        lists = [one for one in self._assigned_lists.get(weight, ()) if len(one) == rank]
        written = {ast.unparse(one[axis]).removeprefix(f"{owner}.") for one in lists}
        if not lists and axis == rank - 1 and name in ("kernel", "embeddings"):
            return [f"{owner}.{one}" for one in ("units", "filters", "output_dim")]  # as in Keras
        return [f"{owner}.{one}" for one in written if len(written) == 1]

    @functools.cached_property
    def axis_names(self) -> dict[tuple[str, int], str]:
        """What `b, t = x.shape` or `n = tf.shape(x)[0]` calls a parameter's axes."""
        found: dict[tuple[str, int], str] = {}
        for one in ast.walk(self.node):
            if not isinstance(one, ast.Assign):
                continue
            pairs = [(one.targets[0], one.value)]
            if isinstance(one.targets[0], ast.Tuple) and isinstance(one.value, ast.Tuple):
                pairs = list(zip(one.targets[0].elts, one.value.elts, strict=False))
            for target, value in pairs:
                inner = list(ast.walk(value))
                read = {n.id for n in inner if isinstance(n, ast.Name)} & {*self.parameters}
                if len(read) == 1 and "shape" in ast.unparse(value):
                    found |= {(min(read), at): name for at, name in _axes(target, value)}
        return found


def _axes(target: ast.expr, value: ast.expr) -> Iterator[tuple[int, str]]:
    if isinstance(value, ast.Subscript):
        index = ast.unparse(value.slice)
        if index.removeprefix("-").isdecimal() and isinstance(target, ast.Name):
            yield int(index), target.id
    elif isinstance(target, ast.Tuple) and all(isinstance(n, ast.Name) for n in target.elts):
        yield from enumerate(map(ast.unparse, target.elts))


def _is_shape_hint(node: ast.AST) -> bool:
    is_pair = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple)
    parts = list(map(ast.unparse, node.slice.elts)) if is_pair else []  # type: ignore[attr-defined]
    is_jaxtyping = len(parts) == 2 and "Tensor" in parts[0] and parts[1][0] in "'\""
    return is_jaxtyping or isinstance(node, ast.Call)


def _stored(node: ast.AST) -> Iterator[str]:
    for one in ast.walk(node):
        if isinstance(one, ast.Name | ast.Attribute) and isinstance(one.ctx, ast.Store):
            yield ast.unparse(one)


def _displays(node: ast.AST) -> list[list[ast.expr]]:
    """The items of each list or tuple that is written out, row by row if it is a table."""
    lists = [n for n in ast.walk(node) if isinstance(n, _DISPLAYS) and isinstance(n.ctx, ast.Load)]
    rows = [[n for row in one.elts for n in getattr(row, "elts", [row])] for one in lists]
    return [one for one in rows if not any(isinstance(n, ast.Starred) for n in one)]
