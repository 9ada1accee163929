"""The native engine: one C++ op for each check. Its sources are in custom_ops/."""

from tfshapecheck.runtime.engines.native.loading import load_ops
from tfshapecheck.runtime.engines.native.nodes import emit_checks, emit_value_check

__all__ = ["emit_checks", "emit_value_check", "load_ops"]
