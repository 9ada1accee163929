"""`watch`: overhears a program, and has its new code followed."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType, TracebackType
from typing import Any

from tfshapecheck.analysis.report import Finding, Report
from tfshapecheck.analysis.silencing import Silencer
from tfshapecheck.analysis.watching import failures, holders
from tfshapecheck.analysis.watching.attention import Attention, Key
from tfshapecheck.analysis.watching.following import Follower
from tfshapecheck.analysis.watching.ledger import Ledger
from tfshapecheck.analysis.watching.tensors import Memory
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.calls import overhearing
from tfshapecheck.runtime.compat import private, watching
from tfshapecheck.spec.contract import Contract

_MOST_OPS = 50_000  # in one stream, whose memory grows with each
_UPDATES = ("Assign", "ResourceApply")  # how the types of the ops that set a variable begin
# These have no shape bugs to find, and make up much of a step, so they wake no attention.
_CHORES = frozenset(
    {"ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"}
    | {"IteratorGetNextAsOptional", "OptionalHasValue", "OptionalGetValue"}
)


def watch(
    *,
    ignore: str | Iterable[str] = (),
    batch: str | None = None,
    on_finding: Callable[[Finding], object] | None = None,
) -> Watched:
    """Finds shape bugs in the code that runs in a `with` block, in any thread. It only looks.

    Args:
        ignore: Kinds of finding to leave out.
        batch: The name that contracts give the batch, if that is not `b`, `B` or `batch`.
        on_finding: Called once with each finding, when it is first seen. By default each goes to
            stderr, and again in a summary when the block ends.

    Returns:
        A context manager. Its `report` can be read during the block and after it.
    """
    if not (on_finding is None or callable(on_finding)):
        raise TypeError(f"on_finding must be a function of one finding, not {on_finding!r}")
    if not isinstance(batch, str | None):
        raise TypeError(f"batch must be the name of a size, not {batch!r}")
    return Watched(Ledger(Silencer(ignore), on_finding), batch)


class _IsFrameworks(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        if len(self) > 4096:
            self.clear()
        is_backward = file == watching.BACKWARD_PASS.co_filename
        self[file] = found = not (is_backward or callers.is_users(file))
        return found


_IS_FRAMEWORKS = _IsFrameworks()  # by file; quicker than any cached function


class Watched:
    """What `watch` returns."""

    def __init__(self, ledger: Ledger, batch: str | None) -> None:
        self._ledger, self._batch = ledger, batch
        self._attention, self._memory = Attention(), Memory()
        self._follower = Follower(batch, self._memory)
        self._lock, self._is_busy = threading.RLock(), False

    @property
    def report(self) -> Report:
        """What has been found so far."""
        self._guarded(self._gather)
        with self._lock:
            return self._ledger.report()

    def __enter__(self) -> Watched:
        if self._ledger.thread is not None:
            raise RuntimeError("this watch is running already; call sc.watch() for each block")
        self._ledger.thread, self._ledger.stderr = threading.get_ident(), sys.stderr
        watching.HOOKS.add(self)
        overhearing.listen(self._checked, to_all=True)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        watching.HOOKS.remove(self)
        if isinstance(error, Exception):
            self._guarded(lambda: self._ledger.take(failures.findings(error, self._follower)))
        self._guarded(self._restart)
        with self._lock:
            self._ledger.thread = None
            overhearing.stop(self._checked)
        self._ledger.sum_up()

    def ran(self, op_type: str | bytes, arguments: tuple[Any, ...], result: Any) -> None:
        # All that a routine op costs is here, so it calls as little as it can.
        routine = self._attention.routine
        if routine and op_type in _CHORES:
            return
        try:
            frame: FrameType | None = sys._getframe(2)
            if type(result) is private.EagerTensor:
                shape = watching.shape_of(result)
            elif watching.is_call(arguments):  # a function does the same wherever it is called
                shape, frame = watching.first_shape(arguments[watching.ARGUMENTS_AT]), None
            else:
                shape = watching.first_shape(result)
            while frame and _IS_FRAMEWORKS[frame.f_code.co_filename]:
                frame = frame.f_back
            code = frame and frame.f_code
            key = id(code), frame.f_lasti if frame else 0, op_type, shape
        except Exception as error:
            self._ledger.skip(error)
            return
        if key not in routine:
            self._guarded(self._look, key, code, arguments, result)

    def failed(self, arguments: tuple[Any, ...], error: BaseException) -> None:
        self._guarded(self._explain, arguments, error)

    def traced(self, function: Any) -> None:
        if not watching.is_traced_for_a_call(sys._getframe()):
            self._guarded(lambda: self._follower.trace(function))

    def _guarded(self, work: Callable[..., object], *arguments: Any) -> None:
        """Runs `work` alone among the threads. If it fails, that is only noted."""
        with self._lock:
            if self._is_busy:  # a finalizer has run an op
                return
            self._is_busy = True
            try:
                work(*arguments)
                self._ledger.take(self._follower.settled_findings())
            except Exception as error:
                self._ledger.skip(error)
            finally:
                self._is_busy = False
            untold = self._ledger.untold()
        for finding in untold:
            self._ledger.tell(finding)

    def _restart(self) -> None:
        """Forgets every tensor, so that memory stays flat."""
        try:
            self._gather()
        finally:
            self._follower = Follower(self._batch, self._memory)

    def _look(self, key: Key, code: Any, arguments: tuple[Any, ...], result: Any) -> None:
        is_new = self._attention.notice(key, code)
        if not self._attention.is_paid:
            return
        op, results = watching.executed(arguments), _listed(result)
        function, tensors = _function(op), self._follower.tensors
        is_update = op.type.startswith(_UPDATES) and _is_eager(op.inputs[0])
        with self._counted(bool(function), watching.number_of(op.inputs[0]) if is_update else None):
            if code is watching.BACKWARD_PASS or (function and _is_in_a_backward_pass()):
                tensors.set_aside(results)
            elif not function:
                self._follower.op(op, results)
            elif is_new or any(map(tensors.find, _data(op.inputs))):
                self._follower.call(function, op.inputs, results)

    def _checked(self, contract: Contract, *rest: Any) -> None:
        def look() -> None:
            self._attention.notice((id(contract), 0, None, None), contract)
            if self._attention.is_paid:
                with self._counted():
                    self._follower.check(contract, *rest)

        self._guarded(look)

    @contextlib.contextmanager
    def _counted(self, is_call: bool = False, updated: int | None = None) -> Iterator[None]:
        attention = self._attention
        attention.count(is_call, updated)
        if self._ledger.thread is not None:
            overhearing.listen(self._checked, to_all=attention.is_paid)
        try:
            yield
        finally:
            if self._follower.op_count > _MOST_OPS or not attention.is_paid:
                self._restart()

    def _explain(self, arguments: tuple[Any, ...], error: BaseException) -> None:
        op, follower = watching.executed(arguments), self._follower
        if function := _function(op):
            with follower.held_back() as found:
                follower.call(function, op.inputs, ())
        else:
            found = follower.failure(op)
        failures.note(error, list(map(self._ledger.placed, found)))

    def _gather(self) -> None:
        self._follower.tensors.finish()
        self._ledger.take(self._follower.settled_findings(is_over=True))
        self._ledger.shapes |= {one.location: one for one in self._follower.stream.line_shapes()}


def _is_eager(value: Any) -> bool:
    return type(value) is private.EagerTensor


def _data(tensors: Iterable[Any]) -> list[Any]:
    return [one for one in tensors if _is_eager(one) and one.ndim]


def _listed(result: Any) -> list[Any]:
    """An op with several outputs may give a list for each."""
    if isinstance(result, list | tuple):
        return [one for part in result for one in _listed(part)]
    return [] if result is None else [result]


def _is_in_a_backward_pass() -> bool:
    return any(one.f_code is watching.BACKWARD_PASS for one in holders.frames(sys._getframe()))


def _function(op: watching.Executed) -> Any:
    return None if private.op_definition(op.type) else watching.called(sys._getframe())
