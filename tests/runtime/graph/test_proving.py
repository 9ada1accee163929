"""A check that is implied adds no node, and only an enforced check implies anything."""

import itertools

import pytest
import tensorflow as tf

import tfshapecheck as sc
from benchmarks import decoder, transformer, unet
from benchmarks.counting import run_time_checks
from tests.modes import NONE_DIMS, ones, rejected, signature, traced

GOOD, BAD = ones((2, 5), (2, 5)), ones((2, 5), (2, 1))
SAYS = "y axis 1 is 1, but t = 5"


def alike(x, y):
    sc.check({"x": x, "y": y}, sc.each("b t"))


@sc.checked(x="b t", y="b t", returns="b t")
def product(x, y):
    return x * y


def count(function, *args):
    return run_time_checks(traced(function, signature(args)).get_concrete_function())


@pytest.fixture(params=["stock", "native"])
def engine(request):
    with sc.config_context(engine=request.param):
        yield


def in_a_loop(step, x, rounds=2):
    return tf.while_loop(lambda i, _: i < rounds, lambda i, z: (i + 1, z + step()), (0, x))[1]


IMPLIED = {
    "again": lambda x, y: product(y, x),
    "through ops": lambda x, y: product(tf.transpose(x), tf.transpose(tf.exp(y))),
    "through sizes": lambda x, y: product(tf.ones(tf.shape(x)), y),
    "through a call": lambda x, y: product(tf.function(tf.exp)(x), y),
    "through a branch": lambda x, y: product(tf.cond(x[0, 0] > 0, lambda: x, lambda: y), y),
    "through a loop": lambda x, y: product(in_a_loop(lambda: y, x), y),
    "in a branch": lambda x, y: tf.cond(x[0, 0] > 0, lambda: product(x, -y), lambda: y),
    "in a loop": lambda x, y: in_a_loop(lambda: product(x, -y), x),
    "for an op": lambda x, y: sc.ops.matmul(x, y, transpose_b=True),
    "for a scope": lambda x, y: sc.check(y, "n _", n=sc.Scope().check(tf.shape(x)[0], "")),
}


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("name", IMPLIED)
def test_an_implied_check_adds_no_node(name):
    def after_a_check(x, y):
        product(x, y)
        return IMPLIED[name](x, y)

    assert count(after_a_check, *GOOD) == 1
    NONE_DIMS.run(after_a_check, *GOOD)
    with rejected(SAYS):
        NONE_DIMS.run(after_a_check, *BAD)


def at_level_static(x, y):
    with sc.config_context(level="static"):
        product(x, y)


def asserted(x, y):
    tf.debugging.assert_equal(tf.shape(x)[0], tf.shape(y)[0])


PROVES_NOTHING = {
    "level static": at_level_static,
    "a branch": lambda x, y: tf.cond(x[0, 0] < 0, lambda: product(x, y), lambda: x),
    "a loop": lambda x, y: in_a_loop(lambda: product(x, y), x, tf.cast(x[0, 0], tf.int32) - 1),
    "an op's precondition": lambda x, y: tf.matmul(x, y, transpose_b=True),
    "a user's assert": asserted,
}


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("name", PROVES_NOTHING)
def test_what_proves_nothing(name):
    def body(x, y):
        PROVES_NOTHING[name](x, y)
        return sc.checked(x="b t", y="b t")(lambda x, y: x)(x, y)

    assert sc.verify(body, *signature(GOOD)).contracts[-1].status == "checked at run time"
    NONE_DIMS.run(body, *GOOD)
    with rejected(SAYS):
        NONE_DIMS.run(body, *BAD)


def test_a_size_from_data_proves_nothing(mode):
    def body(x, y):
        if mode.xla and x.shape.rank:  # XLA lets both pass
            chosen = tf.boolean_mask(x, x[0] > 0, axis=1)
            alike(x, chosen)
            alike(y, chosen)
        return product(x, y)

    mode.run(body, *GOOD)
    with rejected(SAYS):
        mode.run(body, *BAD)


@pytest.mark.parametrize(
    "op", [lambda x, y: tf.add_n([x, y]), lambda x, y: tf.einsum("ij,ij->ij", x, y)]
)
def test_an_op_that_xla_broadcasts_proves_nothing_of_its_result(op):
    def body(x, y):
        return product(op(x, y), x)

    assert count(body, *GOOD) > 0
    assert count(lambda x, y: (product(x, y), body(x, y)), *GOOD) == 1


@pytest.mark.parametrize(("least", "checks"), [(0, 2), (1, 1)])
def test_a_strided_convolution_proves_its_result_only_if_that_is_not_empty(least, checks):
    @sc.checked(x=f"b>={least} 2*h 2*w 1", where=[f"h>={least}", f"w>={least}"], returns="b h w 1")
    def halved(x):
        return tf.nn.conv2d(x, tf.ones([1, 1, 1, 1]), 2, "SAME")

    assert count(halved, tf.ones([1, 2, 2, 1])) == checks


def test_only_the_open_constraints_are_emitted():
    def body(x, y):
        sc.check((x, y), ("b _", "b _"))
        return product(x, y)

    text = str(traced(body, signature(GOOD)).get_concrete_function().graph.as_graph_def().library)
    assert "y axis 1" in text
    assert "y axis 0" not in text


