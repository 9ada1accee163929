"""What `verify` reports, and what it must keep quiet about."""

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from benchmarks.transformer import BLOCKS, SPECS, transformer
from tests.analysis.faults import FAULTS


def unknown(*ranks):
    return [tf.TensorSpec([None] * rank) for rank in ranks]


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.parametrize("name", FAULTS)
def test_fault_and_its_twin(name):
    function, specs, says = FAULTS[name]
    twin = sc.verify(function, *specs, False)
    assert not twin.findings, twin
    report = sc.verify(function, *specs, True)
    assert not report.ok
    assert says in report.findings[0].message, report
    assert report.findings[0].line.startswith("faults.py:")


def test_the_line_is_that_of_the_op():
    def shifted(x, mask):
        return x + tf.transpose(mask)

    (finding,) = sc.verify(shifted, "b t", "b t").findings
    assert finding.line == f"test_findings.py:{shifted.__code__.co_firstlineno + 1}"
    assert finding.message == "AddV2 of (b, t) and (t, b) holds only when b = t"


@pytest.mark.parametrize(
    "name", ["keras_attention_with_a_padding_mask", "squared_error_of_a_column"]
)
def test_sizes_that_are_equal_in_the_example_are_still_apart(name):
    function, specs, says = FAULTS[name]
    square = [tf.TensorSpec([size or 3 for size in spec.shape]) for spec in specs]
    assert says in sc.verify(function, *square, True).findings[0].message.replace("=3", "")
    assert not sc.verify(function, *square, False).findings


def asserted_square(x):
    with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(x)[0], tf.shape(x)[1])]):
        return x + tf.transpose(x)


def square_only_in_a_branch(x):
    return x + tf.transpose(x) if tf.shape(x)[0] == tf.shape(x)[1] else x


@sc.checked(x="t d", y="s d")
def cross(x, y):
    return tf.matmul(x, y, transpose_b=True)


@sc.checked(x="n 1", y="n", returns="n n")
def outer_product(x, y):
    return x * y


def with_gradient(x, w):
    with tf.GradientTape() as tape:
        tape.watch(w)
        loss = tf.reduce_mean(tf.nn.softmax(cross(x, w)) * x[:, :1])
    return w - tape.gradient(loss, w)


VALID = {
    "pairwise": (lambda x: x[:, None] - x, "b"),
    "pairwise by expand_dims": (lambda x: tf.abs(tf.expand_dims(x, 1)) - x, "b"),
    "pairwise by keepdims": (
        lambda x: tf.reduce_sum(x, 1, keepdims=True) + tf.reduce_sum(x, 1),
        "b d",
    ),
    "pairwise by a slice": (lambda x: tf.maximum(x[:, :1], x[:, 0]), "b 4"),
    "outer product by contract": (outer_product, *unknown(2, 1)),
    "unnamed sizes": (lambda x: x + tf.transpose(x), *unknown(2)),
    "an unnamed size that is 1": (lambda x: tf.concat([x, x], 1) * x, *unknown(2)),
    "a size that a weight fixes": (lambda x: x @ tf.ones([8, 8]) + x, "b d"),
    "declared to broadcast": (lambda x, mask: x * mask, "b t", "#b #t"),
    "asserted equal": (asserted_square, "b t"),
    "said equal": (lambda x: sc.check(x, "n m", where="n == m") + tf.transpose(x), "b t"),
    "guarded by a test": (square_only_in_a_branch, "b t"),
    "pruned": (lambda x: (x + tf.transpose(x), x)[1], "b t"),
    "apart only in the callee": (lambda x, y: (cross(x, y), x + y), *unknown(2, 2)),
    "a table cut to length": (lambda x: x + tf.ones([512])[: tf.shape(x)[1]], "b t"),
    "one cut to the other": (lambda x, y: x[: tf.shape(y)[0]] + y, "t", "s"),
    "even halves": (lambda x: x[::2] + x[1::2], "t"),
    "differences": (lambda x: x[1:] - x[:-1], "t"),
    "squeezed": (lambda x: tf.squeeze(x, 1), "b n"),
    "gradient": (with_gradient, "b d", "n d"),
    "vectorized": (lambda x, y: tf.vectorized_map(lambda r: cross(r, y), x), "b t d", "s d"),
    "mapped": (lambda x, y: tf.map_fn(lambda r: cross(r, y), x), "b t d", "s d"),
    "unknown rank": (cross, tf.TensorSpec(None), tf.TensorSpec(None)),
    "ragged": (lambda x: sc.check(x, "b ~t") * 2, tf.RaggedTensorSpec([None, None])),
    "sparse": (lambda x: sc.check(x, "n n").values, tf.SparseTensorSpec([None, None])),
    "an op's own assert": (tf.image.flip_left_right, *unknown(3)),
    "a v1 function inside": (
        lambda y, x, n: tf.nn.ctc_loss(y, x, n, n, logits_time_major=False),
        *(sc.Spec("b s", dtype=tf.int32), "b t 5", sc.Spec("b", dtype=tf.int32)),
    ),
    "one row of labels": (tf.nn.softmax_cross_entropy_with_logits, "1 5", "b 5"),
    "a column by a slice": (lambda x: x[:, 2:3] * x + x[:, -2:-1], "b t"),
    "checked ops": (lambda x, y: sc.ops.matmul(x, y) + 1, "b d", "d e"),
}


