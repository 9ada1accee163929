"""Plants a slip in a library as it is loaded, and finds the slips that pass in silence."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
import random
import re
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from corpus import edits
from corpus.entries import ALIKE, DISTINCT, Entry, Sizes, Tensors, seed

# Where the models' own code lies.
_LIBRARY = re.compile(r"(transformers|keras_hub|keras\.src\.layers)\.")


@dataclass(frozen=True)
class Mutant:
    entry: Entry
    site: edits.Site
    replacement: str
    owner: FunctionType  # the function that holds the site

    @property
    def line(self) -> str:
        return f"{self.owner.__module__.replace('.', '/')}.py:{self.site.node.lineno}"

    def __str__(self) -> str:
        return f"{self.line}: {ast.unparse(self.site.node)}  ->  {self.replacement}"

    @contextlib.contextmanager
    def planted(self) -> Iterator[None]:
        path, old = self.site.path, self.owner.__code__
        source = self.site.source_with(self.replacement)
        self.owner.__code__ = next(
            code
            for code in _codes(compile(source, path, "exec", dont_inherit=True))
            if (code.co_qualname, code.co_firstlineno) == (old.co_qualname, old.co_firstlineno)
        )
        # AutoGraph compiles a function again from its text, which it first has linecache reread.
        lines, reread = source.splitlines(keepends=True), linecache.updatecache
        linecache.cache[path] = (len(source), None, lines, path)

        def reread_others(name: str, *args: Any) -> list[str]:
            return lines if name == path else reread(name, *args)

        try:
            with mock.patch.object(linecache, "updatecache", reread_others):
                yield
        finally:
            self.owner.__code__ = old
            linecache.cache.pop(path, None)

    def call(self, inputs: Tensors) -> list[tf.Tensor]:
        with self.planted():
            return self.entry.call(self.entry.model, inputs)

    @functools.cache  # noqa: B019, the mutants live as long as the process
    def function(self, sizes: Sizes | None) -> Any:
        """As `Entry.function`. The slip is there only while it is traced."""
        return tf.function(lambda inputs: self.call(inputs))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _owner(frame: FrameType) -> FunctionType | None:
    """The function or method at the top of its module in which a frame's code is written."""
    found = sys.modules[frame.f_globals["__name__"]]
    for name in frame.f_code.co_qualname.partition(".<")[0].split("."):
        found = getattr(found, name, None)
    code = getattr(found := inspect.unwrap(getattr(found, "__func__", found)), "__code__", None)
    return found if code and code.co_filename == frame.f_code.co_filename else None


@functools.cache
def reached(entry: Entry) -> list[tuple[edits.Site, FunctionType]]:
    """The sites on lines that the model runs, in a seeded order."""
    owners: dict[tuple[str, int], FunctionType | None] = {}

    def note(frame: FrameType, event: str, _: Any) -> Any:
        if not _LIBRARY.match(frame.f_globals.get("__name__", "")):
            return None
        if event == "line" and (place := (frame.f_code.co_filename, frame.f_lineno)) not in owners:
            owners[place] = _owner(frame)
        return note

    model, inputs, previous = entry.model, entry.example(), sys.gettrace()
    sys.settrace(note)
    try:
        entry.call(model, inputs)
    finally:
        sys.settrace(previous)
    found = [
        (site, owner)
        for path in sorted({path for (path, _), owner in owners.items() if owner})
        for site in edits.sites(path)
        if (owner := owners.get((path, site.node.lineno)))
    ]
    random.Random(entry.name).shuffle(found)
    return found


def _results(call: Callable[[Tensors], list[tf.Tensor]], inputs: Tensors) -> list[np.ndarray]:
    seed()
    return [one.numpy().astype("float64") for one in call(inputs)]


@functools.cache
def _expected(entry: Entry, sizes: Sizes, is_traced: bool) -> list[np.ndarray]:
    call = entry.function(sizes) if is_traced else functools.partial(entry.call, entry.model)
    results, again = (_results(call, entry.example(sizes)) for _ in range(2))
    if _differ(again, results):
        raise AssertionError(
            f"{entry.name} varies by itself, so any mutant would seem to change it"
        )
    return results


def _differ(results: list[np.ndarray], expected: list[np.ndarray]) -> bool:
    """By more than rounding explains."""
    return [one.shape for one in results] != [one.shape for one in expected] or not all(
        np.allclose(one, right, rtol=0, atol=1e-5 * np.abs(right).max(initial=0), equal_nan=True)
        for one, right in zip(results, expected, strict=True)
    )


@contextlib.contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1)  # again, if the first is swallowed
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _changes(mutant: Mutant, sizes: Sizes, is_traced: bool) -> bool:
    """Whether the mutant runs without an error, to another result."""
    expected = _expected(mutant.entry, sizes, is_traced)
    call = mutant.function(sizes) if is_traced else mutant.call
    try:
        # A slip in a loop's condition can make it endless.
        with contextlib.nullcontext() if is_traced else _cpu_limit(3):
            results = _results(call, mutant.entry.example(sizes))
    except Exception:  # a slip can raise anything
        return False
    return _differ(results, expected)


@functools.cache
def silent(entry: Entry, site: edits.Site, owner: FunctionType) -> tuple[Mutant, Sizes] | None:
    """One slip at the site that changes the result in silence, and the sizes at which it does."""
    replacements = list(site.replacements)
    random.Random(f"{owner.__qualname__} {site.node.lineno}").shuffle(replacements)
    for replacement in replacements:
        mutant = Mutant(entry, site, replacement, owner)
        for sizes in (DISTINCT, ALIKE):
            # The eager run is a cheap sieve. Only the graph counts, since `verify` sees only that.
            if _changes(mutant, sizes, False) and _changes(mutant, sizes, True):
                return mutant, sizes
    return None
