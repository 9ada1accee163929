"""Calls each stock layer, loss and metric with each axis wrong in turn, eagerly and in a graph."""

import functools
import re

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras import manual, stock
from tests.keras.support import library  # noqa: F401
from tests.modes import is_ours
from tfshapecheck.keras import inputs, objectives

pytestmark = pytest.mark.filterwarnings("ignore")

SIZES = {"b": 2, "t": 5, "s": 3, "h": 3, "w": 4, "d": 3, "c": 3, "e": 4, "k": 3}
REASONS = {name: why for why, rows in stock.WITH_NO_RULE.items() for name in rows}
LAYERS = functools.reduce(dict.__or__, stock.WITH_NO_RULE.values(), stock.WITH_A_RULE)
LAYERS |= stock.IMAGE_LAYERS


def classes(module, base):
    found = [one for one in vars(module).values() if isinstance(one, type)]
    return {one.__name__: one for one in found if issubclass(one, base)}


@functools.cache
def cases(specs):
    """Shapes, and whether they are valid: the right ones, then each axis at 1 and one too long."""
    specs = specs.split(", ")
    axes = [[re.search(r"[a-z]|\d+", axis)[0] for axis in spec.split()] for spec in specs]
    right = [tuple(SIZES.get(axis) or int(axis) for axis in one) for one in axes]
    found = [(right, True)]
    for index, shape in enumerate(right):
        for axis, size in ((a, n) for a, old in enumerate(shape) for n in (1, old + 1)):
            shapes = right.copy()
            shapes[index] = (*shape[:axis], size, *shape[axis + 1 :])
            try:
                found.append((shapes, bool(sc.check([*map(np.ones, shapes)], tuple(specs)))))
            except sc.ShapeError:
                found.append((shapes, False))
    return found


def tensors(shapes, dtype="float32"):
    return [tf.constant(np.full(s, "1" if dtype == "string" else 1), dtype) for s in shapes]


def outcome(function, shapes, dtype="float32"):
    try:
        function(*tensors(shapes, dtype))
    except Exception as error:
        return "ours" if is_ours(error) else "theirs"
    return "passes"


def traced(function, shapes, dtype):
    """With as many sizes unknown as Keras allows: all, all but the last, or only the batch."""
    for known in (slice(0), slice(-1, None), slice(1, None)):
        kept = [shape[known] for shape in shapes]
        specs = [
            tf.TensorSpec([None] * (len(shape) - len(sizes)) + list(sizes), dtype)
            for shape, sizes in zip(shapes, kept, strict=True)
        ]
        try:
            graph = tf.function(function, specs, autograph=False)
            graph.get_concrete_function()
            return graph
        except Exception as error:
            assert not is_ours(error), error
    return None


def test_the_manual_lists_the_rules():
    assert manual.PAGE.read_text() == manual.page()


def test_every_layer_has_a_row(lib):
    assert set(classes(lib.layers, lib.layers.Layer)) <= set(LAYERS)


@pytest.mark.parametrize("name", [name for name, row in LAYERS.items() if row])
def test_layers(lib, name):
    row, kind = LAYERS[name], classes(lib.layers, lib.layers.Layer).get(name)
    # tf_keras's SpectralNormalization cannot be built where `tf.keras` is Keras 3.
    if kind is None or (name, lib.__name__) == ("SpectralNormalization", "tf_keras"):
        return
    layer = row.arguments(lib.layers) if callable(row.arguments) else kind(*row.arguments)
    specs = row.specs
    if row.call is stock.headed and lib.__name__ == "tf_keras":  # its masks come with the tensors
        specs = specs.removesuffix(", b s, b s")
    (right, _), *others = cases(specs)

    def call(*values):
        return row.call(layer, *values)

    call(*tensors(right, row.dtype))
    sc.keras.enforce(layer)
    if name not in stock.IMAGE_LAYERS:
        assert bool(inputs.rule_of(layer)) == (name not in REASONS)
    assert REASONS.get(name) != stock.ANY_SIZE or all(is_valid for _, is_valid in others)
    has_wrong = not all(is_valid for _, is_valid in others)
    for run in filter(None, [call, has_wrong and traced(call, right, row.dtype)]):
        assert outcome(run, right, row.dtype) == "passes"
        for shapes, is_valid in others if has_wrong else others[::2]:
            assert outcome(run, shapes, row.dtype) != ("ours" if is_valid else "passes"), shapes


def stock_objectives(lib):
    return {
        "loss": classes(lib.losses, lib.losses.Loss),
        "metrics": classes(lib.metrics, lib.metrics.Metric),
    }


def test_every_loss_and_metric_has_a_row(lib):
    excused = {name for names in stock.OBJECTIVES_WITH_NO_RULE.values() for name in names}
    for found in stock_objectives(lib).values():
        assert set(found) <= set(stock.OBJECTIVES) | excused


def test_every_function_has_a_rule(lib):
    functions = [f for m in (lib.losses, lib.metrics) for f in vars(m).values() if callable(f)]
    plain = {f.__name__ for f in functions if not isinstance(f, type)}
    with_a_rule = {f.__name__ for f in functions if objectives.identify(f)[0]}
    assert plain - with_a_rule == {"get", "serialize", "deserialize"}


@pytest.mark.parametrize("name", stock.OBJECTIVES)
def test_losses_and_metrics(lib, name):
    row = stock.OBJECTIVES[name]
    (right, _), *others = cases(row.specs)
    for keyword, found in stock_objectives(lib).items():
        if name not in found:
            continue
        model, objective = sc.keras.enforce(lib.Model()), found[name](*row.arguments)
        model.compile("sgd", **{keyword: objective if keyword == "loss" else [objective]})

        def call(y_true, y_pred, model=model, is_loss=keyword == "loss"):
            compute = model.compute_loss if is_loss else model.compute_metrics
            return compute(None, y_true, y_pred / 2, None)

        call(*tensors(right))
        for run in (call, traced(call, right, "float32")):
            assert outcome(run, right) == "passes"
            for shapes, is_valid in others:
                has_label = not is_valid or shapes[1][-1] > 1  # the label 1 needs two classes
                result = outcome(run, shapes)
                if is_valid and has_label:
                    assert result != "ours", shapes
                elif not is_valid:  # a size that the trace fixed is refused by the trace
                    assert result == "ours" or (run is not call and result == "theirs"), shapes
