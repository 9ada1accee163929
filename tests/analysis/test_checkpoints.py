"""`verify` says which pipelines a check keeps from being checkpointed."""

import contextlib

import pytest
import tensorflow as tf

import tfshapecheck as sc


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("engine", ["stock", "native"])
def test_a_function_inside_a_map(engine, is_nested, tmp_path):
    checked = sc.checked(x="n n")(lambda x: -x)
    inner = tf.function(checked) if is_nested else checked

    def pipeline():
        return tf.data.Dataset.range(3).map(lambda n: tf.ones([n, n])).map(lambda x: inner(x))

    is_stuck = is_nested and engine == "stock"
    refusal = pytest.raises(tf.errors.FailedPreconditionError, match="is stateful")
    with sc.config_context(engine=engine):
        assert [one.kind for one in sc.verify(pipeline).findings] == ["no-checkpoint"] * is_stuck
        with refusal if is_stuck else contextlib.nullcontext():
            tf.train.Checkpoint(iterator=iter(pipeline())).save(tmp_path / "iterator")
