"""Registers the C++ ops with TensorFlow."""

from __future__ import annotations

import functools
import threading

import tensorflow as tf

from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.engines.native import building, vectorizing

_LOCK = threading.Lock()


@private.unconverted
def load_ops() -> None:
    """Registers the native engine's ops, so that a SavedModel which holds them can be loaded.

    Raises:
        RuntimeError: If `tfshapecheck build-ops` has not built them for this TensorFlow.
    """
    with _LOCK:
        _load()


@functools.cache
def _load() -> None:
    library = building.library_path()
    if not library.exists():
        raise building.BuildError(
            f"tfshapecheck's C++ ops are not built for TensorFlow {tf.version.VERSION}. "
            'Run `tfshapecheck build-ops`, or use engine="stock", which needs no build.'
        )
    try:
        tf.load_op_library(str(library))
    except tf.errors.NotFoundError as error:
        raise building.BuildError(
            f"tfshapecheck's C++ ops do not load: {error.message}. "
            "Run `tfshapecheck build-ops --force`."
        ) from error
    vectorizing.register()
