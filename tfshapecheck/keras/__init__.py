"""Checks for Keras models: a layer, and preconditions for the stock layers."""

import tensorflow as tf

from tfshapecheck.keras import check_layer
from tfshapecheck.keras.enforcement import enforce
from tfshapecheck.runtime.compat import keras_objects

__all__ = ["Check", "enforce"]

Check = check_layer.layer_class(
    "tf_keras" if keras_objects.is_legacy(tf.keras.layers.Layer) else "keras"
)
"""`Check(spec, /, *, where=None, name=None, **sizes)`: a layer that checks its inputs.

It passes them on with their masks and dtypes. Sizes are ints, or lists of ints. The class belongs
to whichever library `tf.keras` is.
"""
