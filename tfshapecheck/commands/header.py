"""Turns a contract into a C++ header, for the shape function and the kernel of a user's own op."""

from __future__ import annotations

import functools
import re
import shlex
import string
from collections.abc import Iterable, Sequence

from tfshapecheck.core.errors import SpecError, spec_error
from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.expressions import Evaluation
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.matching.patterns import (
    Anything,
    Axis,
    Comparison,
    Exactly,
    Pattern,
    Ragged,
    Reference,
    Run,
    variables,
)
from tfshapecheck.core.matching.solver import solve
from tfshapecheck.core.programs import encoding
from tfshapecheck.core.programs.program import compile_checks
from tfshapecheck.core.report import sentence
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Shape, Size
from tfshapecheck.spec.contract import unresolved_error
from tfshapecheck.spec.parser import parse_pattern, parse_where

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")  # to any C++ compiler
_UNKNOWN_SIZE, _UNKNOWN_SHAPE = terms.term("unknown_size"), terms.term("unknown_shape")
_TEMPLATE = string.Template("""\
// Generated; do not edit. To make it again, run
//   $command

#ifndef TFSHAPECHECK_CONTRACT_OF_${op}_H_
#define TFSHAPECHECK_CONTRACT_OF_${op}_H_

#include "custom_ops/contract.h"

// clang-format off
namespace {

class ${op}Contract {
 public:
  // For SetShapeFn. Fails on what is known to be wrong, and sets the shape of each output.
  static absl::Status InferShapes(tensorflow::shape_inference::InferenceContext* context$sizes) {
    return Get().InferShapes(context, {$given});
  }

  // For OP_REQUIRES_OK in the kernel.
  static absl::Status Check(tensorflow::OpKernelContext* context$sizes) {
    return Get().Check(context, {$given}, /*allocate=*/false);
  }

  // The same, and allocates each output whose shape the contract fixes.
  static absl::Status CheckAndAllocate(tensorflow::OpKernelContext* context$sizes) {
    return Get().Check(context, {$given}, /*allocate=*/true);
  }

 private:
  static const tfshapecheck::Contract& Get() {
    static constexpr char kProgram[] =
$program;
    static const auto* contract = new tfshapecheck::Contract({kProgram, sizeof(kProgram) - 1});
    return *contract;
  }
};

}  // namespace
// clang-format on

#endif
""")


def generate(op: str, inputs: Sequence[str], returns: Sequence[str], where: Sequence[str]) -> str:
    """The header for `op`, each of whose `inputs` is written `name=spec`."""
    if not all(map(_IDENTIFIER.fullmatch, op.split(">"))):  # Addons>Warp has a namespace
        raise SpecError(f"{op!r} is not an op's name. Write one such as Warp, before the inputs.")
    rows = [_row(text, index) for index, text in enumerate(inputs)]
    results = [parse_pattern(spec) for spec in returns]
    comparisons = [comparison for clause in where for comparison in parse_where(clause)]
    references = _references([*(row.pattern for row in rows), *results], comparisons)
    sizes = list(dict.fromkeys(one.argument for one in references))
    given = {one.key: terms.scalar(len(rows) + sizes.index(one.argument)) for one in references}
    need = Constraints()
    knowledge = solve(NOTHING, need, rows, comparisons, given)
    if error := unresolved_error(knowledge, ()):
        raise error
    outputs = [_Output(knowledge, need, index).shape(one) for index, one in enumerate(results)]
    if need.failed:
        raise SpecError(f"no inputs could meet this contract: {sentence(need.failed[0].words)}")
    compiled = compile_checks(op, need.deferred, rows)
    positions = dict(enumerate(compiled.inputs))
    program = encoding.encode(compiled.program, positions, len(rows) + len(sizes), outputs)
    options = [f"--returns={spec}" for spec in returns] + [f"--where={clause}" for clause in where]
    names = [
        f"{size}_size" if _IDENTIFIER.fullmatch(size) else f"size_{index}"
        for index, size in enumerate(sizes)
    ]
    return _TEMPLATE.substitute(
        op=op.replace(">", ""),
        command=shlex.join(
            ["tfshapecheck", "header", op, *(" ".join(w.split()) for w in [*inputs, *options])]
        ),
        sizes="".join(f", tfshapecheck::Size {name}" for name in names),
        given=", ".join(names),
        program="\n".join(f'        "{_escaped(line)}\\n"' for line in program.split(b"\n")[:-1]),
    )


def _row(text: str, index: int) -> Row:
    name, equals, spec = text.partition("=")
    if not (equals and name.isidentifier()):
        raise SpecError(
            f'{text!r} is not an input. Write its name and spec, as in "image=b h w c".'
        )
    return Row(name, parse_pattern(spec), terms.vector(index))


def _references(patterns: Sequence[Pattern], where: Iterable[Comparison]) -> list[Reference]:
    """The sizes that the C++ caller gives, in the order of their first use."""
    axes = [axis for pattern in patterns for axis in pattern.axes]
    for axis in axes:
        if isinstance(axis, Ragged):
            raise spec_error("an op's tensors are dense, so none has a ragged axis", axis.span)
    nodes: list[Axis | Comparison] = [*axes, *where]
    found = [v for node in nodes for v in variables(node) if isinstance(v, Reference)]
    for one in found:
        if one.path or one.key.startswith("*"):
            raise spec_error("in a header, a reference is one size, such as {depth}", one.span)
    return found


class _Output:
    """Computes the shape of one output. What the inputs do not fix is left to the kernel."""

    def __init__(self, knowledge: Knowledge, need: Constraints, index: int) -> None:
        # A name with only broadcast uses stands for what those broadcast to.
        self._known = {**knowledge.loose, **knowledge.names, **knowledge.references}
        self._need = need
        self._name = f"output {index}"

    def shape(self, pattern: Pattern) -> terms.Term:
        nothing: Shape = ()
        return terms.pack(functools.reduce(terms.concat, map(self._axes, pattern.axes), nothing))

    def _axes(self, axis: Axis) -> Shape:
        known = self._known
        for variable in variables(axis):
            if variable.key not in known:
                advice = "For what only the kernel can tell, write _ or ... instead."
                raise spec_error(f"no input determines {variable.key}", variable.span, advice)
        match axis:
            case Anything(bounds=()):
                return (_UNKNOWN_SIZE,)
            case Run(target=None):
                return _UNKNOWN_SHAPE
            case Run(target=target, broadcasts=False) if target:
                return known[target.key].shape
            case Exactly(bounds=()):
                return (self._size(axis),)
        raise spec_error(
            "an output's axis is a size, and neither a bound nor a broadcast", axis.span
        )

    def _size(self, axis: Exactly) -> Size:
        evaluation = Evaluation(lambda key: self._known[key].size)
        size, lead = evaluation.value(axis.size), f"{self._name}: {axis.span}"
        self._need.require(terms.all_of(evaluation.nonzero), lead, " divides by zero")
        self._need.require(terms.all_of(evaluation.exact), lead, " does not divide exactly")
        if not (isinstance(size, terms.Term) and size.op == "dim"):
            self._need.require(terms.le(0, size), lead, " is ", size, ", which is no size")
        return size


def _escaped(line: bytes) -> str:
    return re.sub(rb'[^ -~]|["\\?]', lambda m: b"\\%03o" % m[0][0], line).decode()
