"""Shape contracts for TensorFlow that hold in eager mode, in tf.function and under XLA."""

import importlib as _importlib
import os as _os
import sys as _sys
from typing import TYPE_CHECKING, Any

__all__ = [
    "Finding",
    "Report",
    "Scope",
    "ShapeError",
    "Spec",
    "SpecError",
    "assert_shapes",
    "attribute",
    "check",
    "check_dataset",
    "check_order",
    "checked",
    "config_context",
    "each",
    "finite",
    "keras",
    "load_ops",
    "ops",
    "optional",
    "register_type",
    "set_config",
    "verify",
    "within",
]

# What Python was told to run: a script, or the module after -m.
_PROGRAM = _sys.orig_argv[-len(_sys.argv)] if _sys.argv[:1] == ["-m"] else "".join(_sys.argv[:1])

# The command imports TensorFlow, which takes seconds, only if it needs it.
if _os.path.basename(_PROGRAM) != __name__:
    from tfshapecheck.attributes import attribute
    from tfshapecheck.core.errors import SpecError
    from tfshapecheck.datasets import check_dataset
    from tfshapecheck.decorator import checked
    from tfshapecheck.runtime import check_layer as _check_layer
    from tfshapecheck.runtime.compat import private as _private
    from tfshapecheck.runtime.config import config_context, set_config
    from tfshapecheck.runtime.errors import ShapeError
    from tfshapecheck.runtime.reading.observe import register_type
    from tfshapecheck.scope import Scope, check
    from tfshapecheck.spec.tree import Spec, each, optional
    from tfshapecheck.spec.values import finite, within
    from tfshapecheck.symbols import assert_shapes

    # These come from layers that know nothing of AutoGraph.
    for _function in (config_context, each, optional, register_type, set_config, within):
        _private.unconverted(_function)

    # So a file with a Check layer loads after a plain import. tf_keras finds its class by name.
    if "keras" in _sys.modules:
        _check_layer.layer_class("keras")

# Loaded on first use, to keep the import quick: the module of each name.
_LAZY = {
    "Finding": "tfshapecheck.analysis",
    "Report": "tfshapecheck.analysis",
    "check_order": "tfshapecheck.analysis",
    "keras": "tfshapecheck.keras",
    "load_ops": "tfshapecheck.runtime.engines.native",
    "ops": "tfshapecheck.ops",
    "verify": "tfshapecheck.analysis",
}

if TYPE_CHECKING:
    from tfshapecheck import keras, ops
    from tfshapecheck.analysis import Finding, Report, check_order, verify
    from tfshapecheck.runtime.engines.native import load_ops
else:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(_LAZY[name])
        globals()[name] = module if _LAZY[name] == f"{__name__}.{name}" else getattr(module, name)
        return globals()[name]
