"""The ways in which TensorFlow can run a function, and how our error looks in each."""

import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Callable

import pytest
import tensorflow as tf

import tfshapecheck as sc


@dataclasses.dataclass(frozen=True)
class Mode:
    name: str
    # Takes a function and example arguments; gives a callable for arguments of those ranks.
    prepare: Callable
    xla: bool = False
    engine: str = "stock"

    def run(self, function, *args):
        return self.prepare(function, args)(*args)


def relaxed(value, keep_rank=True):
    spec = tf.type_spec_from_value(value)
    shape = [None] * spec.shape.rank if keep_rank else None
    if isinstance(spec, tf.RaggedTensorSpec):
        shape = [None] * spec.shape.rank
        return tf.RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank, spec.row_splits_dtype)
    return type(spec)(shape, spec.dtype)


def signature(args, keep_rank=True):
    return tf.nest.map_structure(lambda value: relaxed(value, keep_rank), list(args))


def traced(function, specs, **options):
    # The tests of AutoGraph turn it on; here it would only slow every case down.
    return tf.function(lambda *a: function(*a), input_signature=specs, autograph=False, **options)


def some_known(function, args):
    specs = signature(args)
    specs[-1] = tf.nest.map_structure(tf.type_spec_from_value, args[-1])
    return traced(function, specs)


def inside_xla(function, args):
    inner = traced(function, signature(args))
    inner.get_concrete_function()  # traced before XLA is in sight
    return traced(inner, signature(args), jit_compile=True)


def reloaded(function, args):
    module = tf.Module()
    module.function = traced(function, signature(args))
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        loaded = tf.saved_model.load(folder)
    return lambda *a: loaded.function(*a)


EAGER = Mode("eager", lambda function, args: function)
STATIC = Mode("static", lambda function, args: traced(function, None))
NONE_DIMS = Mode("none-dims", lambda function, args: traced(function, signature(args)))
SOME_KNOWN = Mode("some-known", some_known)
UNKNOWN_RANK = Mode("unknown-rank", lambda function, args: traced(function, signature(args, False)))
XLA = Mode("xla", lambda f, args: traced(f, signature(args), jit_compile=True), xla=True)
XLA_UNKNOWN_RANK = Mode(
    "xla-unknown-rank",
    lambda f, args: traced(f, signature(args, False), jit_compile=True),
    xla=True,
)
INSIDE_XLA = Mode("inside-xla", inside_xla, xla=True)
RELOADED = Mode("saved-model", reloaded)

MODES = [
    EAGER,
    STATIC,
    NONE_DIMS,
    SOME_KNOWN,
    UNKNOWN_RANK,
    XLA,
    XLA_UNKNOWN_RANK,
    INSIDE_XLA,
    RELOADED,
]


def on_native(mode):
    """`mode`, with whatever it traces handed to the native engine."""

    def prepare(function, args):
        def under_native(*a):
            with sc.config_context(engine="native"):
                return function(*a)

        return mode.prepare(under_native, args)

    return Mode(f"native-{mode.name}", prepare, mode.xla, "native")


# Where every shape is known, nothing is left for an engine.
NATIVE_MODES = [on_native(mode) for mode in MODES if mode not in (EAGER, STATIC)]

# Whether the native engine can raise under XLA on what depends on data.
XLA_CALLS_BACK = tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 20)
needs_xla_callbacks = pytest.mark.skipif(not XLA_CALLS_BACK, reason="needs TensorFlow 2.20")

_NATIVE_MESSAGE = re.compile(r"^.*\n(?:  .*\n)*?  contract at .*", re.MULTILINE)
_OURS = re.compile(r"contract at \S+\.py:\d+")
_EQUALITY = re.compile(r"(?:is|rank) (\d+), but (?:must (?:be|have rank)|\S+ =) (\d+)(?: \(|$)")
_FILLER = {"is", "are", "but", "must", "be", "from", "axis", "axes"}


def is_ours(error):
    return bool(_OURS.search(str(error)))


def _names(text):
    return {word for word in re.findall(r"[^\W_]+", text) if not word.isdigit()} - _FILLER


def _says(text, sentence):
    """Whether `text` has the words and numbers of `sentence` in a row, punctuation aside.

    Where a rank was unknown while tracing, an axis may be counted from the right.
    """
    words = [
        rf"axis\W+(?:-\d+|{word[5:]})" if word.startswith("axis ") else word
        for word in re.findall(r"axis \d+|\w+", sentence)
    ]
    end = r"(?!\d)" if sentence[-1:].isdigit() else ""
    return bool(re.search(r"\W+".join(words) + end, text))


def _without_numbers(text):
    return re.sub(r"\([-\d, ]*\)|(?<![\w.])-?\d+", "?", text).replace("?", " ")


def native_message(error):
    """The lines that a native op wrote, with whatever TensorFlow put before the first of them."""
    found = _NATIVE_MESSAGE.search(str(error))
    return found and found[0]


@contextlib.contextmanager
def rejected(says, shows_sizes=False):
    """Expects our error: `says` word for word from Python, and brackets aside from a graph.

    XLA repeats the sentence without its numbers, and for an equality shows both sizes before it.
    """
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        yield caught
    text = str(caught.value)
    assert is_ours(text), text
    if isinstance(caught.value, sc.ShapeError):
        # At trace time a size may still be None, and an axis be counted from the right.
        is_partial = "None" in text or "unknown rank" in text
        assert _names(says) <= _names(text) if is_partial else says in text, text
    elif "assertion failed" in text:
        assert _says(text[text.index("assertion failed") :], says), text
    elif message := native_message(text):
        assert _says(message, says), text
    else:
        gate = re.search(r"\{\{node (.*; contract at .*?)\}\}", text)
        assert gate, text
        assert _says(_without_numbers(gate[1]), _without_numbers(says)), text
        if shows_sizes and (sizes := _EQUALITY.search(says)):
            smaller, larger = sorted(map(int, sizes.groups()))
            shown = f"in [0, {smaller}], but got {larger}" if smaller else f"== 0 (got {larger})"
            assert shown in text, text


def ones(*shapes):
    return [tf.ones(shape) for shape in shapes]
