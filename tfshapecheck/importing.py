"""What has to wait until TensorFlow or Keras is imported. It imports neither before its time."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# These import each other, so while one is half done, none is safe to use.
_ENTANGLED = ("tensorflow", "keras", "tf_keras", "tfshapecheck")
_OLDEST_TENSORFLOW = (2, 16)


class NoTensorFlowError(ImportError):
    """TensorFlow is missing, or too old."""


def require_tensorflow() -> None:
    """pip cannot do this: several packages provide TensorFlow, and it can ask for only one."""
    try:
        import tensorflow as tf
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        problem = "none is installed"
    else:
        if tuple(map(int, tf.__version__.split(".")[:2])) >= _OLDEST_TENSORFLOW:
            return
        problem = f"this is {tf.__version__}"
    raise NoTensorFlowError(
        f"tfshapecheck needs TensorFlow {'.'.join(map(str, _OLDEST_TENSORFLOW))} or later, but "
        f"{problem}. Run `pip install --upgrade tensorflow`, or tensorflow-cpu, or tf-nightly."
    )


def quieten_tensorflow() -> None:
    """Its notes on devices would bury a command's own output."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


def when_imported(package: str, act: Callable[[], object]) -> Callable[[], None]:
    """Calls `act` once `package` is ready for use, which may be now. Returns what cancels that."""
    hook = _Hook(package, act)
    if sys.modules.get(package):
        act()
    else:
        sys.meta_path.insert(0, hook)
    return hook.cancel


class _Hook(threading.local):
    """Finds modules as Python would, and looks for the package after each outermost import."""

    is_busy = False

    def __init__(self, package: str, act: Callable[[], object]) -> None:
        self._package, self._act = package, act

    def cancel(self) -> None:
        # A new list, since an import may be walking the old one.
        sys.meta_path = [one for one in sys.meta_path if one is not self]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self.is_busy or name.partition(".")[0] not in _ENTANGLED:
            return None
        spec: ModuleSpec | None = self._busy_with(importlib.util.find_spec, name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._load)  # type: ignore[assignment]
        return spec

    def _load(self, loader: Any, module: ModuleType) -> None:
        self._busy_with(loader.exec_module, module)
        if not self.is_busy and self in sys.meta_path and sys.modules.get(self._package):
            self.cancel()
            self._act()

    def _busy_with(self, function: Callable[[Any], Any], argument: Any) -> Any:
        was_busy, self.is_busy = self.is_busy, True
        try:
            return function(argument)
        finally:
            self.is_busy = was_busy


class _Loader:
    """Stands in for a loader until its module runs."""

    def __init__(self, loader: Any, load: Callable[[Any, ModuleType], None]) -> None:
        self._loader, self._load = loader, load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._load(self._loader, module)


def offer_check_layer() -> None:
    """Lets Keras load a stored Check layer, and imports the real class only if it meets one."""
    with contextlib.suppress(AttributeError):  # some other module that is called keras
        sys.modules["keras"].utils.get_custom_objects().setdefault("tfshapecheck>Check", _Check)


class _Check:
    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        from tfshapecheck.keras import check_layer

        return check_layer.layer_class("keras").from_config(config)