@pytest.mark.parametrize("name", VALID)
def test_valid_program(name):
    report = sc.verify(*VALID[name])
    assert not report.findings, report


def test_what_can_never_hold():
    report = sc.verify(lambda x: sc.check(tf.pad(x, [[1, 0]]), "n", n=tf.shape(x)[0]), "t")
    assert "axis 0 is t+1, the contract says n = t: can never hold" in str(report)
    assert [clause.status for clause in report.contracts] == ["fails"]
    report = sc.verify(lambda x: (x @ tf.ones([8, 2]), x @ tf.ones([4, 2])), "b d")
    assert "MatMul of (b, 8) and (4, 2) can never hold" in str(report)


def test_a_shape_error_while_tracing_is_a_finding():
    def twice(x):
        return x @ x

    (finding,) = sc.verify(twice, "2 3").findings
    assert finding.line == f"test_findings.py:{twice.__code__.co_firstlineno + 1}"
    assert "Dimensions must be equal" in finding.message
    (finding,) = sc.verify(cross, "t 2", "s 3").findings
    assert finding.message.startswith("cross: y axis 1 is 3, but d = 2")
    assert finding.line.startswith("test_findings.py:")
    with pytest.raises(ValueError, match="invalid literal"):
        sc.verify(lambda x: int("text"), "b")


def test_the_words_of_a_tracing_error():
    def said(function, spec):
        (finding,) = sc.verify(function, spec).findings
        return finding.message

    assert "are [2,2] and [?,3]. for 'EnsureShape' with" in said(
        lambda x: tf.ensure_shape(x, [2, 2]), "b 3"
    )
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(2)])
    assert sc.verify(model, "b 3").ok
    assert "expected axis -1 of input shape to have value 3" in said(model.layers[0], "b 4")
    assert said(model, "b t 3").startswith("Invalid input shape")


def test_inputs_and_reports_are_named_as_in_keras():
    inputs = [keras.Input([None], name="ids"), keras.Input([None]), keras.Input([None])]
    model = keras.Model(inputs, keras.layers.Concatenate()(inputs))
    (line,) = sc.verify(lambda x: model(x), inputs).shapes
    assert line.shape == "(ids[0], ids[1]+inputs[1]+inputs_1[1])"
    assert sc.verify(model).name == model.name
    assert sc.verify(keras.losses.Huber(), "b", "b").name == "Huber"


def test_a_lost_value_check_names_its_contract():
    layer = sc.keras.enforce(keras.layers.Embedding(3, 2, name="words"))
    for is_compiled in (False, True):
        function = tf.function(lambda ids: layer(ids), jit_compile=is_compiled)
        report = sc.verify(function, sc.Spec("b", dtype=tf.int32))
        assert ("Embedding.call in words: XLA drops" in str(report)) == is_compiled


def test_names_of_inline_checks_and_scopes_are_apart():
    def inline(x, bug):
        x = sc.check(x, "b t")
        return x + (tf.transpose(x) if bug else x)

    def scoped(x, bug):
        scope = sc.Scope(d=4)
        x = scope.check(x, "b t d")
        if x[0, 0, 0] > 0:
            x = scope.check(tf.transpose(x, [1, 0, 2]) if bug else -x, "b t d")
        return x

    for function, rank in [(inline, 2), (scoped, 3)]:
        for called in [function, lambda x, bug, function=function: function(x, bug) + 1]:
            assert kinds(sc.verify(called, *unknown(rank), True)) == ["coincidence"]
            assert not sc.verify(called, *unknown(rank), False).findings


