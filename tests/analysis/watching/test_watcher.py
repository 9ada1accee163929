"""What `watch` sees, what it says, and what it leaves alone."""

import contextlib
import gc
import importlib.util
import inspect
import io
import linecache
import re
import threading
import traceback
import tracemalloc
import warnings
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tfshapecheck.analysis.stream import Stream

BUG = pytest.mark.parametrize("bug", [True, False], ids=["bug", "twin"])
MODES = {
    "eager": lambda function: function,
    "function": tf.function,
    "xla": lambda function: tf.function(function, jit_compile=True),
}


def quietly(**options):
    return sc.watch(on_finding=lambda _: None, **options)


def found(watched):
    """Each finding's kind, and the code on its line."""
    assert not watched.report.skipped
    return [(one.kind, one.source) for one in watched.report.findings]


def loss(predicted, y, bug=True):
    return tf.reduce_mean(tf.square((predicted if bug else predicted[:, 0]) - y))


IN_LOSS = [
    ("self-broadcast", linecache.getline(__file__, loss.__code__.co_firstlineno + 1).strip())
]


def data(rows=4):
    return tf.random.normal([rows, 1]), tf.random.normal([rows])


# What it sees.


@BUG
@pytest.mark.parametrize("mode", MODES)
def test_a_bug_is_told_once_when_it_is_first_seen(mode, bug):
    told, function = [], MODES[mode](loss)
    with sc.watch(on_finding=told.append) as watched:
        function(*data(), bug)
        assert len(told) == len(watched.report.findings) == bug
        function(*data(), bug), function(*data(5), bug)
    assert found(watched) == IN_LOSS * bug and told == list(watched.report.findings)
    assert watched.report.ok != bug


def test_a_function_that_was_traced_before_is_seen_by_each_watch_that_calls_it():
    function = tf.function(loss)
    function(*data())
    with quietly() as outer:
        for _ in range(2):
            with quietly() as inner:
                function(*data())
            assert found(inner) == IN_LOSS
    assert found(outer) == IN_LOSS
    with quietly() as idle:
        data()
    function(*data())
    assert not found(idle)


@BUG
def test_axes_are_followed_into_and_out_of_a_function(bug):
    kernel = tf.Variable(tf.ones([6, 1]))
    with quietly() as watched, tf.GradientTape() as tape:
        x, y = tf.ones([4, 6]), tf.ones([4])
        tape.gradient(loss(tf.function(lambda x: x @ kernel)(x), y, bug), kernel)
    assert found(watched) == IN_LOSS * bug
    assert all("x[0]" in one.message for one in watched.report.findings)


@BUG
def test_arrays_are_named_as_tensors_are(bug):
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(1)])
    features, targets = np.random.rand(8, 3), np.random.rand(8)
    with quietly() as watched:
        (model(features) if bug else model(features)[:, 0]) - targets
    assert [kind for kind, _ in found(watched)] == ["self-broadcast"] * bug
    assert all("features[0]" in one.message for one in watched.report.findings)


@BUG
@pytest.mark.parametrize("options", [{}, {"jit_compile": True}, {"run_eagerly": True}], ids=str)
def test_fit(options, bug):
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(1)])
    model.compile("sgd", lambda y, predicted: loss(predicted, y[:, 0], bug), **options)
    with quietly() as watched:
        model.fit(np.ones([8, 3]), np.ones([8, 1]), batch_size=4, verbose=0)
    assert found(watched) == IN_LOSS * bug


@BUG
def test_a_bug_inside_keras_points_at_the_users_call(bug):
    layer = keras.layers.Dense(1, "softmax" if bug else "sigmoid")
    with quietly() as watched, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Keras has a word on it too
        x = tf.ones([4, 3])
        layer(x)
    assert found(watched) == [("no-effect", "layer(x)")] * bug


@BUG
def test_the_function_of_a_dataset(bug):
    batches = tf.data.Dataset.from_tensor_slices(data(8)).batch(4, drop_remainder=True)
    with quietly() as watched:
        batches.map(lambda predicted, y: loss(predicted, y, bug))
    assert found(watched) == IN_LOSS * bug


@BUG
@pytest.mark.parametrize("mode", ["eager", "function"])
def test_replicas(mode, bug):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    with quietly() as watched:
        MODES[mode](lambda *both: strategy.run(loss, (*both, bug)))(*data())
    assert found(watched) == IN_LOSS * bug


def test_other_threads():
    with quietly() as watched:
        threads = [threading.Thread(target=loss, args=data()) for _ in range(4)]
        [one.start() for one in threads], [one.join() for one in threads]
    assert found(watched) == IN_LOSS