def test_what_is_false_in_symbols_fails_only_when_it_runs():
    def body(x, taken):
        return tf.cond(taken, lambda: product(x, tf.pad(x, [[0, 0], [0, 1]]))[:, :5], lambda: x)

    function = NONE_DIMS.prepare(body, [GOOD[0], tf.constant(True)])
    function(GOOD[0], False)
    with rejected("y axis 1 is 6, but t = 5"):
        function(GOOD[0], True)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    "place", [lambda f: f(), lambda f: tf.cond(tf.random.uniform([]) < 2, f, f)]
)
def test_what_a_dropped_check_guarded_waits_for_the_check_that_implies_it(place):
    counter = tf.Variable(0)

    @sc.checked(x="b t", y="b t")
    def counted(x, y):
        return counter.assign_add(1)

    def body(x, y):
        early, late = -x, -y  # made before the check, which does not see them
        alike(x, y)
        early, late = sc.check((early, late), ("b t", "b t"))
        return place(lambda: counted(x, y)), tf.matmul(early, late, transpose_b=True)

    assert count(body, *GOOD) == 1
    function = NONE_DIMS.prepare(body, GOOD)
    for _ in range(30):
        with rejected(SAYS):
            function(*BAD)
    assert counter == 0
    function(*GOOD)
    assert counter == 1


def test_long_sums_and_long_chains_of_equalities():
    def body(*xs):
        for x in xs:
            sc.check(x, "n>=1")
        for pair in itertools.pairwise(xs[::-1]):
            sc.check(pair, ("n", "n"))
        sc.check((xs[-1], tf.concat(xs[:1] * 2000, 0)), ("n", "2000*n"))

    assert count(body, *ones(*[[1]] * 400)) == 400 + 399


def test_an_unknown_rank_is_checked_once():
    function = traced(lambda x, y: product(product(x, y), y), signature(GOOD, keep_rank=False))
    assert run_time_checks(function.get_concrete_function()) == 1
    function(*GOOD)
    with rejected(SAYS):
        function(*BAD)


def test_a_session_may_skip_a_check_so_it_proves_nothing():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, y = (tf.compat.v1.placeholder(tf.float32, [None, None]) for _ in range(2))
        product(x, y)
        second = product(x, y)
        session.run(second, {x: [[1, 1]], y: [[1, 1]]})
        with rejected("y axis 1 is 1, but t = 2"):
            session.run(second, {x: [[1, 1]], y: [[1]]})


@pytest.mark.parametrize(
    ("model", "specs"),
    [
        (lambda: transformer.transformer(2), transformer.SPECS),
        (unet.unet, unet.SPECS),
        (lambda: decoder.decoder(2), decoder.SPECS),
    ],
    ids=["transformer", "unet", "decoder"],
)
def test_a_model_is_checked_at_its_doors(model, specs):
    assert 1 <= run_time_checks(traced(model(), specs).get_concrete_function()) <= 3


def pruned_matmul(x, w):
    inner = tf.function(lambda x: (x @ w, x * 2))
    return sc.check(inner(x)[1], "_ 4")


def after_an_assert(x, y):
    with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(x), tf.shape(y))]):
        return sc.check((x, y), ("n", "n"))


def static_then_all(x, y):
    with sc.config_context(level="static"):
        sc.check((x, y), ("n", "n"))
    return sc.check((x, y), ("n", "n"))


def flattened(x):
    return sc.check(tf.reshape(x, [tf.shape(x)[0], -1]), "_ 3*t", t=tf.shape(x)[1])


def shortened(x, y):
    return sc.check(tf.reshape(x, [tf.size(y) - 1]), "m-1", m=tf.size(y))


# A function, shapes on which it passes, shapes on which it fails, and whether XLA compiles it.
NOT_PROVED = {
    "==": (lambda x, y: sc.check(x == y, "3"), [[3], [3]], [[3], [2]], False),
    "pruned": (lambda x: pruned_matmul(x, tf.ones([4, 2])), [[2, 4]], [[2, 5]], False),
    "a dropped assert": (after_an_assert, [[3], [3]], [[3], [2]], True),
    "level static": (static_then_all, [[3], [3]], [[3], [2]], False),
    "a list": (lambda x, y: sc.check([x, y], "2 n"), [[3], [3]], [[3], [2]], False),
    "-1 beside 0": (flattened, [[2, 1, 3]], [[0, 0, 3]], False),
    "a size that is -1": (shortened, [[2], [3]], [[2], [0]], False),
}


@pytest.mark.parametrize("name", NOT_PROVED)
def test_a_clause_that_can_fail_is_not_reported_as_proved(name):
    body, good, bad, is_compiled = NOT_PROVED[name]
    pairs = zip(good, bad, strict=True)
    specs = [
        tf.TensorSpec([a if a == b == 3 else None for a, b in zip(*p, strict=True)]) for p in pairs
    ]
    function = traced(body, specs, jit_compile=is_compiled)
    assert sc.verify(function).contracts[-1].status == "checked at run time"
    function(*ones(*good))
    with rejected(""):
        function(*ones(*bad))


def test_a_ragged_spec_is_traced_as_ragged():
    seen = []
    for spec in ("b ~t", "b t"):
        sc.verify(lambda x: seen.append(isinstance(x, tf.RaggedTensor)), spec)
    assert seen == [True, False]
