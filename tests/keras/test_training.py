"""`enforce` at the loss: targets, labels, metrics and sample weights."""
# ruff: noqa: E501

import re
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library  # noqa: F401
from tests.modes import NONE_DIMS, UNKNOWN_RANK, XLA, ones, rejected
from tfshapecheck.keras import hooks, training

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.ones((4, 2), "float32")
SPARSE = "sparse_categorical_crossentropy"


def dense(lib, width=3):
    x = lib.Input((2,))
    return lib.Model(x, lib.layers.Dense(width, "sigmoid", name="price")(x))


def compiled(lib, loss, width=3, **options):
    model = sc.keras.enforce(dense(lib, width))
    model.compile("sgd", loss, **options)
    return model


def loss_of(model):
    return lambda y_true, y_pred, weight=None: model.compute_loss(None, y_true, y_pred, weight)


def metrics_of(model):
    return lambda y_true, y_pred, weight=None: model.compute_metrics(None, y_true, y_pred, weight)


@pytest.mark.parametrize("method", ["fit", "evaluate", "train_on_batch", "test_on_batch"])
def test_one_target_column_against_three_outputs(lib, method):
    model, is_late = dense(lib), method in ("evaluate", "train_on_batch")
    sc.keras.enforce(model, not is_late).compile("sgd", "mse")

    def run(width):
        options = {} if "batch" in method else {"verbose": 0}
        getattr(model, method)(X, np.ones((4, width)), **options)

    if is_late:
        run(1)
        sc.keras.enforce(model)
    with rejected("y_true") as caught:
        run(1)
    assert re.search(
        r"(?s)Loss m\w+ of output price.*y_pred .*, 3\).*y_true .*, 1\).*called from test_training",
        str(caught.value),
    )
    run(3)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_bad_third_batch(lib, jit_compile):
    def batches(*widths):
        rows = [(X, np.ones((4, width), "float32")) for width in widths]
        specs = tf.TensorSpec([None, 2]), tf.TensorSpec([None, None])
        return tf.data.Dataset.from_generator(lambda: rows, output_signature=specs)

    model = compiled(lib, "mse", jit_compile=jit_compile)
    model.fit(batches(3, 3, 3), verbose=0)
    with rejected("y_true"):
        model.fit(batches(3, 3, 1), verbose=0)


def test_several_outputs_that_share_a_loss(lib):
    x, loss = lib.Input((2,)), lib.losses.MeanSquaredError()
    outputs = [lib.layers.Dense(3, name=name)(x) for name in ("left", "right")]
    model, other = sc.keras.enforce(lib.Model(x, outputs)), dense(lib)
    model.compile("sgd", [loss, loss], metrics=[["mae"], ["mae"]])
    other.compile("sgd", loss)
    wide, narrow = np.ones((4, 3)), np.ones((4, 1))
    model.test_on_batch(X, [wide, wide])
    for targets, name in (([wide, narrow], "right"), ([narrow, wide], "left")):
        with rejected(f"of output {name}"):
            model.test_on_batch(X, targets)
    other.test_on_batch(X, narrow)
    sc.keras.enforce(model, False).test_on_batch(X, [narrow, narrow])
    assert "call" not in vars(loss)


def test_class_ids_for_a_one_hot_metric(lib):
    ids = np.array([0, 1, 2, 0])
    compiled(lib, SPARSE, metrics=["accuracy"]).test_on_batch(X, ids)
    with rejected("Metric categorical_accuracy of output price"):
        compiled(lib, SPARSE, metrics=["categorical_accuracy"]).test_on_batch(X, ids[:, None])


LOSSES = {  # the loss; the shapes of targets, outputs and weights that pass; those that fail
    "a flat target": ("mse", [(4,), (4, 1)], [(4,), (4, 4)]),
    "a target with a spare axis": ("mae", [(4, 3, 1), (4, 3)], [(4, 3, 3), (4, 3)]),
    "an output with one": ("binary_crossentropy", [(4, 3), (4, 3, 1)], [(4, 1), (4, 3, 1)]),
    "labels in a column": (SPARSE, [(4, 1), (4, 3)], [(4, 3), (4, 3)]),
    "a weight for each example": ("mse", [(4, 3), (4, 3), (4,)], [(4, 3), (4, 3), (4, 4)]),
    "a column of weights": ("mse", [(4, 3), (4, 3), (4, 1)], [(4, 3), (4, 3), (3, 1)]),
    "weights for each step": ("mse", [(4, 2, 3), (4, 2, 3), (4, 2)], [(4, 1, 3), (4, 1, 3), (4, 2)]),
    "weights that broadcast": ("mse", [(4, 2, 3), (4, 2, 3), (4, 1)], [(1, 2, 3), (1, 2, 3), (4, 1)]),
}  # fmt: skip


