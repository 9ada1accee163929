"""Every kind of value, with a good and a bad input, in every mode that can carry it."""
# ruff: noqa: E501

import dataclasses
import subprocess
import sys
import textwrap

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, UNKNOWN_RANK, ones, rejected


class Masked(tf.experimental.ExtensionType):
    __name__ = "tests.Masked"
    values: tf.Tensor
    mask: tf.Tensor


@dataclasses.dataclass
class Boxes:
    corners: object


sc.register_type(Boxes, lambda boxes: [tf.shape(boxes.corners)[0]])


def ragged(lengths):
    lengths = tf.cast(lengths, tf.int64)
    return tf.RaggedTensor.from_row_lengths(
        tf.ones([tf.reduce_sum(lengths), 4]), lengths, validate=False
    )


def sparse(x):
    return tf.SparseTensor(tf.zeros([0, 2], tf.int64), tf.zeros([0]), tf.shape(x, tf.int64))


def slices(x):
    return tf.IndexedSlices(x[:1], tf.constant([0]), tf.shape(x))


def rows(*lengths):
    return tf.constant(lengths, tf.float32)


@dataclasses.dataclass
class Kind:
    name: str
    make: object  # from dense tensors, inside the function under test
    spec: object
    good: list
    bad: list
    says: str
    has_xla: bool = True  # XLA has no strings, and row lengths are values


KINDS = [
    Kind("strings", lambda x, y: (tf.as_string(x), y), ("n", "n"), ones([2], [2]), ones([2], [3]),
         "v[1] axis 0 is 3, but n = 2", has_xla=False),
    Kind("sparse", lambda x, y: (sparse(x), y), ("b n", "n"), ones([2, 3], [3]), ones([2, 3], [1]),
         "v[1] axis 0 is 1, but n = 3"),
    Kind("slices", lambda x, y: (slices(x), y), ("n d", "n d"), ones([5, 2], [5, 2]), ones([5, 2], [1, 2]),
         "v[1] axis 0 is 1, but n = 5"),
    Kind("slices with no dense shape", lambda x, y: (tf.IndexedSlices(x, tf.constant([0])), y),
         ("n d", "n d"), ones([1, 2], [5, 2]), ones([1, 2], [5, 3]), "v[1] axis 1 is 3, but d = 2"),
    Kind("extension fields", Masked, {"values": "b t _", "mask": "b t"}, ones([2, 3, 1], [2, 3]),
         ones([2, 3, 1], [2, 1]), "v.mask axis 1 is 1, but t = 3"),
    Kind("extension leaves", Masked, sc.each("b ..."), ones([2, 3], [2]), ones([2, 3], [1]),
         "v.mask axis 0 is 1, but b = 2"),
    Kind("registered", lambda x, y: [Boxes(x), y], sc.each("n"), ones([2, 4], [2]), ones([2, 4], [3]),
         "v[1] axis 0 is 3, but n = 2"),
    Kind("ragged rows", lambda x, y: (ragged(x), y), ("b ~t d", "b d"), [rows(1, 2), tf.ones([2, 4])],
         [rows(1, 2), tf.ones([3, 4])], "v[1] axis 0 is 3, but b = 2", has_xla=False),
    Kind("row lengths", lambda x, y: (ragged(x), ragged(y)), ("b ~t _", "b ~t _"), [rows(1, 2)] * 2,
         [rows(1, 2), rows(2, 1)], "v[1] axis 1 has length 2 in row 0, but t has length 1 (from v[0] axis 1)", has_xla=False),
    Kind("row lengths in a run", lambda x, y: (ragged(x), ragged(y)), ("*b 4", "*b 4"), [rows(1, 2)] * 2,
         [rows(1, 2), rows(2, 1)], "axis 1 has length 2 in row 0, but *b has length 1", has_xla=False),
    Kind("ragged beside dense", lambda x, y: (ragged(x), y), ("b ~t _", "b ~t"), [rows(3, 3), tf.ones([2, 3])],
         [rows(3, 2), tf.ones([2, 3])], "has length 3 in row 1, but t has length 2", has_xla=False),
]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_kind(kind, any_mode):
    mode = any_mode
    if mode.xla and not kind.has_xla:
        pytest.skip("XLA cannot see it")

    def body(x, y):
        value = kind.make(x, y)
        result = sc.check(value, kind.spec, name="v")
        assert type(result) is type(value)
        return y * 2

    for _ in range(2 if mode is EAGER else 1):
        mode.run(body, *kind.good)
    with rejected(kind.says):
        mode.run(body, *kind.bad)


