"""`tfshapecheck header`, and ops that are compiled with what it writes."""

import os
import pathlib
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.runtime.engines.test_native_build import command

EXAMPLE = pathlib.Path(__file__).parents[2] / "custom_ops/example"

# An op with several outputs, a size from an attribute, and shapes that only the kernel knows.
HEADS = ["Heads", "x=*b 长 d", "bias=*#b #d", "--where=d % {heads} == 0"]
HEADS += ["--returns=*b 长 {heads} d/{heads}", "--returns=长-1", "--returns=_ d", "--returns=..."]
HEADS_SOURCE = """
#include "heads_contract.h"
#include "tensorflow/core/framework/op.h"

REGISTER_OP("Heads").Input("x: float").Input("bias: float").Attr("count: int")
    .Output("a: float").Output("b: float").Output("c: float").Output("d: float")
    .SetShapeFn([](tensorflow::shape_inference::InferenceContext* context) {
      int64_t heads;
      TF_RETURN_IF_ERROR(context->GetAttr("count", &heads));
      return HeadsContract::InferShapes(context, heads);
    });

struct Heads : tensorflow::OpKernel {
  explicit Heads(tensorflow::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("count", &heads));
  }
  void Compute(tensorflow::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, HeadsContract::CheckAndAllocate(context, heads));
    context->set_output(2, context->input(0));
    context->set_output(3, context->input(1));
  }
  int64_t heads;
};
REGISTER_KERNEL_BUILDER(Name("Heads").Device(tensorflow::DEVICE_CPU), Heads);
"""

