"""`either` and open tuples beyond the mode table: names, shortcuts, proofs, exports and layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, UNKNOWN_RANK, ones, rejected
from tests.paths import TESTS
from tfshapecheck.runtime.calls import checking

THREE_MODES = pytest.mark.parametrize(
    "mode", [EAGER, NONE_DIMS, UNKNOWN_RANK], ids=lambda m: m.name
)
STORED = TESTS / "data" / "check_format_2.keras"
IDS = sc.Spec("b", dtype=tf.int32, values=sc.within(0, "c"))


@THREE_MODES
@pytest.mark.parametrize(("shape", "n", "rest"), [((2, 3), 2, [3]), ((4, 3, 6), 3, [6])])
def test_a_name_reads_as_the_smallest_that_is_in_play(mode, shape, n, rest):
    def body(x):
        scope = sc.Scope()
        scope.check(x, sc.either("n>5 *r", "4 n *r", "n *r"))
        return tf.convert_to_tensor(scope["n"]), tf.convert_to_tensor(scope["*r"])

    for _ in range(2):
        assert [one.numpy().tolist() for one in mode.run(body, tf.ones(shape))] == [n, rest]


@THREE_MODES
def test_an_open_either_teaches_no_alternative(mode):
    def body(x, y):
        x, y = sc.check((x, y), ("n", sc.either("n 3", "3 n")))
        return sc.check((x, y), ("n", "n 3"), name="again")

    mode.run(body, *ones([2], [2, 3]))
    with rejected("again"):
        mode.run(body, *ones([2], [3, 2]))


@THREE_MODES
def test_values_are_checked_for_the_alternative_that_fits(mode):
    @sc.checked(logits="b c", labels=sc.either(IDS, sc.Spec("b c", dtype=tf.float32)))
    def loss(logits, labels):
        return logits

    logits = tf.fill([2, 3], 9.0)
    for labels in [tf.constant([0, 2]), logits] * 2:
        mode.run(loss, logits, labels)
    with rejected("is 3, but must be in"):
        mode.run(loss, logits, tf.constant([0, 3]))


def test_values_never_choose():
    sc.check(tf.constant([1]), sc.either(IDS, "b 1"), c=2)
    with pytest.raises(sc.SpecError, match="does not choose by values"):
        sc.check(tf.constant([1]), sc.either(IDS, "b"), c=2)
    with pytest.raises(sc.SpecError, match="needs specs"):
        sc.either()


X, Y, INTS = *ones([2, 3], [3]), tf.ones([3], tf.int32)


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        (sc.either("", "#d"), [1.0, Y, Y[:1]], [Y[:2], X, None]),
        (sc.either("b d", ("b d", ...)), [X, (X,), (X, Y), [X, None, X]], [(), (Y, X), Y]),
        (sc.either({"x": "b d"}, {"y": "d"}), [{"x": X}, {"x": Y, "y": Y}], [{}, {"x": Y}, X]),
        (sc.either(sc.Spec("b", dtype=tf.int32), "d"), [Y, INTS, INTS[:2]], [Y[:2]]),
        (sc.either(sc.each("d"), sc.each("b d")), [[Y], [X, X], [Y] * 3, []], [[Y, X], [X, Y, X]]),
        (sc.each(sc.either("d", "b d")), [[Y], [X, Y], [Y, X, X], {"a": [X]}], [[X, Y[:1]]]),
        (sc.either(sc.optional("d"), sc.either("", "b d")), [None, Y, X, 1], [Y[:1]]),
        (("b d", ...), [(X,), (X, 1), (X, 1, 2), [X]], [(), (Y, X), X, {0: X}]),
    ],
)
def test_shortcuts_take_over_and_let_nothing_through(spec, good, bad, monkeypatch):
    function = sc.checked(x="b d", y=spec, returns="b d")(lambda x, y: x)
    for value in good:
        function(X, value)
    with monkeypatch.context() as patch:
        patch.setattr(checking, "run", None)
        for value in good:
            function(X, value)
    for value in bad:
        with rejected("y"):
            function(X, value)


def test_a_shortcut_keeps_an_alternative_that_did_not_fit_last_time():
    spec = sc.either("n _", sc.Spec("_ n", dtype=tf.int32))
    function = sc.checked(x=spec, returns="n")(lambda x, y: y)
    function(X, Y[:2])
    function(tf.cast(X, tf.int32), Y)
    with rejected("return axis 0 is 3, but n = 2"):
        function(X, Y)


def test_many_eithers_stay_few_cases():
    def body(*items):
        return sc.check(items, sc.each(sc.either("n", "n 1")))[0]

    UNKNOWN_RANK.run(body, *ones([2], [2, 1]) * 10)
    with rejected("value[20] fits none of"):
        UNKNOWN_RANK.run(body, *ones([2], [2, 1]) * 10, Y)


def statuses(report):
    return {clause.value: clause.status for clause in report.contracts}


def scaled(returns):
    contract = sc.checked(x="b d", scale=sc.either("d 3", "3 d"), returns=returns)
    return contract(lambda x, scale: scale * 2)


def test_verify_proves_only_what_every_alternative_gives(tmp_path):
    specs = [tf.TensorSpec([None, None])] * 2
    late = "checked at run time"
    for returns, status in [("d 3", late), (sc.either("3 d", "d 3"), "proved")]:
        module = tf.Module()
        module.serve = tf.function(scaled(returns), specs, autograph=False)
        tf.saved_model.save(module, str(tmp_path))
        for report in (
            sc.verify(scaled(returns), *specs),
            sc.verify(tf.saved_model.load(str(tmp_path)).serve),
        ):
            assert statuses(report) == {"x": "proved", "scale": late, "return": status}
            assert not report.findings


def test_verify_follows_a_caller_into_an_either():
    inner = tf.function(scaled(None), [tf.TensorSpec([None, None])] * 2, autograph=False)
    report = sc.verify(lambda x: inner(x, tf.transpose(x[:, :, None] * tf.ones(3))[:, :, 0]), "b d")
    assert statuses(report)["scale"] == "proved"
    report = sc.verify(lambda x: inner(x, tf.ones([4, 4])), "b d")
    assert [finding.kind for finding in report.findings] == ["never"]


def test_verify_takes_names_that_differ_between_alternatives():
    function = sc.checked(x=sc.either("*r 3", "3 _ *r"), returns="...")(lambda x: x * 2)
    report = sc.verify(function, "a b c")
    assert (statuses(report)["x"], list(report.findings)) == ("checked at run time", [])


def stored_model():
    inputs = [keras.Input([None]), keras.Input([None, None]), keras.Input([1])]
    x, y, z = sc.keras.Check(("b n", sc.either("b n 3", "b 3 n"), ...))(inputs)
    return keras.Model(inputs, [x, y, z])


def placeholder_model():
    inputs = [keras.Input([None]), keras.Input([None, None]), keras.Input([1])]
    spec = sc.either("b", ("b n", sc.either("b n {k-1}", "b 3 n"), ...))
    return keras.Model(inputs, sc.check(inputs, spec, k=4))


@pytest.mark.parametrize("make", [stored_model, placeholder_model, None])
def test_a_check_layer_is_stored(make, tmp_path):
    if make:
        make().save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras" if make else STORED)
    for shape in [(1, 2, 3), (1, 3, 2)]:
        model([np.ones((1, 2)), np.ones(shape), np.ones((1, 1))])
    with rejected("fits none of"):
        model([np.ones((1, 2)), np.ones((1, 3, 3)), np.ones((1, 1))])
