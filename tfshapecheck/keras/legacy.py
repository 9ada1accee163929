"""For code that imports tf_keras by name."""

from tfshapecheck.keras import check_layer
from tfshapecheck.keras.enforcement import enforce

__all__ = ["Check", "enforce"]

Check = check_layer.layer_class("tf_keras")
