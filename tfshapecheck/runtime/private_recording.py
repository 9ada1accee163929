"""The private names of TensorFlow behind recorded contracts."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tfshapecheck.runtime import private


def set_texts(op: tf.Operation, name: str, texts: Sequence[bytes]) -> None:
    """Sets an attribute of an op that exists already."""
    value = private.AttrValue()
    value.list.s.extend(texts)
    op._set_attr(name, value)