# Names that C++ cannot spell or keeps for itself, and text that could end a literal or a comment.
ODD_SIZE = '{new #"%s ??/ */ \\}'
ODD = ["Odd>Names", f"图=class\n{ODD_SIZE} ?", "int=class {头} {new}", "--where=class > {_Z}"]
ODD += ["--returns=class-3"]
ODD_SOURCE = """
#include "odd_contract.h"

REGISTER_OP("Odd>Names").Input("x: float").Input("y: float").Output("z: float")
    .SetShapeFn([](auto* context) { return OddNamesContract::InferShapes(context, 2, 3, 0); });

struct OddNames : tensorflow::OpKernel {
  using OpKernel::OpKernel;
  void Compute(tensorflow::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, OddNamesContract::Check(context, 2, 3, 0));
    if (!context->mutable_output(0)) context->set_output(0, context->input(0));
  }
};
REGISTER_KERNEL_BUILDER(Name("Odd>Names").Device(tensorflow::DEVICE_CPU), OddNames);
"""
# Ops that their headers do not fit.
MISFITS_SOURCE = """
REGISTER_OP("NoOutput").Input("x: float").Input("y: float").SetShapeFn(WarpContract::InferShapes);
REGISTER_OP("Newer").Input("x: float").Input("y: float").SetShapeFn([](auto* context) {
  return tfshapecheck::Contract("tfshapecheck 2 0 ").InferShapes(context, {});
});
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    assert command("header", *HEADS, "--output", folder / "heads_contract.h") == 0
    assert command("header", *ODD, "--output", folder / "odd_contract.h") == 0
    warp = f'#include "{EXAMPLE / "warp.cc"}"'
    (folder / "all.cc").write_text(HEADS_SOURCE + ODD_SOURCE + warp + MISFITS_SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", f"{os.environ.get('CXX') or 'c++'} -Werror=trigraphs -Werror=comment")
        assert command("build-ops", folder / "all.cc", "--output", folder / "ops.so") == 0
    return tf.load_op_library(str(folder / "ops.so"))


def inferred(op, *shapes, **attrs):
    with tf.Graph().as_default():
        inputs = [tf.compat.v1.placeholder(tf.float32, shape) for shape in shapes]
        return [str(one.shape) for one in tf.nest.flatten(op(*inputs, **attrs))]


def test_the_examples_header_is_what_its_command_writes(capsys):
    text = (EXAMPLE / "warp_contract.h").read_text()
    assert command(*shlex.split(text.splitlines()[1])[2:]) == 0
    assert capsys.readouterr().out == text


def test_warp_interpolates(ops):
    random = np.random.default_rng(0)
    image, flow = random.normal(size=(2, 4, 5, 3)), random.normal(0, 2, (2, 4, 5, 2))
    expected = np.empty_like(image)
    for b, y, x, c in np.ndindex(*image.shape):
        rows = [np.interp(x + flow[b, y, x, 1], range(5), row) for row in image[b, :, :, c]]
        expected[b, y, x, c] = np.interp(y + flow[b, y, x, 0], range(4), rows)
    np.testing.assert_allclose(ops.warp(image, flow), expected, atol=1e-5)


def test_warp_at_the_edges(ops):
    assert ops.warp(tf.ones([2, 0, 3, 1]), tf.ones([2, 0, 3, 2])).shape == (2, 0, 3, 1)
    image = tf.reshape([1.0, 2.0], [1, 1, 2, 1])
    assert ops.warp(image, tf.fill([1, 1, 2, 2], np.inf)).numpy().ravel().tolist() == [2, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Warp: flow holds a NaN"):
        ops.warp(image, tf.fill([1, 1, 2, 2], np.nan))


@pytest.mark.parametrize(
    ("flow", "says"),
    [
        ((2, 4, 5), "Warp: flow has rank 3, but must have rank 4\n  image  b h w c  (2, 4, 5, 3)"),
        ((2, 4, 1, 2), "Warp: flow axis 2 is 1, but w = 5 (from image axis 2)"),
        ((2, 4, 5, 3), "  flow   b h w 2  (2, 4, 5, 3)\n                            ^"),
    ],
)
def test_the_shape_function_and_the_kernel_reject(ops, flow, says):
    image = (2, 4, 5, 3)
    assert inferred(ops.warp, image, (2, 4, 5, 2)) == [str(image)]
    with pytest.raises(ValueError, match=re.escape(says)):
        inferred(ops.warp, image, flow)
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(says)):
        ops.warp(tf.ones(image), tf.ones(flow))  # eager execution skips the shape function


@pytest.mark.parametrize(
    ("image", "flow", "output"),
    [
        (None, None, "(None, None, None, None)"),
        (None, (2, 4, None, 2), "(2, 4, None, None)"),
        ((None, 4, None, 3), (2, None, None, None), "(2, 4, None, 3)"),
    ],
)
def test_an_output_has_what_any_input_knows(ops, image, flow, output):
    assert inferred(ops.warp, image, flow) == [output]


def test_given_sizes_and_several_outputs(ops):
    shapes = ["(None, 5, 4, 2)", "(4,)", "(None, 8)", "<unknown>"]
    assert inferred(ops.heads, (None, 5, 8), (1,), count=4) == shapes
    outputs = ops.heads(tf.ones([5, 8]), tf.ones([8]), count=4)
    assert [one.shape for one in outputs] == [(5, 4, 2), (4,), (5, 8), (8,)]


@pytest.mark.parametrize(
    ("x", "bias", "says"),
    [
        ((5, 6), (1,), "d % {heads} == 0 does not hold (d = 6 from x axis -1, {heads} = 4)"),
        ((2, 5, 8), (3, 8), "bias axes *#b are (3,), which do not broadcast to *b = (2,)"),
        ((0, 8), (8,), "output 1: 长-1 is -1, which is no size"),
    ],
)
def test_any_constraint_is_enforced(ops, x, bias, says):
    with pytest.raises(ValueError, match=re.escape(says)):
        inferred(ops.heads, x, bias, count=4)
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(says)):
        ops.heads(tf.ones(x), tf.ones(bias), count=4)


@pytest.mark.parametrize(
    ("x", "y", "says"),
    [
        ((1, 9, 1), (1, 3, 2), f"Odd>Names: 图 axis 1 is 9, but {ODD_SIZE} = 2"),
        ((1, 2, 1), (1, 9, 2), "int axis 1 is 9, but {头} = 3"),
        ((1, 2, 1), (1, 3, 9), "int axis 2 is 9, but {new} = 2"),
        ((0, 2, 1), (0, 3, 2), "class > {_Z} does not hold"),
    ],
)
def test_names_appear_as_typed(ops, x, y, says):
    assert inferred(ops.odd_names, (4, 2, 1), (4, 3, 2)) == ["(1,)"]
    with pytest.raises(ValueError, match=re.escape(says)):
        inferred(ops.odd_names, x, y)
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(says)):
        ops.odd_names(tf.ones(x), tf.ones(y))


def test_check_leaves_the_outputs_to_the_kernel(ops):
    assert ops.odd_names(tf.ones([4, 2, 1]), tf.ones([4, 3, 2])).shape == (4, 2, 1)


def test_a_size_that_would_be_negative_is_left_for_the_kernel_to_reject(ops):
    assert inferred(ops.odd_names, None, (4, 3, 2)) == ["(1,)"]
    assert inferred(ops.odd_names, None, (1, 3, 2)) == ["(None,)"]


@pytest.mark.parametrize(
    ("op", "says"),
    [("no_output", "the contract has 1 outputs, but the op has 0"), ("newer", "format version 2")],
)
def test_a_header_that_does_not_fit_its_op_is_an_error(ops, op, says):
    with pytest.raises(ValueError, match=says):
        inferred(getattr(ops, op), None, None)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["x=n"], "is not an op's name"),
        (["Op{", "x=n"], "is not an op's name"),
        (["Op", "b n"], "is not an input"),
        (["Op", "x\n*/=n"], "is not an input"),
        (["Op", "x=n//2"], "nothing determines n"),
        (["Op", "x=b ~t"], "none has a ragged axis"),
        (["Op", "x={self.width}"], "a reference is one size"),
        (["Op", "x=n", "--returns=m"], "no input determines m"),
        (["Op", "x=n", "--returns=#n"], "neither a bound nor a broadcast"),
        (["Op", "x=n", "--where=1 > 2"], "no inputs could meet this contract"),
    ],
)
def test_a_bad_contract_writes_nothing(arguments, says, tmp_path, capsys):
    output = tmp_path / "contract.h"
    assert command("header", *arguments, "--output", output) == 1
    assert says in capsys.readouterr().err
    assert not output.exists()


@pytest.mark.parametrize(
    ("arguments", "imports"), [("--help", False), ("header Op x=n", False), ("flags", True)]
)
def test_a_command_imports_tensorflow_only_if_it_needs_it(arguments, imports):
    run = [sys.executable, "-X", "importtime", "-m", "tfshapecheck", *arguments.split()]
    done = subprocess.run(run, cwd=EXAMPLE.parents[1], capture_output=True, text=True, check=True)
    assert ("tensorflow.python" in done.stderr) == imports