@BUG
def test_a_loaded_function_points_at_a_line_of_the_users(tmp_path, bug):
    module = tf.Module()
    specs = [tf.TensorSpec([None, 1]), tf.TensorSpec([None])]
    module.loss = tf.function(lambda predicted, y: loss(predicted, y, bug), specs)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    with quietly() as watched:
        loaded.loss(*data())
    assert [(one.kind, one.location.file) for one in watched.report.findings] == [
        ("self-broadcast", __file__)
    ] * bug


# Contracts.


@sc.checked(x="b t d", mask="b t")
def masked(x, mask, bug):
    return x * (tf.transpose(mask) if bug else mask)[..., None]


@sc.checked(x="b t", returns="b")
def pooled(x, bug):
    return tf.reduce_sum(x, 0 if bug else 1)


@BUG
@pytest.mark.parametrize("mode", MODES)
def test_a_contract_lends_its_names(mode, bug):
    cube, square = tf.ones([4, 4, 4]), tf.ones([4, 4])
    for function, arguments in ((masked, (cube, square)), (pooled, (square,))):
        function(*arguments, bug), function(*arguments, bug)  # so that it has a shortcut
        with quietly() as watched:
            MODES[mode](function)(*arguments, bug)
        said = [one.message for one in watched.report.findings]
        assert ["only when b = t" in one for one in said] == [True] * bug
        assert not watched.report.skipped


def test_a_contracts_names_end_with_its_call():
    @sc.checked(x="n m")
    def fails(x):
        raise KeyError

    with quietly() as watched:
        square = tf.ones([4, 4])
        with contextlib.suppress(KeyError):
            fails(square)
        square + tf.transpose(square)
    assert not found(watched)


def test_a_contract_can_say_that_a_square_is_meant():
    told = []
    with sc.watch(on_finding=told.append):
        sc.checked(a="n 1", b="n", returns="n n")(lambda a, b: a - b)(*data())
        assert not told
        sc.checked(a="n 1", b="n")(lambda a, b: a - b)(*data())
    assert [one.kind for one in told] == ["self-broadcast"]


# Errors that TensorFlow raises.


def project(x, width):
    hidden = x @ tf.ones([6, 5])
    other = tf.tile(x[:, :1], [1, width])
    return hidden + other


@pytest.mark.parametrize("mode", [*MODES, "unknown sizes"])
def test_a_shape_error_tells_where_both_sizes_came_from(mode):
    def function():
        if mode in MODES:
            return MODES[mode](project)
        return tf.function(project, [tf.TensorSpec([None, None]), tf.TensorSpec([], tf.int32)])

    x = tf.ones([4, 6])
    with (
        pytest.raises((ValueError, tf.errors.InvalidArgumentError)) as raised,
        quietly() as watched,
    ):
        function()(x, 3)
    assert found(watched) == [("never", "return hidden + other")]
    text, first = watched.report.findings[0].text(), project.__code__.co_firstlineno
    assert "x[0]" in text and f"{first + 1}" in text and f"{first + 2}" in text
    assert "compat/watching" not in "".join(traceback.format_exception(raised.value))
    with quietly() as watched:
        function()(x, 5)
    assert not found(watched)


def test_an_error_of_keras_shows_the_tensors_on_its_line():
    layer = keras.layers.Dense(2)
    layer.build((None, 3))
    with pytest.raises(ValueError, match="incompatible"), quietly() as watched:
        x = tf.ones([4, 5])
        hidden = tf.tanh(x)
        layer(hidden)
    assert found(watched) == [("never", "layer(hidden)")]
    assert "hidden is (x[0]=4, x[1]=5)" in watched.report.findings[0].details


@pytest.mark.parametrize("mode", MODES)
def test_an_error_that_is_handled_or_not_about_shapes_is_no_finding(mode):
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"), quietly() as watched:
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
            MODES[mode](project)(tf.ones([4, 6]), 3)
        tf.debugging.check_numerics(tf.constant([np.nan]), "x")
    assert not found(watched)


# What it says.


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, KeyError])
def test_a_finding_is_printed_at_once_and_in_a_summary(ending, capsys):
    with contextlib.suppress(KeyboardInterrupt, KeyError), sc.watch():
        with contextlib.redirect_stderr(io.StringIO()) as own:
            loss(*data())
        first = capsys.readouterr()
        if ending:
            raise ending
    assert first.err.startswith("tfshapecheck: ") and "broadcasts against itself" in first.err
    last = capsys.readouterr()
    assert "summary: 1 error" in last.err and "[self-broadcast]" in last.err
    assert not (first.out or last.out or own.getvalue())
    with sc.watch():
        loss(*data(), bug=False)
    assert capsys.readouterr() == ("", "")


