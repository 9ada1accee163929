"""Proving changes no verdict: random programs of ops, checks, branches, loops and calls."""

import random
import re

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import is_ours
from tfshapecheck.inference.facts import Facts
from tfshapecheck.runtime.graph import proving

MATRIX = tf.TensorSpec([None, None])
EXAMPLE = (2, 2), (2, 2)  # on which much holds by accident


def size(x, axis):
    return tf.shape(x)[axis]


OPS = [
    lambda x, y: tf.transpose(x),
    lambda x, y: tf.tanh(x),
    lambda x, y: x + y,
    lambda x, y: x @ y,
    lambda x, y: tf.concat([x, y], 0),
    lambda x, y: tf.concat([x, x], 1),
    lambda x, y: x[1:],
    lambda x, y: x[:, ::2],
    lambda x, y: x[: size(y, 0)],
    lambda x, y: tf.pad(x, [[1, 0], [0, 0]]),
    lambda x, y: tf.reshape(x, [size(x, 0), -1]),
    lambda x, y: tf.reshape(x, [-1, 1]),
    lambda x, y: tf.reduce_sum(x, 1, keepdims=True),
    lambda x, y: tf.ones([size(y, 1), size(x, 0)]),
    lambda x, y: tf.tile(x, [2, 1]),
]
SPECS = [
    *[("a b", "a b"), ("a _", "a _"), ("_ b", "_ b")] * 2,
    ("a b", "b a"),
    ("a a", "_ _"),
    ("a _", "2*a _"),
    ("a _", "a+1 _"),
    ("a _", "a-1 _"),
    ("_ b", "_ b//2"),
    ("_ b", "_ 2*b"),
    ("a b", "#a #b"),
    ("a b", "a*b 1"),
    ("2*a _", "_ _"),
    ("a>=1 _", "_ _"),
    ("_ _", "_ b>=2"),
    ("a _", "c<=a _"),
]


class Program:
    """Steps on a list of matrices. Each check holds on the example."""

    def __init__(self, seed):
        self.rng, self.check_count = random.Random(seed), 0
        self.steps = self.draw([tf.ones(shape) for shape in EXAMPLE], 12, depth=0)

    def draw(self, tensors, count, depth):
        rng, steps = self.rng, []
        while len(steps) < count:
            kind = rng.choice(
                ["op"] * 3
                + ["check"] * 5
                + ["branch", "loop", "call"][: 3 * (depth < 1 + (rng.random() < 0.2))]
            )
            if kind == "op":
                detail = rng.choice(OPS)
            elif kind == "check":
                self.check_count += 1
                detail = rng.choice(SPECS), f"check{self.check_count}x", rng.random() < 0.1
            else:
                bodies = [
                    self.draw(list(tensors), 3, depth + 1) for _ in range(1 + (kind == "branch"))
                ]
                detail = bodies, rng.random() < 0.6
            step = kind, rng.randrange(len(tensors)), rng.randrange(len(tensors)), detail
            try:
                tensors[:] = run([step], tensors, runs_everything=True, believes=False)
            except tf.errors.InvalidArgumentError:
                continue
            steps.append(step)
        return steps


def run(steps, tensors, runs_everything=False, believes=True):
    """With `runs_everything`, an eager run takes each branch and loop, as XLA compiles them."""
    tensors = list(tensors)

    def inner(body, given):
        return run(body, given, runs_everything, believes)[-1]

    for kind, i, j, detail in steps:
        x, y = tensors[i], tensors[j]
        if kind == "op":
            tensors.append(tf.ensure_shape(detail(x, y), [None, None]))
        elif kind == "check":
            spec, name, is_static = detail
            if not (is_static and believes and tf.executing_eagerly()):
                with sc.config_context(level="static" if is_static else "all"):
                    sc.check((x, y), spec, name=name)
        elif kind == "call":
            call = lambda *given, body=detail[0][0]: inner(body, given)  # noqa: E731
            traced = call if tf.executing_eagerly() else tf.function(call, autograph=False)
            tensors.append(traced(*tensors))
        else:
            tensors.append(control(kind, x, list(tensors), *detail, inner, runs_everything))
    return tensors


