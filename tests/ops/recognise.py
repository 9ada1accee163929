"""Tells an op's own error from TensorFlow's."""

import contextlib
import re

import pytest
import tensorflow as tf

import tfshapecheck as sc


def is_ours(error, op):
    """Whether `error` names `op` and a test's line, from Python, from a running graph or XLA."""
    text = str(error)
    if isinstance(error, sc.ShapeError):
        return text.startswith(f"{op}: ") and bool(re.search(r"called from test_\w+\.py:\d+", text))
    assertion = rf"(?:assertion failed: \[|\s|^){op}: .*(?:\n  .*)*called from test_\w+\.py:\d+"
    gate = rf"\{{\{{node {op}: .*; called from test_\w+\.py:\d+"
    return isinstance(error, tf.errors.InvalidArgumentError) and bool(
        re.search(f"{assertion}|{gate}", text)
    )


@contextlib.contextmanager
def rejected(op, says):
    """Expects the error of `op`, with the words of `says` in order. XLA's lacks the numbers."""
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        yield caught
    text = str(caught.value)
    assert is_ours(caught.value, op), text
    has_numbers = "assertion failed" in text or (
        isinstance(caught.value, sc.ShapeError) and "None" not in text
    )
    words = re.findall(r"[^\W_]+" if has_numbers else "[A-Za-z]+", says)
    assert re.search(".*".join(words), text), text
