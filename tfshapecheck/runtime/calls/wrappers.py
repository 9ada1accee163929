"""The function that stands in for a checked one.

It is generated with the original's own parameters, because binding `*args` and `**kwargs` would
cost a third as much as the whole check. For the same reason, it holds a copy of the lines of its
newest shortcut. `running.innermost` reads its variables.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import itertools
import sys
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from typing import Any

from tfshapecheck.core.programs import pycode
from tfshapecheck.runtime import callers, config
from tfshapecheck.runtime.calls import running
from tfshapecheck.runtime.calls.guard import Guard
from tfshapecheck.runtime.calls.state import State
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.source import define, redefine

_START = """\
{binding}
if private.GRAPHS.stack and (not private.THREAD.is_eager or private.GRAPHS is private.NO_SHORTCUTS):
  return guard.call(function, ({values}), {forwarded})
if not config.ACTIVE.get().on:
  unchecked, opened = ({values}), []
  return function({forwarded})
"""
_ENTER = """\
if not (passed := guard.shortcuts[guard.entry]((), {values})):
  return guard.call(function, ({values}), {forwarded})
path, slots = passed
"""
_CALL = """\
opened = []
result = function({forwarded})
"""
_LEAVE = """\
if not opened and path.shortcuts[guard.leave](slots, {values} result):
  return result
return wrappers.finish(guard, opened, (path, slots), ({values}), result)
"""
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def wrap(function: Callable[..., Any], checks: Guard) -> Callable[..., Any]:
    signature = inspect.signature(function)
    values = "".join(f"a{index}, " for index in range(len(signature.parameters)))
    # Modules stand in for what they hold, so that cloudpickle can copy a wrapper.
    names: dict[str, Any] = {
        "private": private,
        "config": config,
        "wrappers": sys.modules[__name__],
    }
    names |= {"function": function, "guard": checks, "__builtins__": dict(vars(builtins))}
    if _has_own_signature(function):
        forwarded = ", ".join(map(_forwarded, itertools.count(), signature.parameters.values()))
        wrapper = _generated(signature, names, values=values, forwarded=forwarded, binding="")
    else:
        # Another decorator is in between, and must get the arguments just as they were passed.
        bind = names["bind"] = define("bind", signature, [f"return ({values})"], {})
        bind.__qualname__ = checks.name
        binding = f"args, kwargs = a0, a1; [{values}] = bind(*args, **kwargs)"
        wrapper = _resumable(function, checks, bind) or _generated(
            _ANY_ARGUMENTS, names, values=values, forwarded="*args, **kwargs", binding=binding
        )
    functools.update_wrapper(wrapper, function)
    for mark in private.DECORATOR_MARKS:
        vars(wrapper).pop(mark, None)
    # tf_keras does not follow __wrapped__. But Keras 3 copies this to a bound `build`, self too.
    if not _has_own_signature(function) and not checks.entry.may_hold_shapes:
        wrapper.__signature__ = signature
    return wrapper  # type: ignore[no-any-return]


def finish(
    checks: Guard, opened: list[State], start: Any, arguments: Sequence[Any], result: Any
) -> Any:
    """Checks a result, against the names that the body may have added to."""
    state = opened[0] if opened else State(*start)
    if checks.leave and state.bindings.shortcuts[checks.leave](state.slots, *arguments, result):
        return result
    return checks.finish(state, arguments, result)


def _generated(signature: inspect.Signature, names: dict[str, Any], **fields: str) -> Any:
    checks: Guard = names["guard"]
    start, enter, call, leave = (
        template.format_map(fields).splitlines() for template in (_START, _ENTER, _CALL, _LEAVE)
    )
    leave = leave if checks.leave else ["return result"]
    wrapper = define(callers.WRAPPER_NAME, signature, [*start, *enter, *call, *leave], names)

    def inline() -> None:
        if checks.entry not in checks.root.learned:
            return
        entry, path = checks.root.learned[checks.entry][-1]
        sources, ending = [entry], ["return result"]
        if checks.leave:  # asked again, since an inherited contract arrives later
            if checks.leave not in path.learned:
                return
            sources.append(path.learned[checks.leave][-1][0])
            result = f"a{len(checks.entry.parameters)} = result"
            checking = pycode.attempt([result, *sources[1].lines, "return result"], "not opened")
            ending = [*checking, f"slots = {path.slots_source}", *leave]
        entering = pycode.attempt([*entry.lines, f"path = {entry.constant(path)}", "break"])
        inlined = ["path = None", *entering, "if path:", *(f"  {line}" for line in call + ending)]
        # Not among its globals, which cloudpickle would copy. A copy then skips these lines.
        for source in sources:
            wrapper.__builtins__.update(source.constants)
        redefine(wrapper, signature, [*start, *inlined, *enter, *call, *leave])

    checks.root.family.on_learning = inline
    return wrapper


def _has_own_signature(function: Any) -> bool:
    resumes = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    return (
        inspect.isfunction(function)
        and not function.__code__.co_flags & resumes
        and not {"__wrapped__", "__signature__"} & vars(function).keys()
    )


def _forwarded(index: int, one: inspect.Parameter) -> str:
    stars = "*" * (one.kind is one.VAR_POSITIONAL) + "**" * (one.kind is one.VAR_KEYWORD)
    return f"{one.name}=a{index}" if one.kind is one.KEYWORD_ONLY else f"{stars}a{index}"


def _resumable(function: Callable[..., Any], checks: Guard, bind: Callable[..., Any]) -> Any:
    """The wrapper of a coroutine or generator function, whose scope is current only as it runs."""

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        arguments = bind(*args, **kwargs)
        state, _ = checks.enter(arguments)
        result = await _Scoped(function(*args, **kwargs), state)
        return checks.finish(state, arguments, result)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        state, _ = checks.enter(bind(*args, **kwargs))
        return (yield from _Scoped(function(*args, **kwargs), state))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        state, _ = checks.enter(bind(*args, **kwargs))
        inner = function(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                item = await _Scoped(step, state)
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except BaseException as error:
                step = inner.athrow(error)

    if inspect.iscoroutinefunction(function):
        return coroutine
    if inspect.isasyncgenfunction(function):
        return async_generator
    return generator if inspect.isgeneratorfunction(function) else None


class _Scoped(Generator[Any, Any, Any]):
    def __init__(self, inner: Any, state: State) -> None:
        self._inner = inner
        self._state = state

    def __await__(self) -> Generator[Any, Any, Any]:
        return self

    def send(self, value: Any) -> Any:
        return running.within(self._state, self._inner.send, value)

    def throw(self, *error: Any) -> Any:
        return running.within(self._state, self._inner.throw, *error)
