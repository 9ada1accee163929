"""The evaluator: matches patterns to shapes, binds names, and states what must hold.

It knows nothing of modes. With plain integers every constraint comes out proved or failed; with
terms, some come out deferred.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tfshapecheck.core.matching import alignment
from tfshapecheck.core.matching.bindings import (
    Binding,
    better_known,
    broadcasts_to,
    cite,
    equal,
    first_defined,
    first_difference,
    joined,
    row_lengths,
)
from tfshapecheck.core.matching.constraints import (
    RAGGED,
    Constraints,
    Row,
    RowLengths,
    Sides,
    Words,
)
from tfshapecheck.core.matching.expressions import Evaluation
from tfshapecheck.core.matching.knowledge import NOTHING as NOTHING
from tfshapecheck.core.matching.knowledge import Bound, Knowledge, Place, Stretch, Use
from tfshapecheck.core.matching.patterns import (
    Anything,
    Comparison,
    Exactly,
    Expression,
    Name,
    Number,
    OneOr,
    Ragged,
    Reference,
    Run,
    Variable,
    variables,
)
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Condition, Shape, Size, all_of, any_of, eq, le, sub


def solve(
    earlier: Knowledge,
    need: Constraints,
    rows: Sequence[Row],
    where: Sequence[Comparison] = (),
    given: Mapping[str, Size | Shape] | None = None,
    has_absent: bool = False,
) -> Knowledge:
    """Checks `rows` and `where`. `given` holds fixed sizes and the values of references."""
    solver = _Solver(earlier, need)
    for key, value in (given or {}).items():
        solver.give(key, value)
    # Ranks come first: under a wrong rank, a complaint about a size would mislead.
    stretches = [stretch for row in rows if (stretch := alignment.whole(need, row))]
    stretches += [item for item in earlier.pending if isinstance(item, Stretch)]
    unsettled = solver.settle(stretches)
    solver.waiting += [Bound(None, comparison) for comparison in where]
    solver.bind_linear_forms()
    solver.judge_earlier_broadcasts()
    unjudged = [item for item in solver.waiting if not solver.judge(item)]
    return Knowledge(
        solver.names,
        solver.loose,
        solver.references,
        (*unsettled, *unjudged),
        (*earlier.rows, *rows),
        has_absent or earlier.has_absent,
    )


class _Solver:
    def __init__(self, earlier: Knowledge, need: Constraints) -> None:
        self.need = need
        self.names = dict(earlier.names)
        self.loose = dict(earlier.loose)
        self.references = dict(earlier.references)
        self.waiting = [item for item in earlier.pending if not isinstance(item, Stretch)]

    def give(self, key: str, value: Size | Shape) -> None:
        if key.endswith("}"):
            self.references[key] = Binding(value)
        elif (known := self.names.get(key)) is None:
            self.names[key] = Binding(value)
        else:
            given = Binding(value)
            rows = [terms.same(*pair) for _, *pair in row_lengths(key, given, known)]
            condition = all_of([equal(key, given, known), *rows])
            self.need.require(condition, key, " is given as ", value, ", but ", *cite(key, known))

    # Placing axes.

    def settle(self, stretches: list[Stretch]) -> list[Stretch]:
        while True:
            known = len(self.names)
            stretches = [rest for stretch in stretches if (rest := self._narrow(stretch))]
            if not stretches or len(self.names) == known:
                return stretches

    def _narrow(self, stretch: Stretch) -> Stretch | None:
        placed, rest = alignment.narrow(self.need, stretch, self._lookup)
        for axis, start, stop in placed:
            if isinstance(axis, Run):
                self._place_run(stretch.row, axis, start, stop)
            else:
                self._place_axis(stretch.row, axis, start)
        return rest

    def _place_axis(self, row: Row, axis: Anything | Exactly | OneOr | Ragged, at: Size) -> None:
        label = (row.name, " axis ", terms.from_right(row.shape, at))
        place = Place(row, at, terms.dim(row.shape, at), label)
        lengths = row.ragged.get(at) if isinstance(at, int) else None
        if place.value == RAGGED and lengths is None:
            return
        if isinstance(axis, Ragged):
            self._unify(place, axis.name.key, {} if lengths is None else {0: lengths})
        elif lengths is not None and (axis.bounds or not isinstance(axis, Anything)):
            advice = f" is ragged, but {axis.span} is one size; write ~name or _ for a ragged axis"
            self._require(place, False, *label, advice)
        else:
            if isinstance(axis, Exactly) and isinstance(axis.size, Name):
                self._unify(place, axis.size.key, {})
            elif not isinstance(axis, Anything):
                self.waiting.append(Use(place, axis))
            self.waiting += [Bound(place, bound) for bound in axis.bounds]

    def _place_run(self, row: Row, run: Run, start: Size, stop: Size) -> None:
        if run.target is None:
            return
        label = (row.name, f" axes {run.span}")
        place = Place(row, start, terms.part(row.shape, start, stop), label)
        if isinstance(run.target, Reference) or run.broadcasts or _has_holes(place):
            self.waiting.append(Use(place, run))
            return
        ragged = {
            axis - start: lengths
            for axis, lengths in row.ragged.items()
            if isinstance(start, int) and start <= axis and le(stop, axis) is not True
        }
        self._unify(place, run.target.key, ragged)

    # Binding names.

    def _unify(self, place: Place, key: str, ragged: Mapping[int, RowLengths]) -> None:
        is_run = key.startswith("*")
        seen = Binding(place.value, ((place.row.name,) if is_run else place.label,), ragged=ragged)
        known = self.names.setdefault(key, seen)
        if known is seen:
            return
        words = (*_state(place), ", but ", *cite(key, known))
        if ragged or known.ragged:
            if self._require(place, equal(key, seen, known), *words):
                self._compare_rows(place, key, seen, known)
            return
        condition = any_of([terms.negate(known.defined), equal(key, seen, known)])
        sides = Sides(place.label, key, known.source if known.origins else ())
        if self._require(place, condition, *words, expected=known.value, sides=sides):
            value = better_known(known.value, seen.value)
            self.names[key] = known.merged(value, seen) if known.defined is True else seen

    def _compare_rows(self, place: Place, key: str, seen: Binding, known: Binding) -> None:
        for axis, actual, expected in row_lengths(key, seen, known):
            if (condition := terms.same(actual, expected)) is True:
                continue
            label = (place.row.name, " axis ", terms.add(place.position, axis))
            other, source = f", but {key} has ", (" (", *known.source, ")")
            counts = terms.rank(actual), terms.rank(expected)
            words = (*label, " has ", counts[0], " rows", other, counts[1], *source)
            if not self._require(place, eq(*counts), *words):
                return
            row = first_difference(actual, expected)
            words = (*label, " has length ", terms.dim(actual, row), " in row ", row)
            words += (other, "length ", terms.dim(expected, row), *source)
            if not self._require(place, condition, *words):
                return

    def bind_linear_forms(self) -> None:
        forms = [
            (item.place, item.axis)
            for item in self.waiting
            if isinstance(item, Use) and isinstance(item.axis, Exactly)
        ]
        while forms:
            solutions: dict[str, list[Binding]] = {}
            for place, axis in forms:
                unknowns = {v.key: v for v in variables(axis.size) if self._lookup(v) is None}
                if len(unknowns) == 1 and isinstance(name := unknowns.popitem()[1], Name):
                    solution = self._solve_for(name.key, place, axis.size)
                    if solution is not None:
                        solutions.setdefault(name.key, []).append(solution)
            if not solutions:
                return
            # A solution that is sure may unlock sure ones for the other names.
            sure = {
                key: min(found, key=lambda one: not isinstance(one.value, int))
                for key, candidates in solutions.items()
                if (found := [one for one in candidates if one.defined is True])
            }
            self.names |= sure or {key: first_defined(some) for key, some in solutions.items()}

    def _solve_for(self, key: str, place: Place, expression: Expression) -> Binding | None:
        form = Evaluation(self._size).linear(expression, key)
        if form is None:
            return None
        # A size that is no solution gives a value at which the form is then judged false.
        numerator = sub(terms.mul(place.size, form.divisor), form.offset)
        value = terms.maximum(terms.div(numerator, form.slope), 0)
        others = [v for v in variables(expression) if v.key != key]
        defined = all_of([terms.ne(form.slope, 0), *(self._bound(v).defined for v in others)])
        solution = Binding(value, (place.label,), defined, solved_at=(place.row, place.position))
        return solution if others or defined is True else None

    # Judging what uses names.

    def judge(self, item: Use | Bound) -> bool:
        """States the constraint of `item`, unless it still lacks a name."""
        if isinstance(item, Bound):
            return self._judge_bound(item.place, item.comparison)
        place, axis = item.place, item.axis
        target = axis.target if isinstance(axis, Run) else axis.size
        assert target is not None
        if any(self._lookup(variable) is None for variable in variables(target)):
            if isinstance(axis, Exactly) or not isinstance(target, Name):
                return False
            self._broadcast_loosely(place, target.key)
            return not isinstance(axis, Run) or axis.broadcasts  # one with holes waits on
        if isinstance(axis, Run):
            assert isinstance(target, Name | Reference)
            self._judge_run(place, target, axis.broadcasts)
        else:
            self._judge_size(place, axis)
        return True

    def _judge_size(self, place: Place, axis: Exactly | OneOr) -> None:
        evaluation = Evaluation(self._size)
        expected = evaluation.value(axis.size)
        used = list(variables(axis.size))
        text, details = str(axis.span), self._details(used)
        if isinstance(axis.size, Number):
            wanted: Words = (expected,)
        elif isinstance(axis.size, Name | Reference):
            wanted = cite(axis.size.key, self._bound(axis.size))
        else:
            wanted = (f"{text} = ", expected, *details)
        if isinstance(axis, OneOr):
            condition, but = terms.size_fits(place.size, expected), ", but must be 1 or "
            excused = eq(place.size, 1)
        else:
            condition = eq(place.size, expected)
            but = ", but must be " if isinstance(axis.size, Number) else ", but "
            excused = False
        here = place.row, place.position
        solved_here = [v.key for v in used if self._bound(v).solved_at == here]
        excused = any_of([excused, self._undefined(used, axis.size)])
        if not self._divisions_work(place, evaluation, excused, text, details):
            return
        words = (*_state(place), but, *wanted)
        if solved_here and isinstance(axis, Exactly):
            details = self._details([v for v in used if v.key not in solved_here])
            words = (*_state(place), f", but no size {solved_here[0]} makes {text} that", *details)
        sides = Sides(place.label, text)
        self._require(place, any_of([excused, condition]), *words, expected=expected, sides=sides)

    def _judge_run(self, place: Place, target: Variable, broadcasts: bool) -> None:
        known = self._bound(target)
        shape, expected = _filled(place, known.shape), known.shape
        if isinstance(expected, tuple):  # a None in a given shape stands for any size
            expected = tuple(
                terms.dim(shape, axis) if size is None else size
                for axis, size in enumerate(expected, -len(expected))
            )
        condition = terms.fits(shape, expected) if broadcasts else terms.same(shape, expected)
        but = ", which do not broadcast to " if broadcasts else ", but "
        words = (*_state(place), but, *cite(target.key, known))
        self._require(place, condition, *words, expected=known.value)

    def _judge_bound(self, place: Place | None, comparison: Comparison) -> bool:
        used = list(variables(comparison))
        if any(self._lookup(variable) is None for variable in used):
            return False
        evaluation = Evaluation(self._size, 0 if place is None else place.size)
        condition = evaluation.holds(comparison)
        excused = self._undefined(used)
        text, details = str(comparison.span), self._details(used)
        if self._divisions_work(place, evaluation, excused, text, details):
            lead = () if place is None else (*_state(place), ", but ")
            words = (*lead, f"{text} does not hold", *details)
            self._require(place, any_of([excused, condition]), *words)
        return True

    def _divisions_work(
        self, place: Place | None, done: Evaluation, excused: Condition, text: str, details: Words
    ) -> bool:
        lead = () if place is None else (*place.label, ": ")
        return all(
            self._require(place, any_of([excused, all_of(needs)]), *lead, text, fault, *details)
            for needs, fault in [
                (done.nonzero, " divides by zero"),
                (done.exact, " does not divide exactly"),
            ]
        )

    def _undefined(self, used: Sequence[Variable], form: Expression | None = None) -> Condition:
        """Whether a constraint says nothing because a name in it was never determined."""
        reasons = []
        for variable in used:
            defined = self._bound(variable).defined
            if defined is not True:
                # Under a zero coefficient the name's value does not matter.
                linear = form and Evaluation(self._size).linear(form, variable.key)
                matters = terms.ne(linear.slope, 0) if linear else True
                reasons.append(all_of([terms.negate(defined), matters]))
        return any_of(reasons)

    def _broadcast_loosely(self, place: Place, key: str) -> None:
        seen = Binding(_filled(place) if _has_holes(place) else place.value, (place.label,))
        known = self.loose.setdefault(key, seen)
        if known is seen:
            return
        both: Size | Shape
        if key.startswith("*"):
            both = terms.broadcast(known.shape, seen.shape)
        else:
            both = terms.size_broadcast(known.size, seen.size)
        condition = all_of(broadcasts_to(key, one, Binding(both)) for one in (seen, known))
        words = (", which does not broadcast with ", *cite(key, known))
        if self._require(place, condition, *_state(place), *words, expected=known.value):
            self.loose[key] = known.merged(both, seen)

    def judge_earlier_broadcasts(self) -> None:
        for key in [key for key in self.loose if key in self.names]:
            seen, known = self.loose.pop(key), self.names[key]
            self.need.require(
                any_of([terms.negate(known.defined), broadcasts_to(key, seen, known)]),
                *(seen.value, " (", *seen.source, ") does not broadcast to ", *cite(key, known)),
            )

    # Lookups and words.

    def _lookup(self, variable: Variable) -> Binding | None:
        return self.names.get(variable.key) or self.references.get(variable.key)

    def _bound(self, variable: Variable) -> Binding:
        return self.names.get(variable.key) or self.references[variable.key]

    def _size(self, key: str) -> Size:
        return (self.names.get(key) or self.references[key]).size

    def _details(self, used: Sequence[Variable]) -> Words:
        phrases = {
            variable.key: (f"{variable.key} = ", known.value)
            + ((" ", *known.source) if known.origins else ())
            for variable in used
            for known in [self._bound(variable)]
        }
        return (" (", *joined(phrases.values(), ", "), ")") if phrases else ()

    def _require(
        self,
        place: Place | None,
        condition: Condition,
        *words: str | Size | Shape,
        expected: Size | Shape | None = None,
        sides: Sides | None = None,
    ) -> bool:
        if place is None:
            return self.need.require(condition, *words)
        row, axis, actual = place.row, place.position, place.value
        return self.need.require(
            condition, *words, row=row, axis=axis, actual=actual, expected=expected, sides=sides
        )


def _has_holes(place: Place) -> bool:
    """Whether a registered type gave None, which is any size, for an axis of this run."""
    return isinstance(place.value, tuple) and RAGGED in place.value and not place.row.ragged


def _filled(place: Place, model: Shape | None = None) -> Shape:
    """A run with the sizes of `model`, or else ones, in its holes."""
    shape = Binding(place.value).shape
    if not isinstance(shape, tuple) or not _has_holes(place):
        return shape
    sizes = [1 if model is None else terms.dim(model, axis) for axis in range(-len(shape), 0)]
    return tuple(
        b if a == RAGGED and b is not None else a for a, b in zip(shape, sizes, strict=True)
    )


def _state(place: Place) -> Words:
    return (*place.label, " are " if vectors.is_vector(place.value) else " is ", place.value)
