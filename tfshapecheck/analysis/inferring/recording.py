"""Overhears the calls of the project's functions, and the ops that run inside them."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
import threading
from collections.abc import Hashable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfshapecheck.analysis.inferring import calls
from tfshapecheck.analysis.inferring.calls import Call, Operand, Step
from tfshapecheck.analysis.inferring.sources import Definition, Project
from tfshapecheck.analysis.watching import nodes
from tfshapecheck.core.errors import one_line
from tfshapecheck.core.report import Location
from tfshapecheck.inference.facts import may_hold_sizes
from tfshapecheck.runtime.compat import origins, private, watching
from tfshapecheck.runtime.graph.views import LiveFunction
from tfshapecheck.spec.contract import RESULT

# Beyond these, a call can still refute what others suggest, by its sizes.
_MOST_REPLAYS = 12  # of one function's eager calls
_MOST_STEPS = 20_000  # in one call
_RESUMES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class _Open(NamedTuple):
    frame: FrameType
    definition: Definition
    call: Call
    start: int | None  # its first op, if they are kept


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[_Open] = []
        self.tape: list[Step] = []
        self.starts: list[int] = []  # on the tape, of the open calls that want their ops
        self.arrays: dict[int, Any] = {}  # kept, so that no other array gets their ids


class Recorder:
    """A context. It never lets a failure of its own reach the program."""

    def __init__(self, project: Project) -> None:
        self.project = project
        # For each function that ran, callers first: its distinct calls.
        self.calls: dict[Definition, dict[Hashable, Call]] = {}
        self.skipped: dict[Definition, str] = {}
        self.copies: dict[Hashable, Hashable] = {}  # the array that a constant was made of
        self.runs: dict[Hashable, tuple[LiveFunction, list[Operand]]] = {}  # of traced functions
        self.view = functools.cache(LiveFunction)
        self._by_id: dict[int, Definition | None] = {}  # a code's hash is slow
        self._codes: list[CodeType] = []  # kept, so that no other code gets their ids
        self._begun: dict[Definition, set[Hashable]] = {}
        self._thread = _Thread()

    def __enter__(self) -> Recorder:
        self._before = sys.getprofile(), threading.getprofile()
        watching.HOOKS.add(self)
        threading.setprofile(self._profile)
        sys.setprofile(self._profile)
        return self

    def __exit__(self, *_: object) -> None:
        self.was_displaced = sys.getprofile() != self._profile
        sys.setprofile(self._before[0])
        threading.setprofile(self._before[1])
        watching.HOOKS.remove(self)

    def _profile(self, frame: FrameType, event: str, result: Any) -> None:
        if event[1] == "_":  # a function in C
            return
        code, definition = frame.f_code, None
        try:
            if id(code) not in self._by_id:
                self._codes.append(code)
                self._by_id[id(code)] = None
                self._by_id[id(code)] = self._definition(frame)
            if definition := self._by_id[id(code)]:
                (self._enter if event == "call" else self._leave)(frame, definition, result)
            elif code is origins.CONVERSION and result is not None and self._thread.arrays:
                array = frame.f_locals["value"]
                if id(array) in self._thread.arrays:
                    self.copies[origins.key_of(result)] = np.ndarray, id(array)
        except Exception as error:
            if definition:
                self.skipped[definition] = f"a call could not be read ({one_line(error)})"

    def _definition(self, frame: FrameType) -> Definition | None:
        code = frame.f_code
        file, line = origins.start_of(code)
        source = self.project.source(file) if code.co_flags & inspect.CO_NEWLOCALS else None
        found = source and source.definitions.get(line)
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if not (found and found.parameters == list(parameters) and code.co_name.isidentifier()):
            return None
        found.source.globals = frame.f_globals
        if code.co_flags & _RESUMES:
            self.calls.setdefault(found, {})
            self.skipped[found] = "it is a generator or a coroutine"
            return None
        return found

    def _enter(self, frame: FrameType, definition: Definition, _: None) -> None:
        thread, given = self._thread, frame.f_locals
        self.calls.setdefault(definition, {})
        arguments = {name: given[name] for name in definition.parameters}
        call = Call({name: calls.outline(one) for name, one in arguments.items()}, {})
        start = None
        # A call with no tensor still shows what else a parameter and the result can be.
        if not definition.has_contract and any(one.kind != "number" for _, one in call.leaves()):
            call.references = calls.references(arguments)
            begun = self._begun.setdefault(definition, set())
            if not tf.executing_eagerly():
                call.graph = tf.compat.v1.get_default_graph()
                start = origins.op_count(call.graph)
            elif call.signature not in begun and len(begun) < _MOST_REPLAYS:
                begun.add(call.signature)
                thread.starts.append(start := len(thread.tape))
            thread.arrays |= {id(a): a for one in arguments.values() for a in _arrays(one)}
        thread.open.append(_Open(frame, definition, call, start))

    def _leave(self, frame: FrameType, definition: Definition, result: Any) -> None:
        thread = self._thread
        if not thread.open or thread.open[-1].frame is not frame:  # it began before we did
            return
        _, _, call, start = thread.open.pop()
        if start is not None and call.graph:
            call.span = slice(start, origins.op_count(call.graph))
        elif start is not None:
            call.steps = thread.tape[start:] if len(thread.tape) - start < _MOST_STEPS else None
            thread.starts.pop()
            thread.tape = thread.tape if thread.starts else []
        thread.arrays = thread.arrays if thread.open else {}
        if dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_"):  # not by an error
            call.values[RESULT] = calls.outline(result)
            if call.references:  # a contract reads them again for the result
                roots = {path.partition(".")[0] for path in call.references if "." in path}
                now = calls.references({k: v for k, v in frame.f_locals.items() if k in roots})
                kept = call.references.items()
                call.references = {k: v for k, v in kept if "." not in k or now.get(k) == v}
                built = {k: v for k, v in now.items() if k.count(".") > 1}  # sublayers' weights
                call.references |= {k: v for k, v in built.items() if isinstance(v, calls.Leaf)}
            place = call.graph and (call.graph, start)  # None may hide other sizes at each place
            self.calls[definition].setdefault((call.signature, place), call)

    def ran(self, op_type: str | bytes, arguments: tuple[Any, ...], result: Any) -> None:
        thread, function = self._thread, None
        try:
            if not private.op_definition(tf.compat.as_str(op_type)):
                function = watching.called(sys._getframe())
            is_taped = thread.starts and len(thread.tape) - thread.starts[-1] < _MOST_STEPS
            if not (function or is_taped):
                return
            op, view = watching.executed(arguments), function and self.view(function.graph)
            inputs = list(map(_operand, op.inputs))
            if view:  # its ops are fixed, so only sizes 0 and 1 can make them do something else
                pattern = (tuple(min(n or 0, 2) for n in one.static.shape or ()) for one in inputs)
                self.runs.setdefault((view, *pattern), (view, inputs))
            if is_taped:
                results = [one for one in tf.nest.flatten(result) if one is not None]
                node = nodes.EagerNode(op.type, (), op.attrs, list(map(nodes.static, results)))
                frames = [one.frame for one in reversed(thread.open)]
                stack = [Location(one.f_code.co_filename, one.f_lineno) for one in frames]
                outputs = list(map(origins.key_of, results))
                thread.tape.append(Step(node, inputs, outputs, stack.copy, view))
        except Exception:  # its results then count as tensors of unknown origin
            return

    def failed(self, *_: Any) -> None:
        pass

    def traced(self, *_: Any) -> None:
        pass


def _operand(value: Any) -> Operand:
    if (handle := origins.handle_of(value)) is not None:
        return Operand(origins.key_of(handle), nodes.static(value))
    is_tensor = type(value) is private.EagerTensor
    array = value if is_tensor or isinstance(value, tf.Variable) else np.asarray(value)
    key = (
        origins.key_of(value) if is_tensor else (np.ndarray, id(value)) if array is value else None
    )
    static = nodes.static(array)
    if not may_hold_sizes(static):
        return Operand(key, static)
    return Operand(
        key, static, tuple(np.ravel(private.array_of(value) if is_tensor else array).tolist())
    )


def _arrays(value: Any) -> Iterator[Any]:
    if type(value) is np.ndarray:
        yield value
    elif type(value) in (list, tuple, dict) and len(value) <= 16:
        parts = value.values() if type(value) is dict else value
        yield from (one for one in parts if type(one) is np.ndarray)
