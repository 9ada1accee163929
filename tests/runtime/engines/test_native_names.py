"""A user's names and labels come out of the native engine as they went in."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, RELOADED, XLA, XLA_CALLS_BACK

pytestmark = pytest.mark.usefixtures("native")

LABELS = [
    "名前 größe שם 🙂",
    "a'b\"c\\",
    "{0} {x} {{y}} %s %n 100% $0",
    "3:ab 1 \n2 ??/ */",  # as the program's own format has them
]


def shape(label, x):
    return sc.check(x, "größe=长 长", name=label)


def size_from_data(label, x):
    return sc.check(x, "_ 长", name=label, 长=tf.reduce_max(x))


def values(label, x):
    return sc.check(x, sc.Spec("_ _", values=sc.within(0, 3)), name=label)


@pytest.mark.parametrize("mode", [NONE_DIMS, XLA, RELOADED], ids=lambda mode: mode.name)
@pytest.mark.parametrize("check", [shape, size_from_data, values])
@pytest.mark.parametrize("label", LABELS, ids=ascii)
def test_the_message_is_that_of_eager_mode(label, check, mode):
    if mode.xla and check is not shape and not XLA_CALLS_BACK:
        pytest.skip("needs TensorFlow 2.20")
    good, bad = tf.fill([2, 2], 2), tf.fill([2, 3], 4)
    with pytest.raises(sc.ShapeError) as eager:
        check(label, bad)
    expected = str(eager.value).partition("\n  contract at")[0]
    assert label in expected
    function = mode.prepare(lambda x: check(label, x), [good])
    function(good)
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        function(bad)
    assert expected in str(caught.value)


@pytest.mark.parametrize("check", [shape, values])
def test_what_tensorflow_cannot_carry_is_escaped(check):
    function = NONE_DIMS.prepare(lambda x: check("a\0b\udcffc", x), [tf.fill([2, 2], 2)])
    function(tf.fill([2, 2], 2))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\\x00b\\udcffc.* but "):
        function(tf.fill([2, 3], 4))
