"""Imports source files by their paths, as their own project would."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from tfshapecheck.commands.errors import CommandError
from tfshapecheck.core.errors import one_line


class Importer(contextlib.ExitStack):
    """Keeps one folder's modules at a time, since two folders may each have a `model.py`."""

    _root: Path | None = None

    def imported(self, path: Path) -> ModuleType:
        """Raises `CommandError` if the file's top level fails or exits."""
        path = Path(os.path.abspath(path))
        root = next(
            (one for one in path.parents if not (one / "__init__.py").exists()), path.parent
        )
        if root != self._root:
            self.close()
            self._enter(root)
        name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        arguments, folder, sys.argv = sys.argv, os.getcwd(), [str(path)]
        try:
            return _module(name, path)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" at line {one.lineno}" for one in frames if one.filename == str(path)]
            raise CommandError(
                f"its import failed{''.join(lines[:1])}: {one_line(error)}"
            ) from None
        finally:
            sys.argv = arguments
            os.chdir(folder)

    def _enter(self, root: Path) -> None:
        self._root, before = root, set(sys.modules)
        self.callback(setattr, sys, "path", sys.path)
        self.callback(_forget, root, before)
        sys.path = [str(root), os.getcwd(), *sys.path]
        importlib.invalidate_caches()


def _module(name: str, path: Path) -> ModuleType:
    with contextlib.suppress(ModuleNotFoundError):
        spec = importlib.util.find_spec(name)
        if not (spec and spec.origin and os.path.realpath(spec.origin) == os.path.realpath(path)):
            name = ""
    if name and "." not in path.stem:
        return importlib.import_module(name)
    # Its name is taken, as for a `types.py`, or is none that Python could import.
    spec = importlib.util.spec_from_file_location(f"_{path.stem.replace('.', '_')}_file", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _forget(root: Path, before: set[str]) -> None:
    """Drops the packages that came from `root`. Installed ones stay: many cannot load twice."""

    def is_from_root(name: str) -> bool:
        spec = getattr(sys.modules[name], "__spec__", None)
        homes = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        return any(Path(one).parent == root for one in homes)

    if root.name not in ("site-packages", "dist-packages"):
        new = set(sys.modules) - before
        packages = {name for name in new if "." not in name and is_from_root(name)}
        for name in new:
            if name.partition(".")[0] in packages:
                del sys.modules[name]
