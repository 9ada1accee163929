"""Inline checks: `check` for one, and `Scope` for several that share names."""

from __future__ import annotations

import functools
import unicodedata
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tfshapecheck.core.errors import SpecError, UnboundNameError, did_you_mean
from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.calls import checking, inline, running
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.contracts import FastPathState
from tfshapecheck.runtime.graph.sizes import materialize
from tfshapecheck.runtime.reading import nests
from tfshapecheck.spec.contract import Contract, Where
from tfshapecheck.spec.tree import SpecLike

T = TypeVar("T")


@private.unconverted
def check(
    value: T, spec: SpecLike, /, *, where: Where = None, name: str = "value", **sizes: Any
) -> T:
    """Checks `value` against `spec`, and returns it.

    In a graph, the ops that read it from now on wait for the check. The names in `spec` are shared
    with nothing; `Scope` shares them.

    Args:
        value: A tensor, or a nest of them.
        spec: Its spec.
        where: A comparison between sizes, or a list of them.
        name: What an error calls `value`.
        **sizes: Fixes names: an int or a scalar tensor, or a list of sizes for a `*name`.

    Raises:
        ShapeError: If the check fails now. One that is left to run time raises TensorFlow's
            `InvalidArgumentError` then.
        SpecError: If `spec` is malformed or cannot be checked.
    """
    contract, root = inline.contract_for(spec, where, name, sizes, True)
    if not config.ACTIVE.get().on:
        return value
    if not private.GRAPHS.stack:
        shortcut = root.shortcuts[contract]
        if shortcut((), value, *sizes.values()) if sizes else shortcut((), value):
            return value
    return _check(contract, value, sizes, State(root))


class Scope:
    """Names that several checks share.

    Args:
        **sizes: Fixes names from the start, as in `check`.
    """

    __slots__ = ("_state",)

    def __init__(self, /, **sizes: Any) -> None:
        self._state: State | None = None
        if sizes:
            keys = tuple(f"*{key}" if _is_list(size) else key for key, size in sizes.items())
            contract, root = _fixing(keys)
            shortcut = root.shortcuts[contract]
            if not private.GRAPHS.stack and (passed := shortcut((), None, *sizes.values())):
                self._state = State(*passed)
            else:
                self._state = State(root)
                _check(contract, None, sizes, self._state)

    @private.unconverted
    def check(
        self, value: T, spec: SpecLike, /, *, where: Where = None, name: str = "value", **sizes: Any
    ) -> T:
        """Like `sc.check`, with this scope's names. A check that fails binds nothing."""
        contract, root = inline.contract_for(spec, where, name, sizes, False)
        if (state := self._state) is None:
            state = self._state = State(root)
        if not private.GRAPHS.stack:
            shortcut, slots = state.bindings.shortcuts[contract], state.slots
            following = shortcut(slots, value, *sizes.values()) if sizes else shortcut(slots, value)
            if following:
                state.bindings, state.slots = following
                return value
        return _check(contract, value, sizes, state)

    def __getitem__(self, name: str) -> Any:
        """The size of `name`: an int if it is known, and else a scalar int32 tensor.

        `scope["*b"]` is a tuple of those, or one vector if even the rank is unknown.
        """
        state = self._state or State(FastPathState())
        path = state.bindings
        if type(path) is FastPathState and (value := path.read(name, state.slots)) is not None:
            return value
        visible = state.visible()
        names = visible.knowledge.names
        key = unicodedata.normalize("NFKC", str(name).strip())
        if key not in names or names[key].defined is False:
            bound = f"It has {', '.join(names)}." if names else "It has no names yet."
            advice = did_you_mean(key, names) or bound
            raise UnboundNameError(f"no check in this scope has bound {key}. {advice}")
        if names[key].ragged:
            raise SpecError(f"{key} is ragged, so it has no one size")
        if any(
            other.knowledge.names[key].value != names[key].value or other.sources
            for other in visible.other_replicas
        ):
            raise SpecError(f"{key} may differ between replicas; read it inside strategy.run")
        return materialize(names[key].value, visible.sources)

    def __contains__(self, name: str) -> bool:
        """Whether a check has bound `name`."""
        names = self._state.visible().knowledge.names if self._state else {}
        return name in names and names[name].defined is not False

    @staticmethod
    @private.unconverted
    def current() -> Scope:
        """The names of the innermost checked call that is running."""
        scope = Scope()
        scope._state = running.innermost()
        if scope._state is None:
            raise SpecError("Scope.current() works only during a call of an @sc.checked function")
        return scope


def routed(value: T, outcome: checking.Outcome) -> T:
    """`value`, with a layer for the check if it holds Keras placeholders, which have no graph."""
    if not outcome.placeholders:
        return value
    from tfshapecheck.keras import placeholders  # on first use, to keep the import quick

    return placeholders.routed(value, outcome)


def _check(contract: Contract, value: T, sizes: dict[str, Any], state: State) -> T:
    site = callers.once(callers.inline_site)
    outcome = checking.run(contract, (value, *sizes.values()), state, site)
    return outcome.tied(routed(value, outcome))


@functools.lru_cache(maxsize=1024)
def _fixing(keys: tuple[str, ...]) -> tuple[Contract, FastPathState]:
    parameters = ("", *(key.lstrip("*") for key in keys))
    contract = Contract(parameters, (), sizes=tuple(enumerate(keys, 1)), is_inline=True)
    return contract, FastPathState()


def _is_list(size: Any) -> bool:
    if type(size) is int:
        return False
    if isinstance(size, np.ndarray) or tf.is_tensor(size):
        return bool(tf.TensorShape(size.shape).rank == 1)
    return nests.is_sequence(size) or isinstance(size, tf.TensorShape)
