"""What the package assumes of TensorFlow's and Keras's private names."""

import functools
import pathlib
import threading

import keras
import pytest
import tensorflow as tf

from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph.definitions import INT64, Definition


def graph_of(function, *specs):
    return tf.function(function, autograph=False).get_concrete_function(*specs).graph


def test_types():
    assert type(tf.ones(1)) is private.EagerTensor
    assert type(tf.function(lambda: 0)) is private.Function
    assert isinstance(graph_of(lambda: 0), private.FuncGraph)


def test_thread_follows_executing_eagerly():
    seen = []

    def look():
        seen.append((private.THREAD.is_eager, tf.executing_eagerly()))

    def while_tracing():
        look()
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        with tf.init_scope():
            look()

    graph_of(while_tracing)
    assert seen == [(False, False), (True, True), (True, True)]


def test_the_stack_of_graphs_is_empty_unless_this_thread_traces():
    seen = []

    def look():
        seen.append(bool(private.GRAPHS.stack))

    def while_tracing():
        look()
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()

    graph_of(while_tracing)
    look()
    assert seen == [True, False, False]


def test_array_of_gives_the_numbers_of_an_eager_tensor():
    for dtype in (tf.int32, tf.bfloat16):
        assert private.array_of(tf.constant([[1, 2]], dtype)).tolist() == [[1, 2]]
        assert private.array_of(tf.constant(3, dtype)).shape == ()


def test_sizes_of():
    for sizes in [(2, None), (), None]:
        assert private.sizes_of(tf.TensorShape(sizes)) == sizes


def test_a_map_on_one_thread_is_the_same_map():
    data, negate = tf.data.Dataset.range(3), private.unconverted(lambda x: -x)
    mapped = data.map(negate)
    single = private.on_one_thread(mapped, data, negate)
    assert single is not mapped
    assert (single.cardinality(), list(single.as_numpy_iterator())) == (3, [0, -1, -2])


def branching(x):
    return x if x > 0 else -x


def is_converted(function):
    try:
        tf.function(lambda x: function(x))(tf.constant(1))
    except tf.errors.OperatorNotAllowedInGraphError:
        return False
    return True


def test_what_autograph_leaves_alone():
    def marked(x):
        return branching(x)

    def moved(x):
        return branching(x)

    def converts_for_itself(x):
        return private.call_as_caller_would(branching, depth=0)(x)

    moved.__code__ = moved.__code__.replace(co_filename=private.UNCONVERTED_FILE)
    assert is_converted(branching)
    assert not is_converted(private.unconverted(marked))
    assert not is_converted(moved)
    assert is_converted(private.unconverted(converts_for_itself))


def test_decorator_marks():
    marked = private.unconverted(tf.__internal__.decorator.make_decorator(branching, lambda x: x))
    assert set(private.DECORATOR_MARKS) <= set(vars(functools.wraps(marked)(lambda x: x)))


def test_stack_maps_generated_code_back():
    frames = []
    look = private.unconverted(lambda: frames.extend(private.stack()))

    def converted():
        look()

    tf.function(converted)()
    assert (__file__, converted.__code__.co_firstlineno + 1, "converted") in frames


@pytest.mark.parametrize("passes_through", [True, False])
def test_exceptions_that_pass_through(passes_through):
    class Ours(*[private.PassesThroughRewrites][:passes_through], Exception): ...

    class Raising(keras.layers.Layer):
        def call(self, x):
            raise Ours("words")

    with pytest.raises(Exception, match="words") as caught:
        tf.function(lambda x: Raising()(x))(tf.ones(1))
    assert (str(caught.value) == "words") == passes_through


def test_keras_marks():
    embedded = keras.layers.Embedding(2, 1, mask_zero=True)(tf.constant([[0]]))
    assert list(private.keras_marks(embedded)) == ["_keras_mask"]
    assert list(private.keras_marks(keras.activations.softmax(tf.ones((1, 2))))) == [
        "_keras_logits"
    ]


def test_control_inputs_and_the_order_of_ops():
    with tf.Graph().as_default():
        a, b = tf.no_op(), tf.no_op()
        with tf.control_dependencies([a, b]):
            c = tf.no_op()
    private.remove_control_inputs(c, {a})
    assert c.control_inputs == [b]
    assert private.was_made_before(a, b)
    assert not private.was_made_before(b, a)


@pytest.mark.parametrize("skip", [True, False])
def test_a_written_definition_can_be_called(skip):
    out = Definition([INT64])
    out.returns(out.apply("Neg", out.inputs[0]), INT64)
    function = out.register("test").body

    @tf.function(autograph=False)
    def call(x):
        graph, types = tf.compat.v1.get_default_graph(), private.AttrValue(list={"type": [INT64]})
        function.add_to(graph)
        attrs = {
            "Tin": types,
            "Tout": types,
            "f": private.AttrValue(func={"name": function.definition.signature.name}),
        }
        attrs[private.SKIP_SHAPE_INFERENCE] = private.AttrValue(b=skip)
        (result,) = private.create_op(graph, "PartitionedCall", [x], "call", attrs).outputs
        assert result.shape.rank == (None if skip else 0)
        return result

    assert call(tf.constant(2, tf.int64)) == -2


def test_partly_known_shape():
    def body(x):
        assert private.partly_known_shape(tf.stack([x, 3])).as_list() == [None, 3]
        assert private.partly_known_shape(tf.stack([x, 3]) * 2).as_list() == [None, None]

    graph_of(body, tf.TensorSpec([], tf.int32))


def test_attributes_and_functions_survive_an_export(tmp_path):
    inner = tf.function(lambda x: -x, jit_compile=True)

    def outer(x):
        y = inner(x)
        private.set_texts(y.op, "_note", [b"text"])
        called = private.called_function(y.graph, y.op.get_attr("f").name)
        assert called.cached_definition.attr[private.MUST_COMPILE].b
        return y

    module = tf.Module()
    module.f = tf.function(outer, [tf.TensorSpec([2])], autograph=False)
    tf.saved_model.save(module, tmp_path)
    library = private.saved_model(str(tmp_path)).meta_graphs[0].graph_def.library
    (node,) = (n for f in library.function for n in f.node_def if "_note" in n.attr)
    assert list(node.attr["_note"].list.s) == [b"text"]
    assert private.OUTPUT_SHAPES in node.attr
    assert private.op_definition(node.op).name == node.op


def test_the_files_of_an_assert():
    graph = graph_of(lambda x: tf.debugging.Assert(x, [1]) and x, tf.TensorSpec([], tf.bool))
    (op,) = (op for op in graph.get_operations() if op.type == "Assert")
    files = [pathlib.Path(frame.filename).name for frame in op.traceback]
    inner = files[len(files) - files[::-1].index("test_private.py") :]
    assert next(file for file in inner if file not in private.WRAPPER_FILES) in private.ASSERT_FILES


def test_attributes_of_new_ops():
    with tf.Graph().as_default() as graph:
        with private.attributes_of_new_ops(graph, {"_ours": private.AttrValue(b=True)}):
            inside = tf.no_op()
        assert ["_ours" in op.node_def.attr for op in (inside, tf.no_op())] == [True, False]
