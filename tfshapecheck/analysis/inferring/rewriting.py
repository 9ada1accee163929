"""Puts contracts into a file's text, and changes nothing else in it."""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping
from typing import Any

import libcst as cst
from libcst import matchers

from tfshapecheck.analysis.inferring.merging import Wrapped
from tfshapecheck.analysis.inferring.naming import Contract
from tfshapecheck.analysis.inferring.sources import Definition, Source
from tfshapecheck.core.errors import one_line
from tfshapecheck.spec.contract import RESULT

_WIDTH = 88
_PACKAGE = "tfshapecheck"


def rewritten(source: Source, contracts: Mapping[Definition, Contract]) -> bytes:
    """Raises `ValueError` if the file would not come back as it is."""
    try:
        module = cst.parse_module(source.data)
    except (cst.ParserSyntaxError, SyntaxError) as error:
        raise ValueError(f"libcst cannot read it ({one_line(error)})") from None
    if module.bytes != source.data:
        raise ValueError("libcst would change other parts of it")
    first = min(one.node.lineno for one in contracts)
    alias, is_imported = _alias(source.tree, first)
    # Both trees list the definitions in the order of the text.
    order = sorted(set(source.definitions.values()), key=lambda one: one.node.lineno)
    changed = module.visit(_Decorating(module, alias, [(one, contracts.get(one)) for one in order]))
    return (changed if is_imported else _with_import(changed, alias)).bytes


class _Decorating(cst.CSTTransformer):
    def __init__(self, module: cst.Module, alias: str, order: list[Any]) -> None:
        self._module, self._alias = module, alias
        self._waiting, self._open = order[::-1], list[Any]()

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        self._open.append(self._waiting.pop())

    def leave_FunctionDef(self, original_node: Any, updated_node: Any) -> Any:
        definition, contract = self._open.pop()
        if not contract:
            return updated_node
        module, room = self._module, _WIDTH - definition.node.col_offset
        text = decorator(contract, self._alias, room, module.default_indent)
        text = text.replace("\n", module.default_newline)
        added = cst.Decorator(cst.parse_expression(text, module.config_for_parsing))
        # Innermost, it sees the arguments that the body was seen to get.
        return updated_node.with_changes(decorators=[*updated_node.decorators, added])


def decorator(contract: Contract, alias: str, room: int = _WIDTH, indent: str = "    ") -> str:
    def code(spec: Any) -> str:
        if isinstance(spec, Wrapped):
            return f"{alias}.{spec.by}({code(spec.spec)})"
        if isinstance(spec, dict):
            return f"{{{', '.join(f'{_key(key)}: {code(one)}' for key, one in spec.items())}}}"
        if isinstance(spec, tuple):
            return f"({', '.join(map(code, spec))}{',' * (len(spec) == 1)})"
        return "None" if spec is None else f'"{spec}"'

    specs = dict(contract.specs)
    clashing = {name: specs.pop(name) for name in ("returns", "where") if name in specs}
    parts = [code(clashing)] * bool(clashing)
    parts += [f"{'returns' if name == RESULT else name}={code(one)}" for name, one in specs.items()]
    if where := ", ".join(map(code, contract.where)):
        parts.append(f"where=[{where}]" if contract.where[1:] else f"where={where}")
    start, line = f"{alias}.checked(", ", ".join(parts)
    if len(start + line) + 2 <= room:
        return f"{start}{line})"
    rows = [line] if len(indent + line) <= room else [f"{one}," for one in parts]
    return "".join([start, *(f"\n{indent}{one}" for one in rows), "\n)"])


def _key(key: str) -> str:
    """In ASCII, which any encoding can hold."""
    return json.dumps(key) if key.isascii() else ascii(key)


def _alias(tree: ast.Module, before: int) -> tuple[str, bool]:
    """What the file calls this package, and whether it has imported it by that line."""
    stored: set[object] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            stored.add(node.name != _PACKAGE and (node.asname or node.name))
        elif not isinstance(getattr(node, "ctx", None), ast.Load):
            stored.update(getattr(node, field, None) for field in ("id", "arg", "name"))
    for node in tree.body:
        for one in node.names if isinstance(node, ast.Import) and node.lineno < before else ():
            if one.name == _PACKAGE and (one.asname or one.name) not in stored:
                return one.asname or one.name, True
    return (_PACKAGE if "sc" in stored else "sc"), False


def _with_import(module: cst.Module, alias: str) -> cst.Module:
    """After the last import above the first function."""
    body: list[Any] = list(module.body)
    at = int(module.get_docstring() is not None)
    for index, line in enumerate(body):
        if matchers.findall(line, matchers.FunctionDef()):
            break
        # A script may set TensorFlow up between its imports, and `sc` is first used below them.
        if isinstance(line, cst.SimpleStatementLine) and isinstance(
            line.body[0], cst.Import | cst.ImportFrom
        ):
            at = index + 1
    added = cst.parse_statement(f"import {_PACKAGE}{f' as {alias}' * (alias != _PACKAGE)}")
    return module.with_changes(body=[*body[:at], added, *body[at:]])
