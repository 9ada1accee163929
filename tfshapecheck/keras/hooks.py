"""Stands in for a method of one object, so that neither Keras nor AutoGraph can tell."""

from __future__ import annotations

import inspect
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects, private

# Takes the object, its own method, and a call's arguments and keywords.
Body: TypeAlias = Callable[[Any, Callable[..., Any], Any, Any], Any]

_MARK = "_tfshapecheck_hook"


class _Hook:
    """Marks a stand-in. A copy of the object has the same function, which then does nothing."""

    def __init__(self, owner: Any, replaced: Any) -> None:
        self.owner: Callable[[], Any] = weakref.ref(owner)
        self.replaced = replaced  # what the instance had under that name, if anything


def install(owner: Any, name: str, body: Body) -> None:
    """Has `body` run in place of the method `name`, unless a body does already."""
    own = vars(owner).get(name)
    if (hook := _hook_of(own)) and hook.owner() is owner:
        return
    original = inspect.getattr_static(owner, name)
    if isinstance(original, private.Function) and keras_objects.is_a(owner, "Layer"):
        # An export looks for tf.functions, and an earlier trace lacks the checks: make a new one.
        body_only = stand_in(owner, untraced(owner, name), body)
        vars(owner)[name] = private.with_python_function(original, body_only)
        setattr(vars(owner)[name], _MARK, _Hook(owner, own))
    else:
        vars(owner)[name] = stand_in(owner, getattr(owner, name), body, own)


def remove(owner: Any) -> None:
    """Takes out all hooks. One that somebody has wrapped since stays, so bodies must allow that."""
    for name, method in list(vars(owner).items()):
        if hook := _hook_of(method):
            hook.owner = lambda: None
            del vars(owner)[name]
            if hook.replaced is not None:
                vars(owner)[name] = hook.replaced


def stand_in(owner: Any, method: Any, body: Body, replaced: Any = None) -> types.MethodType:
    """A bound method too: tf_keras takes it for one, and a copy of the object binds it anew."""
    hook, thread = _Hook(owner, replaced), private.THREAD
    unbound = method.__func__ if getattr(method, "__self__", None) is owner else None

    def function(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        inner = method if unbound is None else types.MethodType(unbound, self)
        if not thread.is_eager:
            inner = private.call_as_caller_would(inner, depth=0)
        return body(self, inner, args, kwargs) if hook.owner() is self else inner(*args, **kwargs)

    function.__code__ = function.__code__.replace(
        co_filename=private.UNCONVERTED_FILE, co_name=callers.WRAPPER_NAME
    )
    function.__name__, function.__doc__ = getattr(method, "__name__", "call"), method.__doc__
    signature = inspect.signature(method)  # Keras reads from this whether to pass a mask, and more
    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    signature = signature.replace(parameters=[first, *signature.parameters.values()])
    skipped = (*private.DECORATOR_MARKS, "__wrapped__")
    marks = {k: v for k, v in getattr(unbound, "__dict__", {}).items() if k not in skipped}
    vars(function).update(marks, __signature__=signature, **{_MARK: hook})
    return types.MethodType(function, owner)


def untraced(owner: Any, name: str) -> Any:
    """A method that runs in the graph of its caller, even if it is a tf.function."""
    function = inspect.getattr_static(owner, name)
    if not isinstance(function, private.Function):
        return getattr(owner, name)
    body = function.python_function
    return compat.converted(body if name in vars(owner) else body.__get__(owner), function)


def _hook_of(method: Any) -> _Hook | None:
    is_method = isinstance(method, types.MethodType | private.Function)
    return getattr(method, _MARK, None) if is_method else None
