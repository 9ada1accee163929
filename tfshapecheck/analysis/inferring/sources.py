"""The project's files and functions, and what their text says of a number."""

from __future__ import annotations

import ast
import functools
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
        whole = getattr(self.node, "value", None)  # as in `return a, b`, which no op gets
        parts = whole.elts if isinstance(whole, ast.Tuple) else [self.node]
        return [display for one in parts for display in _displays(one)]

    @functools.cached_property
    def slices(self) -> list[ast.Slice]:
        return [one for one in ast.walk(self.node) if isinstance(one, ast.Slice)]

    def lists(self, count: int) -> bool:
        """Whether it hands a call exactly so many tensors, as in `tf.stack([a, b])`."""
        given = (one.elts for one in self.operands if isinstance(one, _DISPLAYS))
        others = ast.Constant | ast.Starred
        return any(
            len(one) == count and not any(isinstance(n, others) for n in one) for one in given
        )

    @functools.cached_property
    def operands(self) -> list[ast.expr]:
        """What may reach an op as one number."""
        kinds = ast.Call, ast.keyword, ast.Slice
        parents = [one for one in ast.walk(self.node) if isinstance(one, kinds)]
        children = (child for one in parents for child in ast.iter_child_nodes(one))
        return [one for one in children if isinstance(one, ast.expr)]


class Definition:
    def __init__(self, source: Source, node: Any, parent: ast.AST) -> None:
        self.source, self.node, self._parent = source, node, parent
        given = node.args
        positional = [one.arg for one in (*given.posonlyargs, *given.args)]
        self.parameters = [*positional, *(one.arg for one in given.kwonlyargs)]
        defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
        self.defaults = dict(zip(self.parameters, defaults + given.kw_defaults, strict=True))

    @functools.cached_property
    def stored(self) -> dict[str, list[int]]:
        """The variables and the attributes that it assigns, with the lines that do so."""
        return _stored(self.node)

    @functools.cached_property
    def tuple_lengths(self) -> set[int]:
        return {len(one.elts) for one in ast.walk(self.node) if isinstance(one, ast.Tuple)}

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
    def axis_names(self) -> dict[str, tuple[str, int]]:
        """The parameter and the axis of each variable such as those in `b, t = x.shape`."""
        found: dict[str, tuple[str, int]] = {}
        for one in (n for n in ast.walk(self.node) if isinstance(n, ast.Assign)):
            targets = getattr(one.targets[0], "elts", one.targets)
            values = getattr(one.value, "elts", [one.value])
            if not all(isinstance(target, ast.Name) for target in targets):
                continue
            if len(values) == len(targets):
                axes = list(map(self.axis, values))
            else:
                is_start = isinstance(one.value, ast.Subscript) and "[:" in ast.unparse(one.value)
                name = self._shaped(one.value.value if is_start else one.value)  # type: ignore[attr-defined]
                axes = [(name, at) if name else None for at in range(len(targets))]
            pairs = zip(targets, axes, strict=True)
            found |= {n.id: axis for n, axis in pairs if axis and len(self.stored[n.id]) == 1}
        return found

    def axis(self, node: ast.expr) -> tuple[str, int] | None:
        """For `x.shape[1]` or `len(x)`, the parameter and its axis."""
        match node:
            case ast.Subscript(value, index) if name := self._shaped(value):
                text = ast.unparse(index)
                return (name, int(text)) if text.removeprefix("-").isdecimal() else None
            case ast.Call(ast.Name("len"), [one]) if name := self._untouched(one):
                return name, 0
        return None

    def _shaped(self, node: ast.expr) -> str | None:
        """The parameter whose shape this is."""
        match node:
            case ast.Attribute(one, "shape") | ast.Call(ast.Attribute(_, "shape"), [one]):
                return self._untouched(one)
            case ast.Call(ast.Attribute(one, "as_list")):
                return self._shaped(one)
            case ast.Call(ast.Attribute(_, "unstack"), [one]):
                return self._shaped(one)
        return None

    def _untouched(self, node: ast.expr) -> str | None:
        """The name of a parameter that still holds its argument."""
        statement = self.source.statements.get(node.lineno)
        if not (isinstance(node, ast.Name) and node.id in self.parameters and statement):
            return None
        lines = self.stored.get(node.id, ())
        is_later = not statement.is_in_loop and all(n >= statement.node.lineno for n in lines)
        return node.id if statement.owner is self and (is_later or not lines) else None


def _is_shape_hint(node: ast.AST) -> bool:
    is_pair = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple)
    parts = list(map(ast.unparse, node.slice.elts)) if is_pair else []  # type: ignore[attr-defined]
    is_jaxtyping = len(parts) == 2 and "Tensor" in parts[0] and parts[1][0] in "'\""
    return is_jaxtyping or isinstance(node, ast.Call)


def _stored(node: ast.AST) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for one in ast.walk(node):
        if isinstance(one, ast.Name | ast.Attribute) and isinstance(one.ctx, ast.Store):
            found.setdefault(ast.unparse(one), []).append(one.lineno)
    return found


def _displays(node: ast.AST) -> list[list[ast.expr]]:
    """The items of each list or tuple that is written out, row by row if it is a table."""
    lists = [n for n in ast.walk(node) if isinstance(n, _DISPLAYS) and isinstance(n.ctx, ast.Load)]
    rows = [[n for row in one.elts for n in getattr(row, "elts", [row])] for one in lists]
    return [one for one in rows if not any(isinstance(n, ast.Starred) for n in one)]
