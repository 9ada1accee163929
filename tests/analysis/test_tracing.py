"""What `verify` makes of its inputs, and of errors that stop tracing."""

import inspect

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tfshapecheck.analysis import trace_errors

narrow = tf.function(tf.exp, input_signature=[tf.TensorSpec([None, 3])])


def contradicted(x):
    x.set_shape([None, 3])


def unpacked(x):
    rows, _ = x.shape
    return rows


# Each has a spec that it takes, and one that stops tracing.
STOPS = {
    "set_shape": (contradicted, "b 3", "b 4"),
    "matmul with a vector": (lambda x: x @ tf.ones([3, 2]), "b 3", "3"),
    "input_signature": (lambda x: narrow(x), "b 3", "b 4"),
    "cross entropy": (
        lambda x: tf.nn.sigmoid_cross_entropy_with_logits(x, x[:, :1] * tf.ones(3)),
        *("b 3", "b 1"),
    ),
    "sparse labels": (
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1], x),
        *("2 c", "2 t c"),
    ),
    "mirror": (lambda x: tf.pad(x, [[3, 0]], "REFLECT"), "4", "3"),
    "missing axis": (lambda x: x.shape[2], "b t 3", "b 3"),
    "unpacking": (unpacked, "b 3", "b t 3"),
    "index": (lambda x: x[:, 3], "b 4", "b 3"),
    "image": (lambda x: tf.image.resize(x, [2, 2]), "h w 3", "h w"),
    "assert_rank": (lambda x: tf.debugging.assert_rank(x, 1) and x, "b", "b t"),
    "assert_shapes": (lambda x: tf.debugging.assert_shapes([(x, ("n", "n"))]), "2 2", "2 3"),
    "tensordot": (lambda x: tf.tensordot(x, x, 3), "2 2 2", "2 2"),
    "einsum": (lambda x: tf.einsum("ij,jk,kl->il", x, x, x), "2 2", "2"),
    "loop": (lambda x: tf.while_loop(lambda y: y[0] < 1, lambda y: [y[:2]], [x]), "2", "3"),
    "layer": (lambda x: keras.layers.MaxPool1D()(x), "b t 3", "b 3"),
    "merge": (lambda x: keras.layers.Add()([x, x[:, :2]]), "b 2", "b 3"),
    "Reshape layer": (lambda x: keras.layers.Reshape([2, 2])(x), "b 4", "b 3"),
    "loss": (lambda x: keras.losses.categorical_crossentropy(tf.eye(3), x), "3 3", "3 4"),
}


@pytest.mark.parametrize("name", STOPS)
def test_a_shape_error_is_a_finding_at_its_line(name):
    function, good, bad = STOPS[name]
    assert sc.verify(function, good).ok
    (finding,) = sc.verify(function, bad).findings
    assert (finding.kind, finding.location.file) == ("never", __file__)
    assert finding.source in inspect.getsource(function)


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda x: x + tf.shape(x), "type int32 that does not match"),
        (lambda x: tf.convert_to_tensor(x, tf.int32), "requested dtype int32"),
        (lambda x: narrow(tf.cast(x, tf.int32)), "Can not cast"),
        (lambda x: tf.reshape(x, shape=int("text")), "invalid literal"),
        (lambda x: tf.reduce_sum(x, dim=0), "unexpected keyword"),
        (lambda x: [x][1], "out of range"),
        (lambda x: tf.unstack(x), "Cannot infer"),
        (lambda x: keras.layers.Lambda(lambda _: int("text"), (3,))(x), "invalid literal"),
    ],
)
def test_any_other_error_is_raised(function, says):
    with pytest.raises(Exception, match=says):
        sc.verify(function, "b 3")


def test_ragged_inputs():
    def pooled(x, y):
        assert isinstance(x, tf.RaggedTensor)
        return x.to_tensor(), tf.reduce_mean(x, 1) + y

    report = sc.verify(pooled, "b ~t 4", "b 4")
    assert not report.findings
    assert not report.unknown_ops
    assert report.outputs[0].startswith("(b, ?")
    assert report.outputs[1] == "(b, 4)"
    assert [one.kind for one in sc.verify(pooled, "b ~t 4", "n 4").findings] == ["coincidence"]
    for spec in (
        tf.RaggedTensorSpec([None, None, 4], ragged_rank=1),
        keras.Input([None, 4], ragged=True),
    ):
        assert not sc.verify(pooled, spec, "b 4").unknown_ops
    deep = sc.Spec("b ~t ~s", dtype=tf.int32)
    assert sc.verify(lambda x: tf.reduce_sum(x + tf.constant(1), [1, 2]), deep).outputs == ("(b,)",)


def test_a_model_shows_its_layers_and_folds_its_blocks():
    layers = keras.layers
    x = inputs = keras.Input([None, 4])
    for _ in range(12):
        x = layers.Add()([x, layers.Dense(4)(layers.Dense(8)(x))])
    head = keras.Sequential([layers.MaxPool1D(name="pool"), layers.Dense(2, name="last")])
    model = keras.Model(inputs, head(x))
    report = sc.verify(model, "b t 4")
    assert len(report.layers) == 38
    assert report.layers[-2] == ("pool", "MaxPooling1D", ("(b, t, 4)",), ("(b, t//2, 4)",))
    assert "12 x 3 layers" in str(report)
    assert len(str(report).splitlines()) < 20 < len(report.text(full=True).splitlines())
    assert len(sc.verify(model).layers) == 38
    assert not any("call" in vars(layer) for layer in model.layers)


def test_a_training_step_is_followed():
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([None], dtype="int32"),
            *(layers.Embedding(9, 4), layers.Conv1D(4, 2), layers.BatchNormalization()),
            *(layers.MaxPool1D(), layers.LayerNormalization(), layers.GRU(3), layers.Dense(3)),
        ]
    )
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    specs = (sc.Spec(text, dtype=tf.int32) for text in ("b t", "b"))
    report = sc.verify(lambda x, y: model.train_step((x, y)), *specs)
    assert not report.findings, report
    assert not report.unknown_ops


def test_an_input_is_called_by_its_key_or_its_parameter():
    def joined(batch, extra):
        return tf.concat([batch["mask"], batch["ids"], extra], 0)

    spec = tf.TensorSpec([None])
    for extra in (spec, "_"):
        (shape,) = sc.verify(joined, {"mask": spec, "ids": spec}, extra).outputs
        assert sorted(shape.strip("(,)").split("+")) == ["extra[0]", "ids[0]", "mask[0]"]


def test_the_error_of_a_run_is_told_without_its_clutter():
    dataset = tf.data.Dataset.from_tensors(3).map(lambda n: tf.ones([n]) + tf.ones([2]))
    for run in (lambda: tf.ones([3]) + tf.ones([2]), lambda: next(iter(dataset))):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            run()
        message = trace_errors.finding(caught.value).message
        assert message.endswith("Incompatible shapes: [3] vs. [2]")
        assert "{{" not in message
