"""Finds shape bugs in TensorFlow programs, and checks shape contracts in every mode.

PYTEST_DONT_REWRITE: pytest would otherwise warn if this is imported before it loads our plugin.
"""

# Each name is imported on first use. TensorFlow takes seconds to load, and the command line, the
# pytest plugin and a script that sets environment variables all have work to do before it does.

import importlib as _importlib
import types as _types
from typing import TYPE_CHECKING, Any

from tfshapecheck import importing as _importing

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
    "either",
    "finite",
    "inherited",
    "keras",
    "load_ops",
    "ops",
    "optional",
    "register_type",
    "set_config",
    "verify",
    "watch",
    "within",
]

_NAMES_BY_MODULE = {
    "tfshapecheck.analysis": ["Finding", "Report", "check_order", "verify"],
    "tfshapecheck.analysis.watching": ["watch"],
    "tfshapecheck.attributes": ["attribute"],
    "tfshapecheck.core.errors": ["SpecError"],
    "tfshapecheck.datasets": ["check_dataset"],
    "tfshapecheck.decorator": ["checked", "inherited"],
    "tfshapecheck.runtime.config": ["config_context", "set_config"],
    "tfshapecheck.runtime.errors": ["ShapeError"],
    "tfshapecheck.runtime.engines.native": ["load_ops"],
    "tfshapecheck.runtime.reading.observe": ["register_type"],
    "tfshapecheck.scope": ["Scope", "check"],
    "tfshapecheck.spec.tree": ["Spec", "each", "either", "optional"],
    "tfshapecheck.spec.values": ["finite", "within"],
    "tfshapecheck.symbols": ["assert_shapes"],
}

if TYPE_CHECKING:
    from tfshapecheck import keras, ops
    from tfshapecheck.analysis import Finding, Report, check_order, verify
    from tfshapecheck.analysis.watching import watch
    from tfshapecheck.attributes import attribute
    from tfshapecheck.core.errors import SpecError
    from tfshapecheck.datasets import check_dataset
    from tfshapecheck.decorator import checked, inherited
    from tfshapecheck.runtime.config import config_context, set_config
    from tfshapecheck.runtime.engines.native import load_ops
    from tfshapecheck.runtime.errors import ShapeError
    from tfshapecheck.runtime.reading.observe import register_type
    from tfshapecheck.scope import Scope, check
    from tfshapecheck.spec.tree import Spec, each, either, optional
    from tfshapecheck.spec.values import finite, within
    from tfshapecheck.symbols import assert_shapes
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _importing.require_tensorflow()
        from tfshapecheck.runtime.compat import private

        module = next((one for one, names in _NAMES_BY_MODULE.items() if name in names), None)
        if module is None:
            return _importlib.import_module(f"{__name__}.{name}")
        value = getattr(_importlib.import_module(module), name)
        if isinstance(value, _types.FunctionType):
            private.unconverted(value)  # some come from layers that know nothing of AutoGraph
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# So a file with a Check layer loads after a plain import. tf_keras finds its class by name.
_importing.when_imported("keras", _importing.offer_check_layer)
