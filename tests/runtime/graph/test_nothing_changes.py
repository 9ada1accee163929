"""A passing check changes nothing, and a failing one comes before everything that it guards."""

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, ones, rejected, traced

MATRIX = tf.TensorSpec([None, None])


def inline(value):
    return sc.check(value, "b>=1 ...")


@sc.checked(value="b>=1 ...")
def as_argument(value):
    return value


@sc.checked(returns="b>=1 ...")
def as_result(value):
    return value


@pytest.fixture(params=[inline, as_argument, as_result])
def through(request, engine):
    return request.param


@pytest.fixture(params=["stock", "native"])
def engine(request):
    with sc.config_context(engine=request.param):
        yield


def after_the_tape(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(x * x)
    return tape.gradient(sc.check(loss, sc.Spec("", values=sc.finite)), x)


def between_two_results(x):
    @sc.checked(returns=("b>=2", "b"))
    def model(x):
        features = x + 0
        return features, features * features

    with tf.GradientTape() as tape:
        tape.watch(x)
        features, score = model(x)
    return tape.gradient(score, features)


def to_a_checked_source(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, sc.check(x, "b>=2"))


def of_a_checked_tangent(x):
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
        y = x * x
    return accumulator.jvp(sc.check(y, "b>=2"))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    ("gradient", "says"),
    [
        (after_the_tape, "must be finite"),
        (between_two_results, "b>=2 does not hold"),
        (to_a_checked_source, "b>=2 does not hold"),
        (of_a_checked_tangent, "b>=2 does not hold"),
    ],
)
def test_no_gradient_is_lost(gradient, says):
    function = NONE_DIMS.prepare(gradient, ones(2))
    assert function(tf.constant([1.0, 3.0])).numpy().tolist() == [2, 6]
    with rejected(says):
        function(tf.constant([float("inf")]))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    "check",
    [
        sc.checked(items=sc.each("n"))(lambda items: items),
        sc.checked(returns=sc.each("n"))(lambda items: items),
        lambda items: sc.check(items, sc.each("n")),
    ],
)
def test_the_very_list_comes_back(check):
    def body(x, y):
        items = [x, y]
        assert check(items) is items
        assert items[0] is x
        return x

    NONE_DIMS.run(body, *ones(2, 2))
    with rejected("axis 0 is 1, but n = 2"):
        NONE_DIMS.run(body, *ones(2, 1))


@pytest.mark.usefixtures("engine")
def test_a_reader_of_a_known_shape_waits_for_the_rest_of_its_nest():
    def body(x, index):
        index, _ = sc.check((index, x), ("", "n>=3"))
        return tf.gather([1, 2], index)

    function = traced(body, [tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)])
    assert function(tf.ones(3), 1) == 2
    for _ in range(20):
        with rejected("n>=3 does not hold"):
            function(tf.ones(2), 9)


@pytest.mark.parametrize("through", [inline, as_argument, as_result])
def test_values_and_gradients(through, mode):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = through(x * x) * x
        return y, tape.gradient(y, x)

    y, slope = mode.run(gradient, tf.constant([2.0]))
    assert (y, slope) == (8, 12)


def test_a_keras_mask(through):
    embed, pool = (
        keras.layers.Embedding(3, 1, mask_zero=True),
        keras.layers.GlobalAveragePooling1D(),
    )
    embed.build(None)
    embed.set_weights([tf.constant([[0.0], [8.0], [8.0]])])
    assert NONE_DIMS.run(lambda ids: pool(through(embed(ids))), tf.constant([[1, 0, 0]])) == 8


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        (tf.nn.softmax, keras.losses.categorical_crossentropy),
        (keras.activations.softmax, keras.losses.categorical_crossentropy),
        (tf.nn.sigmoid, keras.losses.binary_crossentropy),
    ],
)
def test_a_keras_loss(through, activation, loss):
    labels, logits = tf.constant([[0.0, 1.0]]), tf.constant([[50.0, 0.0]])
    expected = NONE_DIMS.run(lambda x: loss(labels, activation(x)), logits)
    assert expected > 25  # more than clipped probabilities could give
    assert NONE_DIMS.run(lambda x: loss(labels, through(activation(x))), logits) == expected


def test_a_variable_stays_itself(through):
    variable = tf.Variable([1.0], shape=[None])

    def body():
        assert through(variable) is variable
        through(variable).assign([2.0, 3.0])

    tf.function(body)()
    assert variable.numpy().tolist() == [2, 3]


