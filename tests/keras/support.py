"""What the Keras tests share."""

import contextlib

import pytest
import tensorflow as tf

from tests.modes import is_ours


@pytest.fixture(params=["keras", "tf_keras"], name="lib")
def library(request):
    return pytest.importorskip(request.param)


@contextlib.contextmanager
def refused(*facts):
    """Like `rejected`, but Keras may have rebuilt the error as a plain ValueError."""
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError)) as caught:
        yield
    assert is_ours(caught.value), caught.value
    text = str(caught.value).replace("_", " ")
    assert all(fact.replace("_", " ") in text for fact in facts), text
