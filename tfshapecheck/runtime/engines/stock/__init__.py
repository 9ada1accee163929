"""The stock engine: one call, to a function of TensorFlow's own ops that call sites share.

Each constraint has an Assert of its own. One Assert could not say which of several is broken, since
XLA compiles no op on strings. A few Asserts simply run. Many stand in a branch that only a failure
takes, behind one test of them all.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfshapecheck.core.programs.program import Phrase, Program
from tfshapecheck.core.report import Site, sentence
from tfshapecheck.runtime.compat import functions
from tfshapecheck.runtime.engines.stock.gates import add_gates
from tfshapecheck.runtime.engines.stock.lowering import Lowering
from tfshapecheck.runtime.graph import definitions, graph_notes, marks, sources
from tfshapecheck.runtime.graph.definitions import BOOL, INT64, STRING, Definition, Function, output
from tfshapecheck.runtime.graph.origins import Origin, origin
from tfshapecheck.runtime.graph.sources import Source

_MOST_SIZES_SHOWN = 32
# Up to these counts, Asserts take less time than a branch.
_MOST_EQUALITIES = 3
_MOST_ASSERTS = 16
_MOST_IN_ONE_CALL = 64  # of checks: Grappler's time for a node grows with the square of its inputs


class _Tensor(NamedTuple):
    name: str
    dtype: int


_Piece = str | _Tensor


def emit_checks(program: Program, inputs: Sequence[Source], site: Site) -> tf.Operation:
    """Adds the op that fails if a check of `program` does."""
    sizes, origins = sources.read(inputs), tuple(map(origin, inputs))
    if len(program.checks) <= _MOST_IN_ONE_CALL:
        return _emit(program, sizes, origins, site)
    earlier: list[tf.Operation] = []
    for start in range(0, len(program.checks), _MOST_IN_ONE_CALL):
        part, used = program.only(program.checks[start : start + _MOST_IN_ONE_CALL])
        with tf.control_dependencies(earlier):
            earlier = [_emit(part, [sizes[i] for i in used], tuple(origins[i] for i in used), site)]
    return earlier[0]


def _emit(
    program: Program, sizes: Sequence[Any], origins: tuple[Origin, ...], site: Site
) -> tf.Operation:
    graph, words = tf.compat.v1.get_default_graph(), site.whereabouts
    # XLA never compiles tf.data's own functions, and Grappler would not take their gates out.
    is_of_a_dataset = functions.is_of_a_dataset(graph)
    gated = None if is_of_a_dataset else origins
    if _is_long(program):  # XLA passes no string into a branch, so the words are built in
        function, texts = _branching_checker(program, len(sizes), gated, site.place, words), []
    else:
        function, known = _checker(program, len(sizes), gated, site.place), graph_notes.of(graph)
        if words not in known.texts:  # the blocks of a model share their lines
            known.texts[words] = definitions.text(graph, words)
        texts = [known.texts[words]]
    if set(origins) - {Origin.SHAPES}:
        function = function._replace(attributes={**function.attributes, **marks.AS_UNGATED})
    with graph.device(definitions.HOST):
        # tf.data refuses to checkpoint a stateful call, though it knows that an Assert is harmless.
        if is_of_a_dataset:
            return definitions.inline(graph, function, [*sizes, *texts], "tfshapecheck")
        arguments = [*definitions.on_host(graph, sizes), *texts]
        return definitions.call(graph, function, arguments, "tfshapecheck")


def emit_value(program: Program, inputs: Sequence[Source]) -> Any:
    """The result of the last step of `program`, as int64."""
    graph, sizes = tf.compat.v1.get_default_graph(), sources.read(inputs)
    with graph.device(definitions.HOST):
        function = _computer(program, len(inputs))
        return definitions.call(graph, function, definitions.on_host(graph, sizes), "size").outputs[
            0
        ]


@functools.lru_cache(maxsize=512)
def _computer(program: Program, input_count: int) -> Function:
    out = Definition([INT64] * input_count, mark=None)
    value = Lowering(program, out).tensor(len(program.steps) - 1)
    out.returns(out.apply("Identity", value), INT64)
    return out.register("size")


@functools.lru_cache(maxsize=512)
def _is_long(program: Program) -> bool:
    """Whether a branch takes less time than the Asserts, and the numbers in their messages."""
    lowering = Lowering(program, Definition([]))
    equalities = [part for part in program.conditions() if lowering.plain_equality(part)]
    searches = any(map(lowering.search, range(len(program.steps))))
    return searches or len(equalities) > _MOST_EQUALITIES or len(program.checks) > _MOST_ASSERTS


@functools.lru_cache(maxsize=512)
def _checker(
    program: Program, input_count: int, origins: tuple[Origin, ...] | None, place: str
) -> Function:
    lowering = Lowering(program, out := Definition([*[INT64] * input_count, STRING]))
    last = _add_asserts(program, lowering, _Tensor(out.inputs[-1], STRING))
    return _finish(out, add_gates(program, origins, place, lowering, last))


@functools.lru_cache(maxsize=512)
def _branching_checker(
    program: Program, input_count: int, origins: tuple[Origin, ...] | None, place: str, words: str
) -> Function:
    out, passing, failing = (Definition([INT64] * input_count) for _ in range(3))
    passing.returns(passing.constant(True, BOOL), BOOL)
    lowering = Lowering(program, failing)
    last = _add_asserts(program, lowering, _Tensor(failing.constant(words), STRING))
    last = add_gates(program, origins, place, lowering, last, only=Origin.SHAPES)
    for branch in (passing, failing):  # neither is worth Grappler's time
        branch.proto.attr[functions.DATASET_FUNCTION].b = True
    lowering = Lowering(program, out)
    holds = lowering.all_hold(program.conditions())
    last = out.branch(holds, passing.register("pass"), _finish(failing, last), out.inputs)
    passed = output(last, "If")
    # In a branch, XLA knows only the sizes that it is told to take for constants.
    last = add_gates(program, origins, place, lowering, last, only=Origin.UNKNOWN)
    return _finish(out, last, passed)


def _finish(out: Definition, last: str, passed: str | None = None) -> Function:
    out.must_run(last)
    # vectorized_map keeps only what a function's result depends on.
    passed = passed or out.constant(True, BOOL)
    out.returns(out.apply("Identity", passed, of=BOOL, after=[last]), BOOL)
    return out.register("check")


def _add_asserts(program: Program, lowering: Lowering, whereabouts: _Tensor) -> str:
    """Chains the asserts, so that the first broken one speaks, and returns the last."""
    out = lowering.out

    def pieces(phrase: Phrase) -> list[_Piece]:
        return [p if isinstance(p, str) else _Tensor(lowering.tensor(p), INT64) for p in phrase]

    table: list[_Piece] = []
    for name, spec, shape in program.table:
        shown_shape = shape if isinstance(shape, int) else sentence((shape,))
        table += pieces((f"; {name}: {spec} ", shown_shape))
    earlier: list[str] = []
    for check in program.checks:
        message = [f"{program.subject}: ", *pieces(check.message), *table, whereabouts]
        tensors, types = zip(*_data(message, out), strict=True)
        options: dict[str, Any] = {"types": {"T": list(types)}, "summarize": _MOST_SIZES_SHOWN}
        condition = lowering.tensor(check.condition)
        earlier = [out.node("Assert", condition, *tensors, after=earlier, enforces=True, **options)]
    return earlier[0]


def _data(message: Sequence[_Piece], out: Definition) -> Iterator[_Tensor]:
    """The inputs of an Assert, which puts each in brackets."""
    for is_text, group in itertools.groupby(message, lambda piece: isinstance(piece, str)):
        if not is_text:
            yield from (piece for piece in group if isinstance(piece, _Tensor))
        elif text := "".join(map(str, group)).strip(",; "):
            yield _Tensor(out.constant(text), STRING)
