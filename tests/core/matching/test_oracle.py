"""On random contracts and shapes, every mode agrees with a search over all assignments."""

import itertools

import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tfshapecheck as sc
from tests.modes import EAGER, is_ours, ones

# What each axis means, written without the package: the sizes that it allows, given a and b.
AXES = {
    "_": lambda a, b: None,
    "2": lambda a, b: {2},
    "a": lambda a, b: {a},
    "b": lambda a, b: {b},
    "#a": lambda a, b: {1, a},
    "#b": lambda a, b: {1, b},
    "a+1": lambda a, b: {a + 1},
    "2*b": lambda a, b: {2 * b},
    "a+b": lambda a, b: {a + b},
    "a*b": lambda a, b: {a * b},
    "b-a": lambda a, b: {b - a},
    "a//2": lambda a, b: {a // 2},
    "a/2": lambda a, b: {a / 2},
    "a%b": lambda a, b: {a % b} if b else set(),
    "max(a,b)": lambda a, b: {max(a, b)},
    "a>=2": lambda a, b: {a} if a >= 2 else set(),
}
RUNS = ["...", "*u", "*v", "*#u"]
PLAIN = ["a", "b", "#a", "#b", "2", "_", "*u"]
WHERE = {
    None: lambda a, b: True,
    "a <= b": lambda a, b: a <= b,
    "a % 2 == 0": lambda a, b: a % 2 == 0,
}


def broadcasts_to(shape, target):
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, other) for size, other in pairs)


def matches(axes, shape, a, b, u, v):
    if isinstance(axes, tuple):  # an either
        return any(matches(one, shape, a, b, u, v) for one in axes)
    if not axes:
        return not shape
    if axes[0] in AXES:
        allowed = AXES[axes[0]](a, b)
        fits = bool(shape) and (allowed is None or shape[0] in allowed)
        return fits and matches(axes[1:], shape[1:], a, b, u, v)
    tests = {
        "...": lambda head: True,
        "*u": lambda head: head == u,
        "*v": lambda head: head == v,
        "*#u": lambda head: broadcasts_to(head, u),
    }
    cuts = range(len(shape) + 1)
    if axes[0] == "*#u" and (later := axes[1:].count("*#u")):  # the later runs take theirs first
        cuts = [max(0, len(shape) - sum(axis in AXES for axis in axes) - later * len(u))]
    return any(
        tests[axes[0]](shape[:cut]) and matches(axes[1:], shape[cut:], a, b, u, v) for cut in cuts
    )


def axes_of(spec):
    return [axis for one in spec for axis in one] if isinstance(spec, tuple) else spec


def written(spec):
    return sc.either(*map(written, spec)) if isinstance(spec, tuple) else " ".join(spec)


def oracle(specs, where, shapes):
    pieces = {s[i:j] for s in shapes for i in range(len(s) + 1) for j in range(i, len(s) + 1)}
    used = {axis for spec in specs for axis in axes_of(spec)}
    us = pieces if "*u" in used else {()}
    if "*#u" in used and not any("*u" in spec for spec in specs):
        sizes = {size for shape in shapes for size in shape} | {1}
        us = {*us, *itertools.product(sizes, repeat=max(map(len, shapes)))}
    top = 3 * max([1, *itertools.chain(*shapes)]) + 2
    return any(
        WHERE[where](a, b)
        and all(matches(*pair, a, b, u, v) for pair in zip(specs, shapes, strict=True))
        for u, v, a, b in itertools.product(
            us, pieces if "*v" in used else [()], range(top), range(top)
        )
    )


