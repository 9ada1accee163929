"""AutoGraph's cache of converted functions."""

from tensorflow.python.autograph.impl import api


def forget() -> None:
    """It takes equal code in two files for one function, and gives both the first file's lines."""
    api._TRANSPILER._cache._cache.clear()
