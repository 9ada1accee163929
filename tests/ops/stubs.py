"""Writes the stub that tells editors of `sc.ops`: `python -m tests.ops.stubs`."""

import inspect
import pathlib
from typing import Any

import tensorflow as tf

import tfshapecheck as sc

PATH = pathlib.Path(sc.ops.__file__).with_suffix(".pyi")
VERSION = ".".join(tf.__version__.split(".")[:2])
HEADER = f"""# Written by tests/ops/stubs.py, from the registry and TensorFlow {VERSION}.
# fmt: off
# ruff: noqa: E501
from typing import Any

"""


def declaration(name):
    signature = inspect.signature(getattr(sc.ops, name))
    parameters = [
        one.replace(annotation=Any, default=one.empty if one.default is one.empty else ...)
        for one in signature.parameters.values()
    ]
    typed = str(inspect.Signature(parameters, return_annotation=Any))
    return f"def {name}{typed.replace('Ellipsis', '...')}: ...\n"


def text():
    return HEADER + "".join(map(declaration, sc.ops.__all__))


if __name__ == "__main__":
    PATH.write_text(text())