def test_findings_can_be_silenced():
    with quietly(ignore=["self-broadcast"]) as by_kind:
        loss(*data())
    with quietly() as by_comment:
        predicted, y = data()
        predicted - y  # tfshapecheck: ignore[self-broadcast]
    for watched in (by_kind, by_comment):
        assert not found(watched) and len(watched.report.silenced) == 1


@pytest.mark.parametrize("folder", ["site-packages", "project"])
def test_an_installed_package_gets_only_errors(tmp_path, folder):
    (file := tmp_path / folder / "library.py").parent.mkdir()
    file.write_text("import tensorflow as tf\ndef f(a, b):\n    return a - b, tf.nn.softmax(a)\n")
    library = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("l", file)
    )
    spec.loader.exec_module(library)
    with quietly() as watched:
        library.f(*data())
    severities = sorted(one.severity for one in watched.report.findings)
    assert severities == ["error"] + ["warning"] * (folder == "project")


def test_a_notebook_shows_the_source_beside_its_shapes():
    with quietly() as watched:
        images = tf.ones([4, 6])
        narrow = images[:, :2] < 1  # <b>
        loss(*data())
    page = watched.report._repr_html_()
    row = next(
        one for one in page.split("<tr") if "narrow = images[:, :2] &lt; 1  # &lt;b&gt;" in one
    )
    assert "(images[0]=4, " in row and narrow.shape == (4, 2)
    assert any("[self-broadcast]" in one and "tf.square" in one for one in page.split("<tr")[1:])


def test_bad_options_are_refused():
    for options in ({"on_finding": 1}, {"batch": 0}):
        with pytest.raises(TypeError, match="must be"):
            sc.watch(**options)
    with pytest.raises(ValueError, match="kinds of finding"):
        sc.watch(ignore=["nonsense"])
    with quietly() as watched, pytest.raises(RuntimeError, match="running already"), watched:
        pass


# It only looks.


def test_results_random_numbers_and_exceptions_stay_as_they_are():
    def program():
        keras.utils.set_random_seed(1)
        options = locals()
        x = tf.nn.dropout(tf.random.normal([4, 6]), 0.5)
        y = tf.function(lambda x: x + tf.random.uniform([6]))(x)
        with pytest.raises(tf.errors.InvalidArgumentError) as raised:
            x + tf.ones([5])
        return y.numpy().tolist(), np.random.rand(), str(raised.value), list(options)

    with quietly() as watched:
        seen = program()
    assert seen == program() and not found(watched)


def test_a_fault_of_ours_is_noted_and_the_program_goes_on(monkeypatch):
    def fail(*_, **__):
        raise ZeroDivisionError("ours")

    with sc.watch(on_finding=fail) as watched:
        loss(*data())
        monkeypatch.setattr(Stream, "apply", fail)
        assert tf.function(tf.negative)(tf.constant([1.0]) + 1) == -2
    assert "on_finding" in watched.report.skipped[0]
    assert "test_watcher.py" in watched.report.skipped[1] and "ours" in watched.report.skipped[1]
    assert len(watched.report.findings) == 1


@pytest.mark.parametrize("mode", ["eager", "function", "checked"])
def test_no_tensor_is_kept_alive(mode):
    with quietly() as watched:
        x, kernel = tf.random.normal([4, 300]), tf.random.normal([300, 1])
        wrap = MODES.get(mode) or sc.checked(x="b d", returns="b 1")
        function = wrap(lambda x, kernel=kernel: tf.tanh(x @ kernel))
        y = function(x)
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            y + tf.ones([3, 3])
        references = list(map(weakref.ref, (x, kernel, y)))
        del x, kernel, y, function
        gc.collect()
        assert [one() for one in references] == [None] * 3
    assert not found(watched)


@pytest.fixture
def followed(monkeypatch):
    """The type of each op that a stream is given."""
    types, start = [], Stream.__init__

    def with_a_spy(stream, **options):
        start(stream, **options)
        stream.on_op = lambda node, *_: types.append(node.type)

    monkeypatch.setattr(Stream, "__init__", with_a_spy)
    return types


