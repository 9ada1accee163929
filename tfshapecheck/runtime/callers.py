"""Finds the user's lines among the frames of TensorFlow, Keras and this package."""

from __future__ import annotations

import functools
import importlib.util
import os
import sysconfig
from collections.abc import Callable

from tfshapecheck.core.report import Location, Site
from tfshapecheck.runtime.compat import private

# The last two stand between the frames of Keras and of TensorFlow.
_FRAMEWORKS = ("tfshapecheck", "tensorflow", "keras", "tf_keras", "optree", "wrapt")
WRAPPER_NAME = "tfshapecheck_wrapper"
ANALYSIS_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "analysis", "")


def here() -> Location | None:
    frames = (one for one in private.stack() if is_users_frame(one[0], one[2]))
    return next((Location(file, line) for file, line, _ in frames), None)


def inline_site() -> Site:
    """The site of a check that is written in a function's body."""
    subject, contract_at, is_outermost = "check", None, False
    for file, line, function in private.stack():
        if not is_users_frame(file, function):
            is_outermost |= bool(contract_at) and file == private.TRACING_FILE
        elif contract_at:
            return Site(subject, contract_at, Location(file, line), is_outermost)
        else:
            subject, contract_at = function or "<lambda>", Location(file, line)
    return Site(subject, contract_at, None, is_outermost)


def once(site: Callable[[], Site]) -> Callable[[], Site]:
    """`functools.cache` would take longer to set up than the stack takes to read."""
    found: list[Site] = []

    def remembered() -> Site:
        found[:] = found or [site()]
        return found[0]

    return remembered


def is_users_frame(file: str, function: str) -> bool:
    return function != WRAPPER_NAME and is_users(file)


@functools.lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    paths = sysconfig.get_paths()
    in_standard_library = file.startswith((paths["stdlib"] + os.sep, "<frozen ")) and (
        not file.startswith((paths["purelib"], paths["platlib"]))
    )
    generated = os.path.basename(file).startswith("__autograph_generated_file")
    is_a_command = os.path.dirname(file) == paths["scripts"]  # such as pytest, or our own
    return not (
        in_standard_library or generated or is_a_command or file.startswith(_framework_folders())
    )


@functools.cache
def _framework_folders() -> tuple[str, ...]:
    found = filter(None, map(importlib.util.find_spec, _FRAMEWORKS))
    return tuple(os.path.dirname(spec.origin) + os.sep for spec in found if spec.origin)
