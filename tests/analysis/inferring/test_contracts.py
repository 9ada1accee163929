"""What `infer` makes of a function. Nearly every size in these runs is 4."""

import runpy
import textwrap
from typing import NamedTuple

import pytest

from tests.analysis.inferring.projects import contracts, infer

START = """\
import keras
import numpy as np
import tensorflow as tf
WIDTH = 4
READ = int("4")
def o(*shape): return tf.ones(shape)
"""


class Case(NamedTuple):
    code: str  # defines `f`
    calls: str  # that the run makes
    contract: str | None
    others: str = ""  # valid calls that it does not make


# fmt: off
CASES = {
    "a broadcast ties": Case(
        "def f(x, y): return x + y", "f(o(4, 4), o(4, 4))",
        'x="b d", y="b d", returns="b d"', "f(o(2, 3), o(2, 3))"),
    "equal sizes do not": Case(
        "def f(x, y): return x[:, None] * y", "f(o(4), o(4))",
        'x="n", y="d", returns="n d"', "f(o(2), o(3))"),
    "nor do related arguments": Case(
        "def f(x, y): return x, tf.transpose(y)", "x = o(4, 4); f(x, x + 1)",
        'x="b d", y="n e", returns=("b d", "e n")', "f(o(2, 3), o(5, 6))"),
    "nor one tensor twice": Case(
        "def f(x, y):\n  x = x[0]\n  y = y[:, 0]\n  return x, y", "x = o(4, 4); f(x, x)",
        'x="b d", y="n e", returns=("d", "n")', "f(o(2, 3), o(5, 6))"),
    "a size of 1 in a broadcast": Case(
        "def f(x, y): return x * y", "f(o(4, 4), o(4, 4)); f(o(4, 4), o(4, 1))",
        'x="b d", y="b #d", returns="b d"', "f(o(2, 3), o(2, 1))"),
    "a batch of 1": Case(
        "def f(x, y): return x * y", "f(o(1, 4), o(1, 4))",
        'x="#b d", y="#b d", returns="b d"', "f(o(2, 3), o(1, 3)); f(o(1, 3), o(2, 3))"),
    "a tie on one path only": Case(
        "def f(x, y, adds): return x + y if adds else x",
        "f(o(4), o(4), True); f(o(4), o(4), False)",
        'x="n", y="m", returns="n"', "f(o(2), o(3), False)"),
    "None": Case(
        "def f(x, mask=None): return x if mask is None else x * mask[..., None]",
        "f(o(4, 4, 4)); f(o(4, 4, 4), o(4, 4))",
        'x="b t d", mask=sc.optional("b t"), returns="b t d"', "f(o(2, 3, 5), o(2, 3))"),
    "a default that was never used": Case(
        "def f(x, by=1.0): return x * by", "f(o(4), o(4))", 'x="n", returns="n"', "f(o(2))"),
    "ranks vary": Case(
        "def f(x, w): return x @ w", "f(o(4, 4), o(4, 4)); f(o(4, 4, 4), o(4, 4))",
        'x="*b d", w="d e", returns="*b e"', "f(o(2, 3, 5, 6), o(6, 7))"),
    "ranks vary after the batch": Case(
        "def f(x): return tf.reshape(x, [tf.shape(x)[0], -1])", "f(o(4, 4, 4)); f(o(4, 4, 4, 4))",
        'x="b *n", returns="b _"', "f(o(2, 3))"),
    "static sizes in a reshape": Case(
        "def f(x, heads):\n  batch, t, width = x.shape\n"
        "  return tf.transpose(tf.reshape(x, [batch, t, heads, width // heads]), [0, 2, 1, 3])",
        "f(o(4, 4, 16), 4)",
        'x="batch t {heads}*d", returns="batch {heads} t d"', "f(o(2, 3, 10), 5)"),
    "a product": Case(
        "def f(x): return tf.reshape(x, [x.shape[0], -1])", "f(o(4, 4, 4))",
        'x="b t d", returns="b t*d"', "f(o(2, 3, 5))"),
    "arithmetic": Case(
        "def f(x): return x[:, 1:], tf.concat([x, x], 1), tf.pad(x, [[0, 0], [1, 1]])",
        "f(o(4, 4))",
        'x="b d", returns=("b d-1", "b 2*d", "b d+2")', "f(o(2, 1))"),
    "only the code fixes a number": Case(
        "def f(x): return tf.zeros([x.shape[1], 4, WIDTH, READ, len(x)])", "f(o(4, 4))",
        'x="b d", returns="d 4 4 _ b"', "f(o(2, 3))"),
    "sizes in variables": Case(
        "def f(x):\n  n, t = x.shape\n  y = tf.eye(t)\n  return y, tf.zeros([2 * n, t + 1])",
        "f(o(4, 4))", 'x="n t", returns=("t t", "2*n t+1")', "f(o(2, 7))"),
    "but not of an argument that was replaced": Case(
        "def f(x):\n  x = tf.transpose(x)\n  n, t = x.shape\n  return tf.zeros([n, x.shape[1]])",
        "f(o(4, 4))", 'x="b d", returns="_ _"', "f(o(2, 7))"),
    "a loop's count is no number": Case(
        "def f(x):\n  y = x[:, :0]\n  for one in tf.unstack(x, axis=1):\n"
        "    y = tf.concat([y, one[:, None]], 1)\n  return y, tf.stack([one for one in x])",
        "f(o(4, 4))", 'x="b d", returns=("b _", "_ d")', "f(o(2, 3))"),
    "nor a constant's shape": Case(
        "def f(x): return x + np.arange(x.shape[1], dtype='float32'), tf.range(len(x))",
        "f(o(4, 4))",
        'x="b d", returns=("b d", "_")', "f(o(2, 3))"),
    "nor that of a few integers": Case(
        "def f(x, **more): return tf.cumsum(more['ids'], 1)[:, -1:]",
        "f(o(4), ids=tf.ones([4, 4], tf.int32))",
        'x="n", returns="_ 1"', "f(o(2), ids=tf.ones([2, 3], tf.int32))"),
    "an attribute that changes": Case(
        "class Own:\n  def __init__(self): self.w = tf.Variable(o(4, 4))\n"
        "  def turn(self): self.w = tf.transpose(self.w)\n"
        "  def f(self, x): return x @ self.w, self.turn()",
        "Own().f(o(4, 4))", 'x="b d", returns=("b _", None)'),
    "nor a window's": Case(
        "def f(x): return tf.nn.avg_pool2d(x, x.shape[1:3], 1, 'VALID')", "f(o(4, 4, 4, 4))",
        'x="b h w c", returns="b _ _ c"', "f(o(2, 3, 5, 6))"),
    "a window that is written": Case(
        "def f(x): return tf.nn.max_pool2d(x, 2, 2, 'VALID')", "f(o(4, 4, 4, 4))",
        'x="b h w c", returns="b h//2 w//2 c"', "f(o(2, 3, 5, 6))"),
    "a slice's bounds and step": Case(
        "def f(x, k):\n  y = x[:, x.shape[1] - 4:]\n  return y, x[::k]", "f(o(4, 4), 4)",
        'x="b d", returns=("b _", "_ d")', "f(o(6, 7), 2)"),
    "a padding that happens to be 0": Case(
        "def f(x):\n  pads = [[0, 0], [0, -x.shape[1] % 4], [0, 0]]\n  return tf.pad(x, pads)",
        "f(o(4, 4, 4))", 'x="b t d", returns="b _ d"', "f(o(2, 3, 5))"),
    "a tuple that grows": Case(
        "def f(x): return tuple(tf.unstack(x))", "f(o(4, 4))",
        'x="b d", returns=sc.each("d")', "f(o(2, 3))"),
    "nests": Case(
        "def f(pair, parts): return {'sum': pair['x'] + tf.add_n(parts), 'count': 3}",
        "f({'x': o(4, 4), 'name': 'a'}, [o(4, 4), o(4, 4)])",
        'pair={"x": "b d"}, parts=sc.each("b d"), returns={"sum": "b d"}',
        "f({'x': o(2, 3)}, [o(2, 3)])"),
    "arrays": Case(
        "def f(a, b): return tf.matmul(a, b)", "f(np.ones((4, 4)), np.ones((4, 4)))",
        'a="b d", b="d e", returns="b e"', "f(np.ones((2, 3)), np.ones((3, 5)))"),
    "a layer's weights": Case(
        "class Own(keras.layers.Layer):\n"
        "  def __init__(self, units):\n    super().__init__()\n"
        "    self.units, self.heads = units, 4\n"
        "  def build(self, shape): self.w = self.add_weight(shape=(shape[-1], self.units))\n"
        "  def call(self, x): return self.f(x)\n"
        "  def f(self, x): return x @ self.w",
        "Own(4)(o(4, 4))", 'x="b {self.w.shape[0]}", returns="b {self.units}"', "Own(5)(o(2, 3))"),
    "a weight as an argument": Case(
        "def f(x, w): return x @ w.value", "f(o(4, 4), keras.Variable(o(4, 4)))",
        'x="b d", w="d e", returns="b e"'),
    "a sublayer": Case(
        "class Own:\n  def __init__(self, units): self.dense = keras.layers.Dense(units)\n"
        "  def f(self, x): return self.dense(x)",
        "Own(4).f(o(4, 4, 4))", 'x="b t d", returns="b t {self.dense.units}"',
        "Own(5).f(o(2, 3, 6))"),
    "AutoGraph": Case(
        "@tf.function\ndef f(x, y):\n  if tf.reduce_sum(x) > 0:\n    x += 1\n  return x @ y",
        "f(o(4, 4), o(4, 4))", 'x="b d", y="d e", returns="b e"', "f(o(2, 3), o(3, 5))"),
    "what was behind a None": Case(
        "@tf.function(input_signature=[tf.TensorSpec([None, None])] * 2)\n"
        "def g(x, y):\n  def f(a, b):\n    return a * b\n  return f(x, y)",
        "g(o(4, 4), o(4, 1))", 'a="b d", b="b #d", returns="b d"', "g(o(2, 3), o(2, 3))"),
    "a None that was never seen": Case(
        "def f(x, y):\n  return x * y",
        "tf.function(f).get_concrete_function(*[tf.TensorSpec([None, 4])] * 2)",
        'x="#b d", y="#b d", returns="b d"', "f(o(2, 3), o(1, 3))"),
    "a call that fails does not count": Case(
        "def f(x, y): return x + y",
        "f(o(4), o(4))\ntry: f(o(2), o(3))\nexcept tf.errors.InvalidArgumentError: pass",
        'x="n", y="n", returns="n"'),
    "a late call still counts": Case(
        "def f(x, y): return x + y", "for n in range(2, 40): f(o(n), o(n))\nf(o(4), o(1))",
        'x="n", y="#n", returns="n"'),
    "a parameter called where": Case(
        "def f(where): return -where", "f(o(4))", '{"where": "n"}, returns="n"'),
    "a generator": Case("def f(x): yield x", "list(f(o(4)))", None),
    "numpy alone": Case("def f(x): return x.T", "f(np.ones((4, 4)))", None),
}
# fmt: on


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case, tmp_path):
    script = tmp_path / "model.py"
    script.write_text(f"{START}{case.code}\n{case.calls}\n")
    summary = infer(script).summary
    assert contracts(script).get("f") == case.contract, summary
    other = tmp_path / "other.py"  # AutoGraph remembers a file's first text
    other.write_text(f"{script.read_text()}{case.others}\n")
    runpy.run_path(str(other))


def test_a_callee_takes_its_callers_names(tmp_path):
    script = tmp_path / "model.py"
    code = """
        def inner(z): return -z
        def outer(x):
            rows, columns = x.shape
            return inner(tf.transpose(x))
        outer(o(4, 4))
    """
    script.write_text(START + textwrap.dedent(code))
    infer(script)
    assert contracts(script)["inner"] == 'z="columns rows", returns="columns rows"'