@pytest.mark.parametrize("name", LOSSES)
def test_what_keras_adjusts_stays_valid(lib, name):
    loss, good, bad = LOSSES[name]
    plain = dense(lib)
    plain.compile("sgd", loss)
    checked = loss_of(compiled(lib, loss))
    assert checked(*ones(*good)) == loss_of(plain)(*ones(*good))
    with rejected("of output price"):
        checked(*ones(*bad))
    specs = [tf.TensorSpec([None, *shape[1:]]) for shape in good]
    tf.function(checked, specs, autograph=False)(*ones(*good))


def test_unknown_sizes_and_ranks(lib):
    checked = loss_of(compiled(lib, "mse"))
    checked(*ones((4, 3), (4, 3)))
    for mode in (NONE_DIMS, XLA, *([UNKNOWN_RANK] if lib.__name__ == "tf_keras" else [])):
        mode.run(checked, *ones((4, 3), (4, 3), (4,)))
        with rejected("y_true"):
            mode.run(checked, *ones((4, 1), (4, 3), (4,)))
        with rejected("sample_weight"):
            mode.run(checked, *ones((1, 3), (1, 3), (4,)))


def test_the_axis_of_classes(lib):
    loss = lib.losses.CategoricalCrossentropy(axis=1)
    metrics = [lib.metrics.CategoricalCrossentropy(axis=1)]
    model = compiled(lib, loss, weighted_metrics=metrics)
    for checked in (loss_of(model), metrics_of(model)):
        checked(*ones((2, 3, 4), (2, 3, 4), (2, 4)))
        with rejected("sample_weight"):
            checked(*ones((2, 3, 4), (2, 3, 4), (2, 3)))


def test_a_flat_target_is_refused_where_keras_3_would_broadcast_it(lib):
    checked = metrics_of(compiled(lib, "mse", metrics=[lib.metrics.Poisson()]))
    checked(*ones((4, 1), (4, 1)))
    if lib.__name__ == "keras":
        with rejected("Metric poisson"):
            checked(*ones((4,), (4, 1)))
    else:
        checked(*ones((4,), (4, 1)))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_labels_are_in_range(lib, jit_compile):
    model = compiled(lib, SPARSE, jit_compile=jit_compile)
    for wrong in (3, -1):
        with rejected("must be in [0, 3)") as caught:
            model.train_on_batch(X, np.array([0, 1, wrong, 2]))
        assert re.search(rf"y_true.*is\W+{wrong}", str(caught.value))
    model.train_on_batch(X, np.array([0, 1, 2, 2]))


def test_labels_that_do_not_count_may_be_anything(lib):
    loss = lib.losses.SparseCategoricalCrossentropy(ignore_class=255)
    model, scores = compiled(lib, loss, metrics=["accuracy"]), tf.ones((2, 3))
    weighted = metrics_of(compiled(lib, "mse", weighted_metrics=["sparse_categorical_accuracy"]))
    for checked in (loss_of(model), metrics_of(model)):
        checked(tf.constant([2, 255]), scores)
        with rejected("is 254"):
            checked(tf.constant([2, 254]), scores)
    weighted(tf.constant([2, -9]), scores, tf.constant([1.0, 0.0]))
    with rejected("is -9"):
        weighted(tf.constant([2, -9]), scores, tf.constant([0.0, 1.0]))


def test_overlap_of_labels_and_scores(lib):
    labels, scores = tf.ones((2, 4, 1)), tf.ones((2, 4, 3))
    metric = lib.metrics.MeanIoU(3, sparse_y_pred=False)
    checked = metrics_of(compiled(lib, "mse", metrics=[metric]))
    checked(labels, scores)
    with rejected("must be in [0, 3)"):
        checked(3 * labels, scores)
    with rejected("Metric mean_io"):
        metrics_of(compiled(lib, "mse", metrics=[lib.metrics.MeanIoU(3)]))(labels, scores)