def test_a_contract_without_a_result_covers_its_own_call_alone():
    class Inner:
        @sc.checked(x="t", y="s")
        def call(self, x, y, bug):
            return x * (y if bug else y[:, None])

    def call(x, y, bug):
        return Inner().call(x, y, bug), x + y

    assert kinds(sc.verify(call, *unknown(1, 1), True)) == ["coincidence"]
    assert not sc.verify(call, *unknown(1, 1), False).findings


def test_an_op_with_no_rule_gives_fresh_sizes():
    def opaque(x):
        y = tf.numpy_function(lambda array: array.T, [x], tf.float32)
        y.set_shape([None, None])
        return y + tf.transpose(x)

    report = sc.verify(opaque, "b t")
    assert not report.findings
    assert report.unknown_ops == {"PyFunc": 1}
    assert "1 op could not be followed" in str(report)


def test_a_size_that_a_loop_changes_is_forgotten():
    def grown(x):
        return (
            tf.while_loop(
                lambda y: y[0, 0] < 5,
                lambda y: [tf.concat([y + 1, x], 1)],
                [x],
                [tf.TensorShape([None, None])],
            )[0]
            * 2
        )

    assert sc.verify(grown, "b t").shapes[-1].shape.startswith("(b, ?")


def test_the_entry_of_a_transformer_proves_every_inner_contract():
    report = sc.verify(transformer(), *SPECS)
    assert not report.findings
    assert not report.unknown_ops
    assert len(report.contracts) > 10 * BLOCKS
    unproved = {(one.contract, one.value) for one in report.contracts if one.status != "proved"}
    assert unproved == {("model", "mask")}, report


@pytest.mark.parametrize("family", ["MobileNet", "ResNet50"])
def test_applications(family):
    model = getattr(keras.applications, family)(weights=None, include_top=False, pooling="avg")
    report = sc.verify(model, "b h w 3" if model.input_shape[1] is None else "b 224 224 3")
    assert not report.findings, report
    assert not report.unknown_ops


layers = keras.layers
MASK = sc.Spec("b t", dtype=tf.bool)
LAYERS = {
    "MultiHeadAttention": (lambda: layers.MultiHeadAttention(2, 4), "cross"),
    "GroupQueryAttention": (lambda: layers.GroupQueryAttention(4, 4, 2), "cross"),
    "Attention": (layers.Attention, "list"),
    "AdditiveAttention": (layers.AdditiveAttention, "list"),
    "SimpleRNN": (lambda: layers.SimpleRNN(8, return_sequences=True), "sequence"),
    "GRU": (lambda: layers.GRU(8, return_sequences=True, dropout=0.1), "sequence"),
    "LSTM": (lambda: layers.LSTM(8, return_sequences=True, go_backwards=True), "sequence"),
    "Bidirectional": (
        lambda: layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
        "sequence",
    ),
    "ConvLSTM1D": (
        lambda: layers.ConvLSTM1D(1, 3, padding="same", return_sequences=True),
        "frames",
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_keras_layers(name):
    make, kind = LAYERS[name]
    layer = make()

    @sc.checked(x="b t 8", y="b s 8", mask="b t", returns="b t 8")
    def run(x, y, mask):
        if kind == "cross":
            both = mask[:, :, None] & (y[:, None, :, 0] > 0)
            return layer(x, y, attention_mask=both, use_causal_mask=True, training=True)
        if kind == "list":
            return layer([x, y], mask=[mask, y[..., 0] > 0], use_causal_mask=True)
        if kind == "frames":
            return layer(x[..., None], mask=mask)[..., 0]
        return layer(x, mask=mask, training=True)

    for prepare in (lambda _: None, sc.keras.enforce):
        prepare(layer)
        report = sc.verify(run, "b t 8", "b s 8", MASK)
        assert not report.findings, report
        assert report.contracts[-1].status == "proved", report


def test_a_model_that_knows_its_inputs():
    def model(bug):
        x = keras.Input((None, None))
        y = sc.keras.Check("b t d")(x)
        return keras.Model({"x": x}, y + (keras.ops.swapaxes(y, 1, 2) if bug else y))

    assert "only when t = d" in str(sc.verify(model(True)))
    assert not sc.verify(model(False)).findings
    assert sc.verify(keras.Sequential([keras.Input((3,)), layers.Dense(2)])).ok


def test_bad_arguments():
    with pytest.raises(TypeError, match="verify takes a function or a Keras model, not an int"):
        sc.verify(3)
    with pytest.raises(TypeError, match="does not know its inputs"):
        sc.verify(layers.Dense(2))
    with pytest.raises(sc.SpecError, match="needs the rank"):
        sc.verify(tf.abs, "*b t")