@pytest.mark.parametrize("mode", [EAGER, NONE_DIMS], ids=lambda mode: mode.name)
def test_composite_arguments_come_back_whole(mode):
    def body(r, s):
        result = sc.check((r, s), ("b ~t 4", "b 3"))
        assert [x.shape.as_list() for x in result] == [x.shape.as_list() for x in (r, s)]
        return result

    r, s = ragged(rows(1, 2)), tf.sparse.from_dense(tf.ones([2, 3]))
    checked = mode.run(body, r, s)
    assert checked[0].to_list() == r.to_list()
    assert tf.reduce_all(tf.sparse.to_dense(checked[1]) == 1)
    with rejected("value[1] axis 0 is 2, but b = 3"):
        mode.run(body, ragged(rows(1, 2, 0)), s)


def test_a_ragged_axis_is_not_one_size():
    value = ragged(rows(1, 2))
    for spec in ("b _ 4", "... 4", "b ~t 4"):
        sc.check(value, spec)
    with rejected("value axis 1 is ragged, but t is one size"):
        sc.check(value, "b t 4")


def test_a_value_with_no_shape_is_named_with_its_path():
    sc.check({"a": [tf.ones(1)]}, {"a": ["1"]})
    with rejected("value.a[0] is a Masked, which has no shape"):
        sc.check({"a": [Masked(tf.ones(1), tf.ones(1))]}, {"a": ["1"]})


def test_a_registered_function_that_gives_no_shape():
    class Thing:
        def __init__(self, shape):
            self.sizes = shape

    sc.register_type(Thing, lambda thing: thing.sizes)
    sc.check(Thing([2]), "2")
    with rejected("value is a Thing, and what its shape_of gives is a str, but must be"):
        sc.check(Thing(["2"]), "2")


def test_a_large_embedding_is_not_read_and_its_gradient_stays_sparse():
    script = """
        import re, tensorflow as tf, tfshapecheck as sc

        def peak_after(work):
            open("/proc/self/clear_refs", "w").write("5")  # resets the peak
            read = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
            before = read()
            work()
            return read() - before

        @sc.checked(table="v d", ids="b", returns="b d")
        def lookup(table, ids):
            return tf.gather(table, ids)

        def step(table):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(lookup(table, tf.constant([1, 2])))
            gradient = sc.check(tape.gradient(loss, table), "v>=3 250")
            assert isinstance(gradient, tf.IndexedSlices)
            table.scatter_sub(gradient)  # copies the table, if a read of it is still alive

        for shape in ([100_000, 250], [None, 250]):
            table = tf.Variable(tf.ones([100_000, 250]), shape=shape)
            for run in (step, tf.function(step)):
                run(table)
                assert peak_after(lambda: run(table)) < 1024
            assert peak_after(lambda: bytearray(b'x') * 10**8) > 50_000  # the measure does see
    """
    if sys.platform != "linux":
        pytest.skip("reads the peak from /proc")
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


class PartlyKnown:
    def __init__(self, *sizes):
        self.sizes = sizes


sc.register_type(PartlyKnown, lambda value: value.sizes)


@pytest.mark.parametrize(
    ("spec", "other", "good", "bad"),
    [
        ("_ d", "_ d", (5, 3), (5, 4)),
        ("n d", "n d", (5, 3), (5, 4)),
        ("7 d", "_ d", (5, 3), (5, 4)),
        ("n d", "n n", (5, 5), (5, 4)),
        ("*s", "*s", (5, 3), (5, 1)),
        ("*#s", "*s", (2, 5, 3), (5, 1)),
    ],
)
def test_none_from_a_registered_type_is_any_size(spec, other, good, bad):
    function = sc.checked(x=spec, y=other)(lambda x, y: y)
    for mode in (EAGER, EAGER, NONE_DIMS, UNKNOWN_RANK):
        mode.run(lambda y: function(PartlyKnown(None, 3), y), tf.ones(good))
        with rejected(""):
            mode.run(lambda y: function(PartlyKnown(None, 3), y), tf.ones(bad))
