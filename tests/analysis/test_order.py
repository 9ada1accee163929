"""Checks that are misplaced, and `check_order`."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import XLA_CALLS_BACK
from tfshapecheck.analysis.inspection import analyse
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph.views import LiveFunction

MATRIX = tf.TensorSpec([None, None])


@sc.checked(x="b t", y="b t", returns="b t")
def product(x, y):
    return tf.multiply(x, y, name="guarded")


def traced(function, *specs, **options):
    return tf.function(function, **options).get_concrete_function(*specs)


def said(report):
    return [(finding.kind, finding.message) for finding in report.findings]


def test_a_removed_control_edge():
    concrete = traced(product, MATRIX, MATRIX)
    assert not sc.verify(concrete).findings
    concrete.graph.get_operation_by_name("guarded")._remove_all_control_inputs()
    assert said(sc.verify(concrete)) == [
        ("order", "product: guarded does not wait for its check tfshapecheck")
    ]


def test_a_removed_edge_to_an_inline_result():
    concrete = traced(lambda x: tf.negative(sc.check(x, "n n"), name="reader"), MATRIX)
    assert not sc.verify(concrete).findings
    concrete.graph.get_operation_by_name("reader")._remove_all_control_inputs()
    assert "reader does not wait for its check tfshapecheck" in str(sc.verify(concrete))


def test_a_check_that_pruning_drops():
    concrete = traced(lambda x, y: (sc.check(x, "n n"), y)[1], MATRIX, MATRIX)
    assert not sc.verify(concrete).findings
    concrete.graph.control_outputs.clear()
    concrete.graph.outputs[0].op._remove_all_control_inputs()
    report = sc.verify(concrete)
    assert said(report) == [("order", "tfshapecheck is pruned, since nothing depends on it")]
    assert not report.ok


def test_ranks_are_checked_before_sizes():
    concrete = traced(lambda x: sc.check(x, "n n"), tf.TensorSpec(None))
    function = LiveFunction(concrete.graph)
    assert not analyse(function, "").findings
    check = function.find("tfshapecheck")
    rank, size, *_ = (node for node in check.callee(check.attr("f")).nodes if node.type == "Assert")
    size.controls = []
    assert f"{size.name} of tfshapecheck does not wait for {rank.name}" in str(
        analyse(function, "")
    )


def test_a_size_that_is_read_before_the_rank_is_checked():
    def width(x):
        return sc.check(x, "n m"), tf.shape(x)[1]

    concrete = traced(width, tf.TensorSpec(None))
    assert not sc.verify(concrete).findings
    concrete.graph.get_operation_by_name("Shape")._remove_all_control_inputs()
    assert said(sc.verify(concrete)) == [
        ("early-read", "width: a size of value is read before its rank is checked")
    ]


def test_a_discarded_result_is_no_finding():
    assert not sc.verify(lambda x: (sc.check(x, "n n"), x + 1)[1], MATRIX).findings


ASSERTS = {
    "on sizes": lambda x: tf.debugging.assert_equal(tf.shape(x)[0], 2),
    "on values": tf.debugging.assert_positive,
    "assert_shapes": lambda x: tf.compat.v1.debugging.assert_shapes([(x, ("n", "n"))]),
    "Assert": lambda x: tf.debugging.Assert(x[0, 0] > 0, ["no"]),
}


@pytest.mark.parametrize("name", ASSERTS)
def test_the_users_own_asserts(name):
    def use(x, tie):
        check = ASSERTS[name](x)
        with tf.control_dependencies([check] if tie else []):
            return x * 2

    (finding,) = sc.verify(use, MATRIX, False).findings
    assert finding.kind == "untied-assert"
    assert finding.line.startswith("test_order.py:")
    assert not sc.verify(use, MATRIX, True).findings
    compiled = tf.function(use, jit_compile=True)
    for function in (compiled, lambda x, tie: compiled(x, tie) + 1):
        assert said(sc.verify(function, MATRIX, True)) == [
            ("dropped-assert", "XLA drops this assert")
        ]


def after_a_mask(x):
    return sc.check((x[x > 0], x[x < 0]), ("n", "n"))


HIDDEN_FROM_XLA = {
    "values": (lambda x: sc.check(x, sc.Spec("n", values=sc.finite)), "XLA drops the check"),
    "an op's values": (lambda x: sc.ops.gather(x, tf.cast(x, tf.int32)), "XLA drops the check"),
    "a size from data": (after_a_mask, r"XLA cannot check value[1]"),
    "an op's size from data": (lambda x: sc.ops.add(x[x > 0], x), "XLA cannot check Add"),
    "a size in a tensor": (lambda x: sc.check(x, "n", n=tf.argmax(x)), "XLA cannot check value"),
}


@pytest.mark.parametrize("name", HIDDEN_FROM_XLA)
def test_what_xla_cannot_enforce(name):
    function, says = HIDDEN_FROM_XLA[name]
    plain = sc.verify(function, tf.TensorSpec([None]))
    assert not plain.findings
    assert "not enforced" not in [clause.status for clause in plain.contracts]
    report = sc.verify(tf.function(function, jit_compile=True), tf.TensorSpec([None]))
    assert {finding.kind for finding in report.findings} == {"not-enforced"}
    assert says in str(report)
    assert not report.contracts or report.contracts[-1].status == "not enforced"


def test_xla_enforces_sizes_that_follow_from_shapes():
    report = sc.verify(traced(product, MATRIX, MATRIX, jit_compile=True))
    assert not report.findings
    assert [clause.status for clause in report.contracts] == [
        "proved",
        "checked at run time",
        "proved",
    ]


def test_the_native_engine(native):
    function = sc.checked(x=sc.Spec("n n", values=sc.finite), returns="n n")(lambda x: x + 1)
    assert not sc.verify(function, MATRIX).findings
    compiled = sc.verify(tf.function(function, jit_compile=True), MATRIX)
    assert [finding.kind for finding in compiled.findings] == ["not-enforced"] * (
        not XLA_CALLS_BACK
    )
    status = next(one.status for one in compiled.contracts if one.spec == "its values")
    assert status == ("checked at run time" if XLA_CALLS_BACK else "not enforced")


@pytest.fixture
def ops():
    return traced(product, MATRIX, MATRIX).graph.get_operations()[:-1]  # the last comes late


def test_an_order_and_its_reverse(ops):
    sc.check_order(ops)
    sc.check_order(reversed(ops), backward=True)
    sc.check_order(ops[::2])
    with pytest.raises(ValueError, match="inversion between"):
        sc.check_order(ops, backward=True)


@pytest.mark.parametrize("pair", [("tfshapecheck", "guarded"), ("sizes", "tfshapecheck")])
def test_two_swapped_ops(ops, pair):
    first, second = ([op.name for op in ops].index(name) for name in pair)
    ops[first], ops[second] = ops[second], ops[first]
    with pytest.raises(ValueError, match=f"inversion between {pair[1]} and {pair[0]}:"):
        sc.check_order(ops)
    with pytest.raises(ValueError, match=f"inversion between {pair[0]} and {pair[1]}:"):
        sc.check_order(ops[::-1], backward=True)


def test_a_removed_edge_allows_the_swap(ops):
    check, guarded = (ops[0].graph.get_operation_by_name(n) for n in ("tfshapecheck", "guarded"))
    with pytest.raises(ValueError, match="inversion between guarded and tfshapecheck"):
        sc.check_order([guarded, check])
    private.remove_control_inputs(guarded, {check})
    sc.check_order([guarded, check])


def test_duplicates_and_tensors_are_refused(ops):
    with pytest.raises(ValueError, match="duplicate op x"):
        sc.check_order([*ops, ops[0]])
    with pytest.raises(TypeError, match=r"takes tf\.Operations"):
        sc.check_order(ops[0].outputs)
