"""Shared names, and the levels."""

import concurrent.futures
import os
import subprocess
import sys

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, STATIC, ones, rejected, signature, traced


def test_check_shares_names_with_nothing():
    @sc.checked(x="n")
    def function(x):
        return sc.check(tf.ones(5), "n")

    assert len(function(tf.ones(2))) == 5


def test_a_failed_check_binds_nothing():
    for _ in range(2):
        scope = sc.Scope(d=3)
        with rejected("value axis 1 is 4, but d = 3"):
            scope.check(tf.ones((2, 4)), "b d")
        assert "b" not in scope
        scope.check(tf.ones((5, 3)), "b d")
        assert (scope["b"], "b" in scope) == (5, True)
        with rejected("value axis 0 is 2, but b = 5 (from value axis 0)"):
            scope.check(tf.ones(2), "b")


def test_an_earlier_broadcast_is_held_to_a_later_name(mode):
    def body(x, y):
        scope = sc.Scope()
        scope.check(x, "#n", name="x")
        return scope.check(y, "n", name="y")

    mode.run(body, *ones([1], [3]))
    with rejected("2 (from x axis 0) does not broadcast to n = 3"):
        mode.run(body, *ones([2], [3]))


def test_a_size_past_64_bits():
    NONE_DIMS.run(lambda x: sc.check(x, "n<top", top=2**63 - 1), tf.ones(1))
    with rejected("top is larger than any size"):
        NONE_DIMS.run(lambda x: sc.check(x, "n<top", top=2**63), tf.ones(1))


def test_reading_an_unbound_name():
    scope = sc.Scope(batch=2, lead=(1, 2))
    assert (scope["batch"], scope["*lead"]) == (2, (1, 2))
    with pytest.raises(KeyError, match=r"has bound bacth\. Did you mean batch"):
        scope["bacth"]
    with pytest.raises(sc.SpecError, match="nothing determines h"):
        scope.check(tf.ones(4), "h*d")


@pytest.mark.parametrize("level", ["off", "static", "shapes", "all"])
def test_sizes_are_readable_at_every_level(level, mode):
    @sc.checked(x="*b t+1 d")
    def body(x):
        scope = sc.Scope.current()
        scope.check(x, "... 2*half")
        return [tf.convert_to_tensor(scope[name]) for name in ("*b", "t", "d", "half")]

    with sc.config_context(level=level):
        sizes = mode.run(body, tf.ones((2, 3, 5, 6)))
    assert [size.numpy().tolist() for size in sizes] == [[2, 3], 4, 6, 3]
    assert {size.dtype for size in sizes} == {tf.int32}


def test_a_known_size_is_an_int():
    def body(x, y):
        scope = sc.Scope()
        scope.check((x, y), ("b t", "b"))
        assert scope["b"] == 2
        assert tf.is_tensor(scope["t"])

    traced(body, [tf.TensorSpec([None, None]), tf.TensorSpec([2])]).get_concrete_function()


def test_the_body_adds_names_to_the_check_of_its_result():
    @sc.checked(x="n", returns="m")
    def function(x, size):
        sc.Scope.current().check(tf.ones(4), "m")
        return tf.ones(size)

    for _ in range(2):
        function(tf.ones(1), 4)
        with rejected("return axis 0 is 5, but m = 4"):
            function(tf.ones(1), 5)


def test_a_function_that_raises_leaves_no_scope():
    @sc.checked(x="n")
    def function(x):
        raise KeyError(sc.Scope.current()["n"])

    for _ in range(2):
        with pytest.raises(KeyError, match="2"):
            function(tf.ones(2))
        with pytest.raises(sc.SpecError, match="only during a call"):
            sc.Scope.current()


@sc.checked(x="b t", y="b t", returns="b t")
def add(x, y):
    return x + y


def node_count(function, specs):
    graph = traced(function, specs).get_concrete_function().graph.as_graph_def()
    return len(graph.node) + sum(len(f.node_def) for f in graph.library.function)


GOOD, BAD = ones((2, 5), (2, 5)), ones((2, 5), (2, 1))


@pytest.mark.parametrize(
    ("level", "at_trace_time", "at_run_time"),
    [("off", False, False), ("static", True, False), ("shapes", True, True), ("all", True, True)],
)
def test_levels(level, at_trace_time, at_run_time):
    add(*GOOD)
    with sc.config_context(level=level):
        for run, catches in [
            (add, at_trace_time),
            (STATIC.prepare(add, BAD), at_trace_time),
            (NONE_DIMS.prepare(add, BAD), at_run_time),
        ]:
            run(*GOOD)
            if catches:
                with rejected("y axis 1 is 1, but t = 5"):
                    run(*BAD)
            else:
                run(*BAD)
        added = node_count(add, signature(GOOD)) - node_count(add.__wrapped__, signature(GOOD))
        assert (added > 0) == at_run_time


def test_a_proved_contract_adds_no_node():
    specs = [tf.TensorSpec([2, 5])] * 2
    assert node_count(add, specs) == node_count(add.__wrapped__, specs)
    unknown = [tf.TensorSpec([None, 5])]
    assert node_count(lambda x: sc.check((x, x), ("b 5", "b _")), unknown) == node_count(
        lambda x: (x, x), unknown
    )


def test_call_sites_share_one_function():
    def uses(count):
        return node_count(lambda x, y: [add(x, y) for _ in range(count)], signature(GOOD))

    assert uses(3) - uses(2) < 12


def test_a_shape_is_read_once_however_many_checks_need_it():
    def body(x, y):
        for spec in ("b t", "_ t", "b _"):
            x, y = sc.check((x, y), (spec, spec))
        return x

    function = traced(body, signature(GOOD))
    ops = function.get_concrete_function().graph.get_operations()
    assert [op.type for op in ops].count("ShapeN") == 1
    function(*GOOD)
    with rejected("value 1 axis 1 is 1, but t = 5"):
        function(*ones((2, 5), (2, 1)))


def test_what_is_known_fails_at_trace_time_in_any_order():
    specs = [tf.TensorSpec([size]) for size in (None, 3, 4)]
    function = sc.checked(xs=sc.each("n"))(lambda *xs: None)
    traced(function, specs[:2]).get_concrete_function()
    with pytest.raises(sc.ShapeError, match=r"xs\[2\] axis 0 is 4, but n = 3"):
        traced(function, specs).get_concrete_function()


def test_set_config_reaches_every_thread_and_config_context_only_its_own():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with sc.config_context(level="off"), rejected("y axis 1 is 1"):
            pool.submit(add, *BAD).result()
        sc.set_config(level="OFF ")
        try:
            pool.submit(add, *BAD).result()
        finally:
            sc.set_config(level="all")


def test_a_bad_setting_changes_nothing():
    with pytest.raises(ValueError, match=r"engine is 'stok', but must be .* Did you mean stock"):
        sc.set_config(level="off", engine="stok")
    with rejected("y axis 1 is 1"):
        add(*BAD)


def test_the_level_comes_from_the_environment():
    code = "import tfshapecheck as sc; sc.check([1], '2')"
    environment = {**os.environ, "TFSHAPECHECK_LEVEL": "off"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
