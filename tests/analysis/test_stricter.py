"""The rules of `sc.ops` that TensorFlow lacks apply to its plain functions too, as warnings."""

import pytest
import tensorflow as tf

import tfshapecheck as sc

nn = tf.nn
# Each function, with specs that are right and specs that TensorFlow lets pass.
CASES = {
    "sigmoid": (nn.sigmoid_cross_entropy_with_logits, ("b c", "b c"), ("b 1", "b c")),
    "weighted": (
        lambda y, x, w: nn.weighted_cross_entropy_with_logits(y, x, w),
        *(("b c", "b c", "c"), ("b 1", "b c", "c")),
    ),
    "softmax": (nn.softmax_cross_entropy_with_logits, ("b 5", "b 5"), ("b 1", "b 5")),
    "one row for all": (nn.softmax_cross_entropy_with_logits, ("1 5", "4 5"), ("5", "4 5")),
    "clip": (lambda x, top: tf.clip_by_value(x, 0.0, top), ("b c", "b 1"), ("b 1", "b c")),
    "dropout": (lambda x, y: nn.dropout(x, 0.5, tf.shape(y)), ("b c", "b 1"), ("b 1", "b c")),
    "mask": (lambda x, m: tf.boolean_mask(x, m > 0), ("b t d", "b t"), ("b t d", "t b")),
    "window": (lambda x, n: nn.max_pool1d(x[:, :n], 3, 2, "VALID"), ("b t c", 3), ("b t c", 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_stricter_rule(name):
    function, good, bad = CASES[name]
    assert not sc.verify(lambda *args: function(*args), *good).findings
    (finding,) = sc.verify(lambda *args: function(*args), *bad).findings
    assert (finding.kind, finding.severity) == ("stricter", "warning")
    assert finding.location.file == __file__


def test_the_same_ops_may_broadcast_if_they_are_written_by_hand():
    assert not sc.verify(lambda x, top: tf.maximum(tf.minimum(x, top), 0.0), "b 1", "b c").findings
