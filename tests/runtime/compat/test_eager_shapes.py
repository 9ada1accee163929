import tensorflow as tf

from tfshapecheck.runtime.compat import eager_shapes


def test_a_shape_is_read_before_and_after_tensorflow_keeps_it():
    names = {"x": tf.ones([2, 3]), "read": eager_shapes.read}
    for is_kept in (False, True):
        assert eval(eager_shapes.SOURCE.format("x", "read"), names) == (2, 3)
        assert (names["kept"] is not None) == is_kept
        assert eager_shapes.of_each([names["x"], "text"], len) == ((2, 3), 4)
        assert names["x"].shape == [2, 3]