def test_a_partly_known_shape_stays_known():
    def body(x):
        shape, x = sc.check((tf.stack([tf.shape(x)[0], 7]), x), ("2", "b>=1 _"))
        assert tf.zeros(shape).shape.as_list() == [None, 7]

    traced(body, [MATRIX])(tf.ones((1, 1)))


def test_no_static_shape_is_claimed():
    function = traced(lambda x: sc.check(x, "2 3"), [MATRIX]).get_concrete_function()
    assert function.structured_outputs.shape.as_list() == [None, None]


def test_side_effects_wait_for_the_check(any_mode):
    mode = any_mode
    counter = tf.Variable(0)

    @sc.checked(x="n", y="n")
    def body(x, y):
        counter.assign_add(1)
        return x

    if mode.name.endswith("saved-model"):
        pytest.skip("the reloaded function has a counter of its own")
    function = mode.prepare(body, ones([2], [1]))
    for _ in range(3 if mode.xla else 20):
        with rejected("y axis 0 is 1, but n = 2"):
            function(*ones([2], [1]))
    assert counter == 0
    function(*ones([1], [1]))
    assert counter == 1


def test_ops_after_the_call_wait_for_the_check(through):
    function = NONE_DIMS.prepare(lambda x: through(x)[0], [tf.ones(1)])
    assert function(tf.ones(1)) == 1
    for _ in range(30):
        with rejected("axis 0 is 0, but b>=1 does not hold"):
            function(tf.ones(0))


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("initial", [lambda: tf.ones([2]) * 3, lambda: lambda: tf.ones([2]) * 3])
def test_a_variable_can_be_made_in_the_body(jit_compile, initial):
    made = []

    @sc.checked(x="b 2")
    def body(x):
        if not made:
            made.append(tf.Variable(initial()))
        return x * made[0]

    function = traced(body, [MATRIX], jit_compile=jit_compile)
    function.get_concrete_function()
    assert function(tf.ones((1, 2))).numpy().tolist() == [[3, 3]]
    with rejected("x axis 1 is 1, but must be 2"):
        function(tf.ones((1, 1)))


def test_the_backward_pass_waits_for_the_check(any_mode):
    mode = any_mode

    @sc.checked(x="b t", y="b t")
    def loss(x, y):
        return tf.reduce_sum(x + y)

    def gradients(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            value = loss(x, y)
        return tape.gradient(value, [x, y])

    mode.run(gradients, *ones((2, 3), (2, 3)))
    bad = ones((2, 3), (2, 4))  # on which the gradient of + fails, from the shapes alone
    function = mode.prepare(gradients, bad)
    for _ in range(2 if mode.xla else 20):
        with rejected("y axis 1 is 4, but t = 3"):
            function(*bad)


def test_ops_wait_even_for_a_result_that_comes_back_itself():
    function = NONE_DIMS.prepare(lambda x: sc.check(tf.sigmoid(x), "n>=3")[2], [tf.ones(3)])
    function(tf.ones(3))
    for _ in range(30):
        with rejected("n>=3 does not hold"):
            function(tf.ones(2))


@pytest.mark.parametrize("shape", [[2, None], None])
def test_grappler_cannot_assume_the_check_away(shape):
    @sc.checked(a="b k", w="k n")
    def product(a, w):  # from which Grappler concludes that `a` is [2, 3]
        return tf.matmul(a, w) + tf.ensure_shape(a, [2, 3])[:, :1]

    function = traced(product, [tf.TensorSpec(shape), tf.TensorSpec([3, 4])])
    function(*ones((2, 3), (3, 4)))
    with rejected("w axis 0 is 3, but k = 5"):
        function(*ones((2, 5), (3, 4)))


@pytest.mark.parametrize("engine", ["stock", "native"])
@pytest.mark.parametrize("shape", [[None, None], None])
def test_xla_does_not_recompile_for_new_values(shape, engine):
    @sc.checked(x="b 2*h", y="b h", returns="b t>=1")
    def body(x, y):
        return x[:, : sc.Scope.current()["h"]] * y

    with sc.config_context(engine=engine):
        function = traced(body, [tf.TensorSpec(shape)] * 2, jit_compile=True)
        program = function.experimental_get_compiler_ir(*ones((3, 4), (3, 2)))("hlo")
    assert "(f32[3,4]{1,0}, f32[3,2]{1,0})->" in program  # neither was baked in as a constant
