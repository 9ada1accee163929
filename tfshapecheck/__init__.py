"""Shape contracts for TensorFlow that hold in eager mode, in tf.function and under XLA."""

from tfshapecheck.core.errors import SpecError
from tfshapecheck.decorator import checked
from tfshapecheck.runtime import private as _private
from tfshapecheck.runtime.config import config_context, set_config
from tfshapecheck.runtime.errors import ShapeError
from tfshapecheck.scope import Scope, check
from tfshapecheck.spec.tree import Spec, each, optional

__all__ = [
    "Scope",
    "ShapeError",
    "Spec",
    "SpecError",
    "check",
    "checked",
    "config_context",
    "each",
    "optional",
    "set_config",
]

# These come from layers that know nothing of AutoGraph.
for _function in (config_context, each, optional, set_config):
    _private.unconverted(_function)