def test_a_custom_loss_gives_a_value_for_each_example(lib):
    y_true, y_pred = ones((4, 1), (4, 1))
    for good in (lambda y, p: (y - p)[:, 0], lambda y, p: y - p, lambda y, p: tf.norm(y - p)):
        loss_of(compiled(lib, good))(y_true, y_pred)
    with rejected("the loss axis 1 is 4"):
        loss_of(compiled(lib, lambda y, p: y - p[:, 0]))(y_true, y_pred)

    class ByColumn(lib.losses.MeanSquaredError):
        axis = 1

        def call(self, y_true, y_pred):
            return tf.reduce_sum(y_true - y_pred, self.axis)

    loss = ByColumn()
    checked = loss_of(compiled(lib, loss))
    checked(*ones((4, 1), (4, 3)))
    loss.axis = 0
    with rejected("the loss axis 0 is 3, but b = 4"):
        checked(*ones((4, 1), (4, 3)))
    with rejected("the loss axis 0 is 3"):
        NONE_DIMS.run(checked, *ones((4, 1), (4, 3)))


def test_a_custom_loss_may_give_a_value_for_each_row_of_the_output(lib):
    checked = loss_of(compiled(lib, lambda _, pairs: pairs[:, 0]))
    assert checked(*ones((2, 1), (4, 3))) == NONE_DIMS.run(checked, *ones((2, 1), (4, 3))) == 1


def test_a_metric_that_a_model_updates_itself(lib):
    model = dense(lib)
    model.error = lib.metrics.MeanAbsoluteError()
    sc.keras.enforce(model).error.update_state(*ones((4, 3), (4, 3)))
    with rejected("Metric mean_absolute_error"):
        model.error.update_state(*ones((4, 1), (4, 3)))
    sc.keras.enforce(model, False).error.update_state(*ones((4, 1), (4, 3)))


def test_a_loss_whose_call_is_a_tf_function_serves_two_graphs(lib):
    class Traced(lib.losses.Loss):
        @tf.function
        def call(self, y_true, y_pred):
            return (y_true - y_pred)[:, 0]

    checked = loss_of(compiled(lib, Traced()))
    checked(*ones((4, 1), (4, 1)))
    assert NONE_DIMS.run(checked, *ones((4, 1), (4, 1), (4,))) == 0
    with rejected("sample_weight"):
        NONE_DIMS.run(checked, *ones((1, 1), (1, 1), (4,)))


def test_training_and_files_stay_as_they_were(lib, tmp_path):
    def trained(is_enforced):
        lib.utils.set_random_seed(0)
        layers = lib.layers
        stack = [layers.Embedding(5, 2, mask_zero=True), layers.Dense(3)]
        model = lib.Sequential([lib.Input((2,), dtype="int32"), *stack])
        loss = lib.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile("adam", loss, metrics=["accuracy"], jit_compile=True)
        ids = np.array([[1, 0], [4, 2]])
        logs = sc.keras.enforce(model, is_enforced).fit(ids, ids // 2, verbose=0).history
        model.save(tmp_path / "model.keras")
        loaded = lib.models.load_model(tmp_path / "model.keras")
        return model, logs, [*loaded.get_weights(), *(one.numpy() for one in model.variables)]

    (_, *expected), (model, *found) = trained(False), trained(True)
    np.testing.assert_equal(found, expected)
    tf.saved_model.save(model, tmp_path / "export")
    model.save(tmp_path / "model.h5")


def test_autograph_converts_a_users_loss_and_none_of_our_code(lib, monkeypatch):
    def branching(y_true, y_pred):
        if lib.__name__ != "keras" and tf.reduce_sum(y_true) > 0:  # Keras 3 converts no loss
            y_pred = y_pred * 2
        return tf.reduce_mean(tf.abs(y_true - y_pred), -1)

    files, install = [], hooks.install

    def spy(*arguments):
        files.append(sys._getframe(1).f_code.co_filename)
        install(*arguments)

    model = sc.keras.enforce(dense(lib))
    model.compile("sgd", branching)
    monkeypatch.setattr(hooks, "install", spy)
    model.train_on_batch(tf.ones([4, *model.input_shape[1:]]), tf.ones([4, model.output_shape[1]]))
    assert set(files) == {training.__file__}
