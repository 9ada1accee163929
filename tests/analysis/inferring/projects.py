"""Runs `infer` on a small project, in this process."""

import ast
import io
import runpy
from typing import NamedTuple

from tfshapecheck.analysis.inferring.recording import Recorder
from tfshapecheck.analysis.inferring.sources import Project
from tfshapecheck.commands.infer import conclude


class Outcome(NamedTuple):
    status: int
    diff: bytes
    summary: str


def infer(script, write=True, afterwards=lambda: None):
    with Recorder(Project(script.parent, script)) as recorder:
        runpy.run_path(str(script))
    afterwards()
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    status = conclude(recorder, script.parent, write, out, err)
    return Outcome(status, out.buffer.getvalue(), err.getvalue())


def contracts(path):
    """The arguments of each function's `checked`, by the function's name."""
    functions = [
        n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.FunctionDef)
    ]
    return {
        function.name: text.partition("checked(")[2][:-1].replace("'", '"')
        for function in functions
        for text in map(ast.unparse, function.decorator_list)
        if "checked(" in text
    }