def control(kind, x, tensors, bodies, is_taken, inner, runs_everything):
    """Gives the shape of `x` whichever way it goes, since XLA demands that."""
    if runs_everything:
        for body in bodies:
            inner(body, tensors)
    taken = tf.less(tf.reduce_sum(tf.zeros_like(x)), 1.0 if is_taken else -1.0)

    def added(body, z):
        return z + tf.reduce_sum(inner(body, tensors))

    if kind == "branch":
        return tf.cond(taken, lambda: added(bodies[0], x), lambda: added(bodies[1], x))
    step = lambda _, z: (False, added(bodies[0], z))  # noqa: E731
    return tf.while_loop(lambda goes_on, _: goes_on, step, (tf.identity(taken), x))[1]


def verdict(function, shapes):
    """The name of the check that fails, "passes", or None if one of TensorFlow's ops fails."""
    try:
        function(*map(tf.ones, shapes))
    except tf.errors.InvalidArgumentError as error:
        return re.search(r"check\d+x", str(error))[0] if is_ours(error) else None
    return "passes"


def compare(seed, modes):
    """Gives how many checks were dropped, and how many verdicts were failures."""
    program, rng = Program(seed), random.Random(seed)
    cases = [EXAMPLE]
    for _ in range(10):
        a, b, c = (rng.choice([0, 1, 1, 2, 3, 4]) for _ in range(3))
        cases.append(
            rng.choice([((a, b), (a, b)), ((a, a), (a, a)), ((a, b), (c, b)), ((a, b), (b, c))])
        )

    def total(*inputs, **options):
        return sum(map(tf.reduce_sum, run(program.steps, inputs, **options)))

    dropped = failures = 0
    for engine, is_compiled in modes:
        function = tf.function(
            lambda x, y: total(x, y), [MATRIX] * 2, autograph=False, jit_compile=is_compiled
        )
        with sc.config_context(engine=engine):
            clauses = sc.verify(function).contracts
        unproved = {one.value.partition("[")[0] for one in clauses if one.status != "proved"}
        dropped += len({one.value.partition("[")[0] for one in clauses} - unproved)
        for shapes in cases[: 3 if is_compiled else None]:
            expected = verdict(lambda *a, e=is_compiled: total(*a, runs_everything=e), shapes)
            if expected is not None:
                actual = verdict(function, shapes)
                # Where several things are wrong, a graph may come to any of them first.
                assert (actual == "passes") == (expected == "passes"), (
                    f"verdicts differ: {seed} {shapes}"
                )
                assert expected in ("passes", *unproved), f"a proved clause fails: {seed} {shapes}"
                failures += expected != "passes"
    return dropped, failures


GRAPHS = [("stock", False), ("native", False)]
COMPILED = [("stock", True), ("native", True)]


@pytest.mark.parametrize("first", range(0, 12, 6))
def test_every_mode_gives_the_eager_verdict(first):
    counts = [
        compare(seed, GRAPHS + COMPILED * (seed % 3 == 0)) for seed in range(first, first + 6)
    ]
    dropped, failures = map(sum, zip(*counts, strict=True))
    assert dropped > 10
    assert failures > 10


def supposes_that_no_size_is_0(monkeypatch):
    monkeypatch.setattr(proving, "Facts", lambda: Facts(floor=1))


def shares_facts_with_branches(monkeypatch):
    def start(self, graph, start=proving.Prover.__init__):
        start(self, graph)
        self.facts = self.outer.facts if self.outer else self.facts

    monkeypatch.setattr(proving.Prover, "__init__", start)


@pytest.mark.parametrize("sabotage", [supposes_that_no_size_is_0, shares_facts_with_branches])
def test_a_broken_prover_is_caught(sabotage, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=r"verdicts differ|a proved clause fails"):
        for seed in range(32):
            compare(seed, GRAPHS[:1])