@st.composite
def problems(draw, has_choices=True):
    """Shapes that satisfy a contract, most often with one small change."""
    axis = st.sampled_from(["a", "b", "a", "b", "*u", *AXES, *RUNS])
    specs = draw(st.lists(st.lists(axis, max_size=3), min_size=1, max_size=3))
    size = st.integers(0, 3)
    a, b = draw(size), draw(size)
    u, v, free = (draw(st.lists(size, max_size=2)) for _ in range(3))
    runs = {"...": free, "*u": u, "*v": v, "*#u": [draw(st.sampled_from([1, n])) for n in u[-1:]]}

    def sizes(axis):
        if axis in runs:
            return runs[axis]
        return [max(0, int(draw(st.sampled_from(sorted(AXES[axis](a, b) or {0, 2})))))]

    shapes = [[n for axis in spec for n in sizes(axis)] for spec in specs]
    victim = draw(st.sampled_from(shapes))
    change = draw(st.sampled_from(["none", "resize", "resize", "drop", "add"]))
    if change == "add":
        victim.insert(0, draw(size))
    elif victim and change != "none":
        index = draw(st.integers(0, len(victim) - 1))
        victim[index : index + 1] = [draw(size)] if change == "resize" else []
    assume(max(map(len, shapes)) <= 4)
    where = draw(st.sampled_from([None, None, *WHERE]))
    if has_choices and draw(st.integers(0, 2)) == 0:
        # Names that no alternative binds say nothing, so those that compute are bound outside.
        rival = st.lists(st.sampled_from(PLAIN), max_size=2, unique=True)
        rivals = st.lists(rival, min_size=1, max_size=2)
        for index, spec in enumerate(specs):
            if sum(axis in RUNS for axis in spec) < 2 and draw(st.integers(0, 3)):
                specs[index] = tuple(draw(st.permutations([spec, *draw(rivals)])))
        runs = [axis for spec in specs if isinstance(spec, list) for axis in spec if axis in RUNS]
        assume(len(runs) < 2)
        if where or any(axis not in PLAIN for spec in specs for axis in axes_of(spec)):
            specs, shapes = [*specs, ["a", "b"]], [*shapes, [a, b]]
    return specs, where, [tuple(s) for s in shapes]


def expectation(specs, where, shapes):
    """The oracle's verdict. Times 0, a name stays undetermined, and what needs it is let pass."""
    holds = oracle(specs, where, shapes)
    has_product = any("a*b" in axes_of(spec) for spec in specs)
    assume(holds or not (has_product and any(0 in s for s in shapes)))
    return holds


def decorated(specs, where):
    try:
        return sc.checked(tensors=(*map(written, specs), ...), where=where)(
            lambda *tensors: tf.constant(1)
        )
    except sc.SpecError as error:
        assert "nothing determines" in str(error) or "nothing tells" in str(error)
        assume(False)


def verdict(mode, function, shapes):
    try:
        mode.run(function, *ones(*shapes), tf.ones([]))  # one more, for the open tuple
    except tf.errors.InvalidArgumentError as error:
        assert is_ours(error), error
        return False
    return True


def test_every_mode_agrees_with_the_oracle(any_mode):
    verdicts = set()

    counts = {"eager": 1000, "saved-model": 25, "native-saved-model": 25}

    @settings(max_examples=counts.get(any_mode.name, 60 if any_mode.xla else 120))
    @given(problems())
    def agree(problem):
        specs, where, shapes = problem
        expected = expectation(specs, where, shapes)
        assert verdict(any_mode, decorated(specs, where), shapes) == expected
        verdicts.add(expected)

    agree()
    assert verdicts == {True, False}


@settings(max_examples=300)
@given(problems(), st.data())
def test_the_shortcut_agrees_with_the_oracle(problem, data):
    specs, where, shapes = problem
    function = decorated(specs, where)
    assume(verdict(EAGER, function, shapes))  # which compiles the shortcut
    for _ in range(5):
        others = [list(shape) for shape in shapes]
        victim = data.draw(st.sampled_from(others))
        index = data.draw(st.integers(0, len(victim)))
        victim[index : index + 1] = data.draw(st.lists(st.integers(0, 3), max_size=2))
        others = [tuple(shape) for shape in others]
        assert verdict(EAGER, function, others) == expectation(specs, where, others)


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_arguments_does_not_matter(seed):
    @settings(max_examples=150)
    @given(problems())
    def same_verdict(problem):
        specs, where, shapes = problem
        turn = (lambda items: items[::-1]) if seed else (lambda items: items[1:] + items[:1])
        forward = verdict(EAGER, decorated(specs, where), shapes)
        assert verdict(EAGER, decorated(turn(specs), where), turn(shapes)) == forward

    same_verdict()
