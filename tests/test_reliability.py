"""Threads, tasks, memory, and text that could be mistaken for code."""

import asyncio
import concurrent.futures
import gc
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import ones, rejected, signature, traced


def test_threads_keep_their_own_scopes():
    together = threading.Barrier(4)

    @sc.checked(x="n", returns="n")
    def function(x):
        together.wait(30)
        return np.ones(sc.Scope.current()["n"])

    def work(size):
        return [len(function(np.ones(size))) for _ in range(20)]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[size] * 20 for size in range(4)]


def test_threads_can_trace_one_contract_at_once():
    function = sc.checked(x="threads t", y="threads t+1")(lambda x, y: x)
    good, together = ones((2, 3), (2, 4)), threading.Barrier(4)

    def work(_):
        together.wait(30)
        graph = traced(function, signature(good))
        graph(*good)
        with rejected("y axis 1 is 3, but t+1 = 4"):
            graph(good[0], good[0])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("level", ["all", "off"])
def test_a_task_does_not_see_the_scope_of_the_call_that_started_it(level):
    async def size():
        return sc.Scope.current()["n"]

    @sc.checked(x="n")
    async def function(x):
        assert await size() == 2
        with pytest.raises(sc.SpecError, match="only during a call"):
            await asyncio.create_task(size())

    with sc.config_context(level=level):
        asyncio.run(function(np.ones(2)))


def test_tasks_keep_their_own_config():
    async def passes(level):
        with sc.config_context(level=level):
            await asyncio.sleep(0)
            try:
                sc.check([1], "2")
            except sc.ShapeError:
                return False
            return True

    async def both():
        return await asyncio.gather(passes("off"), passes("all"))

    assert asyncio.run(both()) == [True, False]


def test_memory_is_flat_over_a_million_new_shapes():
    function = sc.checked(x="b n", y="b n+1", returns="b n")(lambda x, y: x)

    def blocks_after(sizes):
        for n in sizes:
            sc.check(function(np.empty((0, n)), np.empty((0, n + 1))), "0 n", n=n)
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after(range(1000))
    assert blocks_after(range(1000, 1_001_000)) - warm < 1000


def test_memory_is_bounded_on_the_general_path():
    def traced_after(sizes):
        for n in sizes:
            sc.check(np.empty((0, n)), f"0 {n}")  # a new spec each time
            with pytest.raises(sc.ShapeError):
                sc.check(np.empty((0, n)), "n 1+2*n", n=0)
        gc.collect()
        return sys.getallocatedblocks()

    full = traced_after(range(2, 4500))
    assert traced_after(range(4500, 6000)) - full < 3000


def test_a_long_lived_scope_does_not_grow():
    scope, sizes = sc.Scope(), []
    tracemalloc.start()
    try:
        for _ in range(2):
            for _ in range(1000):
                scope.check(np.ones((2, 1)), "b #n")
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 50_000


def test_a_graph_is_freed_with_its_function():
    @sc.checked(x="b ~t", y=sc.Spec("b t2>=1", values=sc.finite), returns="b _")
    def function(x, y):
        return y * tf.cast(sc.Scope.current()["b"], tf.float32)

    arguments = tf.ragged.constant([[1.0], []]), tf.ones((2, 2))
    compiled = traced(function, signature(arguments))
    compiled(*arguments)
    graph = weakref.ref(compiled.get_concrete_function().graph)
    del compiled
    gc.collect()
    assert graph() is None


def test_no_checked_value_is_kept():
    x = np.ones(2)
    sc.checked(v={"k": "n"}, returns=lambda v: "n")(lambda v: v["k"])({"k": x})
    sc.Scope().check(x, "n")
    alive = weakref.ref(x)
    del x
    assert alive() is None


@pytest.mark.parametrize("key", ["{0} {x}", "%s 100%", "名前", "a'b\"c", "'); raise SystemExit #"])
def test_keys_stay_text(key, mode):
    function = sc.checked(v={key: "größe größe"})(lambda v: v[key])
    for _ in range(2 if mode.name == "eager" else 1):
        mode.run(lambda x: function({key: x}), tf.ones((2, 2)))
    with rejected("größe") as caught:
        mode.run(lambda x: function({key: x}), tf.ones((2, 3)))
    if not mode.xla:  # whose op names are ASCII. TensorFlow's Assert escapes quotes.
        assert key in str(caught.value).replace("\\", "")


def test_parameters_may_have_any_name():
    @sc.checked(größe="n", type="n", slots="n", a0="n", c0="n", function="n", self="n")
    def function(größe, type, slots, a0, *, c0, function, self):
        return größe

    x = np.ones(2)
    for _ in range(2):
        assert function(x, x, x, x, c0=x, function=x, self=x) is x
        with rejected("self axis 0 is 1, but n = 2 (from größe axis 0)"):
            function(x, x, x, x, c0=x, function=x, self=x[:1])


def test_huge_specs_are_refused_quickly_under_a_memory_cap():
    script = """
import re, resource, time, tfshapecheck as sc
sc.check, sc.checked  # which imports them
in_use = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28,) * 2)
nest = loop = []
for _ in range(10**5):
    nest = [nest]
loop = [loop]
loop.append(loop)
texts = ["n " * 10**7, "(" * 1999, "9" * 1999, "n**9999999", "n+" * 999 + "n",
         "{" + "(" * 1990 + "}",
         "{x" + "[-" * 900 + "}", "{" + "-" * 1990 + "1}", "n ((((n**8)**8)**8)**8)**8"]
for spec in [*texts, nest, loop]:
    for use in (lambda: sc.checked(x=spec)(lambda x: x), lambda: sc.check(0, spec)):
        start = time.process_time()
        try:
            use()
        except sc.SpecError:
            assert time.process_time() - start < 1
        else:
            raise AssertionError(spec[:20])
"""
    if sys.platform != "linux":
        pytest.skip("reads its size from /proc")
    subprocess.run([sys.executable, "-c", script], check=True)
