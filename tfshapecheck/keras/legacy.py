"""For code that imports tf_keras by name."""

from tfshapecheck.keras.enforcement import enforce
from tfshapecheck.runtime import check_layer

__all__ = ["Check", "enforce"]

Check = check_layer.layer_class("tf_keras")
