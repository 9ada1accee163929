"""Runs `infer --write` on copies of real model files, which must then run on other sizes too."""

import ast
import importlib.util
import inspect
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from corpus import models
from corpus.entries import ALIKE, DISTINCT, Entry, Sizes
from tfshapecheck.analysis.inferring.recording import Recorder
from tfshapecheck.analysis.inferring.sources import Project
from tfshapecheck.commands.infer import conclude

USUAL = "transformers/(bart|mistral|segformer)$"  # a pattern may choose others of that library
OTHER_SIZES = DISTINCT, Sizes(b=1, t=1, s=1, h=64, w=32, n=1400), DISTINCT._replace(b=5, t=12, s=9)


def _model(entry: Entry, path: Path) -> Any:
    """A model whose classes come from `path`, as a sibling of their own module."""
    kind = type(entry.model)
    spec = importlib.util.spec_from_file_location(f"{kind.__module__}_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, kind.__name__)(entry.model.config)


def _axes(path: Path) -> list[list[str]]:
    """Those of each contract."""
    calls = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.Call)]
    found = []
    for call in (one for one in calls if ast.unparse(one.func) == "sc.checked"):
        nodes = [n for one in call.keywords if one.arg != "where" for n in ast.walk(one)]
        keys = [key for one in nodes for key in getattr(one, "keys", ())]
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in keys]
        found.append([axis for text in texts if text for axis in text.split()])
    return found


def _try(entry: Entry, folder: Path) -> None:
    path = Path(shutil.copy(inspect.getfile(type(entry.model)), folder / "before.py"))
    with Recorder(Project(folder)) as recorder:
        entry.call(_model(entry, path), entry.example(ALIKE))
    summary = io.StringIO()
    conclude(recorder, folder, True, io.TextIOWrapper(io.BytesIO()), summary)
    print("    " + summary.getvalue().strip().replace("\n", "\n    "))
    contracts = _axes(path)
    axes = [(axis, one) for one in contracts for axis in one]
    named = [(axis, one) for axis, one in axes if axis not in ("_", "...")]
    tied = sum(re.findall(r"\w+", " ".join(one)).count(axis) != 1 for axis, one in named)
    print(f"    Of {len(axes)} axes, {len(named)} have a name or a size, and {tied} are tied.")
    # Under another name, since Python and AutoGraph remember a file's first text.
    model = _model(entry, path.rename(folder / "after.py"))
    traced = tf.function(lambda inputs: entry.call(model, inputs), [entry.specs()])
    for sizes in OTHER_SIZES:
        entry.call(model, entry.example(sizes))
        traced(entry.example(sizes))


def run(only: re.Pattern[str]) -> bool:
    chosen = models.chosen(only if only.pattern else re.compile(USUAL))
    entries = [one for one in chosen if one.name.startswith("transformers/")]
    failed = 0
    for entry in entries:
        print(entry.name)
        with tempfile.TemporaryDirectory() as folder:
            try:
                _try(entry, Path(folder).resolve())
            except Exception as error:  # one model must not hide the others
                print(f"    error: {type(error).__name__}: {str(error)[-1500:]}")
                failed += 1
    print(
        f"{len(entries) - failed} of {len(entries)} files run on other sizes with their contracts."
    )
    return not failed