@pytest.mark.parametrize("mode", ["eager", "function"])
def test_routine_steps_are_skipped_and_new_code_is_not(mode, followed):
    kernel = tf.Variable(tf.ones([6, 1]))

    @MODES[mode]
    def step(x, y):
        with tf.GradientTape() as tape:
            value = loss(x @ kernel, y, bug=False)
        kernel.assign_sub(0.0 * tape.gradient(value, kernel))

    with quietly() as watched:
        x, y = tf.ones([4, 6]), tf.ones([4])
        for count in range(30):
            step(x, y)
            if count == 9:
                early = len(followed)
        assert 0 < early == len(followed)
        loss(x @ kernel, y)
    assert found(watched) == IN_LOSS


def test_memory_stays_flat_when_shapes_keep_changing():
    total, ours = tf.Variable(0.0), [tracemalloc.Filter(True, "*/analysis/*")]
    with quietly():
        for rows in range(2, 400):
            total.assign_add(tf.reduce_sum(tf.ones([rows, 3]) * 2.0))
            if rows == 100:
                tracemalloc.start()
        gc.collect()
        kept = tracemalloc.take_snapshot().filter_traces(ours).traces
        tracemalloc.stop()
    assert len(kept) < 30


def test_a_last_batch_that_is_as_long_as_a_table_is_no_bug():
    total = tf.Variable(0.0)
    with quietly() as watched:
        for rows in (*[8] * 5, 3):
            x = tf.ones([rows, 1])
            total.assign_add(tf.reduce_sum(tf.exp(x) - np.float32([0, 1, 2])))
    assert not found(watched)


def test_an_error_after_a_long_rest_is_explained():
    with pytest.raises(tf.errors.InvalidArgumentError), quietly() as watched:
        kernel = tf.Variable(tf.ones([3, 1]))
        for x in tf.data.Dataset.from_tensor_slices(tf.ones([53, 3])).batch(5):
            kernel.assign_sub(0 * kernel)
            tf.concat([x @ kernel, tf.zeros([5, 2]), tf.ones([5, 1])], 1)
    ((kind, _),) = found(watched)
    details = "\n".join(watched.report.findings[0].details)
    assert (
        kind == "never" and "x[0]=3 comes from" in details and "(5, 2) comes from Fill" in details
    )


def test_an_error_tells_where_a_variable_was_made():
    with pytest.raises(tf.errors.InvalidArgumentError), quietly() as watched:
        kernel, line = tf.Variable(tf.ones([5, 1])), inspect.currentframe().f_lineno
        tf.ones([4, 6]) @ kernel
    assert re.search(
        rf"\(5, 1\) comes from a variable, at .*:{line}$", watched.report.findings[0].text()
    )


@BUG
def test_data_that_no_variable_holds(bug):
    kernel, table = tf.Variable(tf.ones([3, 1])), np.ones([20, 4], "float32")
    with quietly() as watched:
        table[:5, :3] @ kernel - (table[:5, 3] if bug else table[:5, 3:])
    assert [kind for kind, _ in found(watched)] == ["self-broadcast"] * bug


def test_a_new_rank_wakes_a_line_that_has_seen_many_shapes():
    total = tf.Variable(0.0)
    with quietly() as watched:
        for rows, bug in [*((rows, False) for rows in range(2, 40)), (40, True)]:
            total.assign_add(loss(*data(rows), bug))
    assert found(watched) == IN_LOSS


class Gated(keras.layers.Layer):
    def table(self, rows, columns):
        return rows - columns

    def call(self, x, gate):
        table = self.table(tf.constant([[0.0], [1.0]]), tf.constant([0.0, 1.0]))
        return x * gate + tf.reduce_sum(table)


@BUG
def test_inside_a_layer_only_its_arguments_are_data(bug):
    with quietly() as watched:
        Gated()(tf.ones([2, 1]), tf.ones([2] if bug else [2, 1]))
    assert found(watched) == [("self-broadcast", "return x * gate + tf.reduce_sum(table)")] * bug


@pytest.mark.parametrize("by_a_tape", [True, False])
def test_a_bug_is_not_told_again_for_its_gradient(by_a_tape):
    scale = tf.Variable(1.0)

    @tf.function
    def step(images):
        with tf.GradientTape() as tape:
            planes = tf.reshape(images * scale, [2, 3, 5, 7])
            value = tf.reduce_sum(tf.tanh(planes) * tf.transpose(images, [0, 3, 1, 2]))
        return tape.gradient(value, scale) if by_a_tape else tf.gradients(value, scale)

    with quietly() as watched:
        step(tf.ones([2, 5, 7, 3]))
    assert found(watched) == [("scramble", "planes = tf.reshape(images * scale, [2, 3, 5, 7])")]
