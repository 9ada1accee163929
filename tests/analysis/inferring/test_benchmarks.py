"""The benchmark's models, stripped of their contracts, get nearly as good ones from one run."""

import ast
import functools
import inspect
import pathlib
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.analysis.inferring.projects import infer

FOLDER = pathlib.Path(__file__).parents[3] / "benchmarks"
MODELS = {"transformer": "blocks=1", "unet": "", "decoder": "blocks=1"}
# Batch, length and width are all 16.
RUN = """
import tensorflow as tf
from stripped import decoder, transformer, unet
transformer.transformer(1)(tf.zeros([16, 16], tf.int32), tf.ones([16, 16], tf.bool))
unet.unet()(tf.ones([16, 16, 16, 3]), tf.ones([16, 16, 16]))
decoder.decoder(1)(tf.zeros([16], tf.int32), tf.ones([16, 16, 16]))
"""


def other_sizes(package, b=3, t=7):
    transformer, unet, decoder = (sys.modules[f"{package}.{name}"] for name in MODELS)
    yield transformer.transformer(2), (tf.zeros([b, t], tf.int32), tf.ones([b, t], tf.bool))
    yield unet.unet(), (tf.ones([b, 32, 48, 3]), tf.ones([b, 32, 48]))
    yield decoder.decoder(2), (tf.zeros([b], tf.int32), tf.ones([b, t, 16]))


def copy_models(folder, is_stripped):
    folder.mkdir()
    for name in MODELS:
        text = (FOLDER / f"{name}.py").read_text().replace("benchmarks.", f"{folder.name}.")
        tree = ast.parse(
            text.replace("12, 128, 4,", "12, 16, 4,").replace("= 4, 8, 5", "= 4, 16, 5")
        )
        for node in ast.walk(tree) if is_stripped else ():
            if isinstance(node, ast.FunctionDef):
                node.decorator_list = []
        (folder / f"{name}.py").write_text(ast.unparse(tree))


class Entered(Exception):
    pass


def spied(package, monkeypatch):
    """For each function: its contract on an empty body, and the arguments of its first call."""
    found, checked = {}, sc.checked

    def spy(**specs):
        def decorate(function):
            @functools.wraps(function)
            def empty(*_):
                raise Entered

            @functools.wraps(function)
            def noting(*arguments):
                key = inspect.getmodule(function).__name__.rpartition(".")[2], function.__name__
                found.setdefault(key, (checked(**specs)(empty), arguments))
                return function(*arguments)

            return checked(**specs)(noting)

        return decorate

    with monkeypatch.context() as patch:
        patch.setattr(sc, "checked", spy)
        for name in MODELS:
            sys.modules.pop(f"{package}.{name}", None)
        for name in MODELS:
            __import__(f"{package}.{name}")
        for model, inputs in other_sizes(package):
            model(*inputs)
    return found


def bad_inputs(arguments):
    """Each tensor with an axis longer, of size 1, dropped or added, or with two swapped."""
    leaves = tf.nest.flatten(arguments)
    for index, leaf in enumerate(leaves):
        shape, shapes = tuple(getattr(leaf, "shape", ())), set()
        for at, size in enumerate(shape):
            before, after = shape[:at], shape[at + 1 :]
            shapes |= {(*before, *new, *after) for new in ([size + 1], [1], [], [size, 1])}
            shapes.add((*before, *after[:1], size, *after[1:]))
        for new in sorted(shapes - {shape}):
            changed = [*leaves[:index], np.broadcast_to(0.0, new), *leaves[index + 1 :]]
            yield tf.nest.pack_sequence_as(arguments, changed)


def rejects(function, arguments):
    with pytest.raises((sc.ShapeError, Entered)) as caught:
        function(*arguments)
    return caught.type is not Entered


def test_inferred_contracts_match_the_originals(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    copy_models(tmp_path / "original", is_stripped=False)
    copy_models(tmp_path / "stripped", is_stripped=True)
    (tmp_path / "run.py").write_text(RUN)
    summary = infer(tmp_path / "run.py").summary
    original, inferred = spied("original", monkeypatch), spied("stripped", monkeypatch)
    assert original.keys() <= inferred.keys(), summary
    for model, inputs in other_sizes("stripped", b=1, t=1):
        model(*inputs)
    for model, inputs in other_sizes("stripped", b=2, t=5):
        signature = [tf.TensorSpec([None, *one.shape[1:]], one.dtype) for one in inputs]
        tf.function(model, input_signature=signature, autograph=False)(*inputs)

    verdicts = {
        key: [rejects(inferred[key][0], bad) for bad in bad_inputs(good) if rejects(function, bad)]
        for key, (function, good) in original.items()
    }
    caught, total = sum(map(sum, verdicts.values())), sum(map(len, verdicts.values()))
    print(f"The inferred contracts reject {caught} of {total} bad inputs.")
    assert total > 400
    assert caught >= 0.9 * total
