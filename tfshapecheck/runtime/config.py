"""How much is checked, and by which engine."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from tfshapecheck.core.errors import did_you_mean

Level = Literal["off", "static", "shapes", "all"]
Engine = Literal["stock", "native"]

_CHOICES = {"level": get_args(Level), "engine": get_args(Engine)}


@dataclass(slots=True)
class Config:
    level: Level = "all"
    engine: Engine = "stock"
    on: bool = field(init=False)  # read on every checked call

    def __post_init__(self) -> None:
        self.on = self.level != "off"

    @property
    def adds_ops(self) -> bool:
        return self.level in ("shapes", "all")


def _changed(config: Config, prefix: str = "", **settings: str | None) -> Config:
    changes = {}
    for name, value in settings.items():
        if value is not None:
            changes[name] = str(value).strip().lower()
            if changes[name] not in _CHOICES[name]:
                setting = prefix + name.upper() if prefix else name
                advice = did_you_mean(changes[name], _CHOICES[name])
                choices = ", ".join(_CHOICES[name])
                raise ValueError(
                    f"{setting} is {value!r}, but must be one of {choices}. {advice}".strip()
                )
    return replace(config, **changes)  # type: ignore[arg-type]


_PROCESS = _changed(
    Config(),
    "TFSHAPECHECK_",
    **{name: os.environ.get(f"TFSHAPECHECK_{name.upper()}") or None for name in _CHOICES},
)
ACTIVE = contextvars.ContextVar("tfshapecheck.config", default=_PROCESS)


def set_config(*, level: Level | None = None, engine: Engine | None = None) -> None:
    """Sets the level or the engine for the whole process.

    A `tf.function` keeps the settings under which it was traced.

    Args:
        level: `"off"`; `"static"`, which adds no op; `"shapes"`, which adds run-time shape checks;
            or `"all"`, the default.
        engine: What runs the checks that tracing left open: `"stock"`, the default, which uses
            TensorFlow's own ops; or `"native"`, which needs `tfshapecheck build-ops`.
    """
    new = _changed(_PROCESS, level=level, engine=engine)
    _PROCESS.level, _PROCESS.engine, _PROCESS.on = new.level, new.engine, new.on


@contextlib.contextmanager
def config_context(*, level: Level | None = None, engine: Engine | None = None) -> Iterator[None]:
    """Like `set_config`, but for one `with` block, in this thread or async task alone."""
    token = ACTIVE.set(_changed(ACTIVE.get(), level=level, engine=engine))
    try:
        yield
    finally:
        ACTIVE.reset(token)
