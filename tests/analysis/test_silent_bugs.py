"""Bugs in code with no contract: found with names, with unknown sizes and with fixed ones."""

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.analysis.silent_bugs import BUGS, QUIET

SIZES = {
    "named": lambda program: program.specs,
    "unknown": lambda program: list(map(tf.TensorSpec, program.unknown_shapes())),
    "fixed": lambda program: list(map(tf.TensorSpec, program.shapes)),
}


def verified(program, sizes, *flags):
    return sc.verify(tf.function(program.function, autograph=False), *SIZES[sizes](program), *flags)


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("name", BUGS)
def test_bug_and_its_twin(name, sizes):
    program = BUGS[name]
    twin, report = (verified(program, sizes, bug) for bug in (False, True))
    assert not twin.findings, twin
    (finding,) = report.findings
    crashes = program.crashes and sizes == "fixed"
    assert finding.kind == (program.kind_on_the_example if sizes == "fixed" else program.kind), (
        report
    )
    assert finding.line.startswith("silent_bugs.py:")
    assert crashes or (finding.details and finding.fix)
    if sizes == "named":
        assert finding.severity == program.severity


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("name", QUIET)
def test_correct_code(name, sizes):
    report = verified(QUIET[name], sizes)
    assert not report.findings, report


def kinds(function, *specs, **options):
    return [(one.kind, one.severity) for one in sc.verify(function, *specs, **options).findings]


def specs(*shapes):
    return list(map(tf.TensorSpec, shapes))


@pytest.mark.parametrize(("rows", "severity"), [(4, "error"), (None, "warning")])
def test_a_self_broadcast_is_an_error_where_the_sizes_are_known_to_be_one(rows, severity):
    function = BUGS["column_minus_vector"].function
    shapes = specs([rows, 6], [6, 1], [rows])
    assert kinds(function, *shapes, True) == [("self-broadcast", severity)]


def test_which_axis_is_the_batch():
    def joined(x):
        return tf.concat([x, tf.ones([1, 1, 6])], 1)

    for name in ("b", "B", "batch"):
        assert kinds(joined, f"{name} t 6") == [("pinned", "error")]
    assert kinds(joined, "rows t 6") == [("pinned", "warning")]
    assert kinds(joined, "rows t 6", batch="rows") == [("pinned", "error")]
    assert not kinds(joined, "rows t 6", batch="t")
    assert not kinds(lambda x: tf.nn.softmax(x, 0), "t b")
    assert kinds(lambda x: tf.nn.softmax(x, 1), "t b") == [("mixes-examples", "warning")]
    run = sc.checked(x="*b 6")(lambda x: x + tf.ones([8, 6]))
    assert kinds(run, *specs([None, 6])) == [("pinned", "error")]
    model = keras.Sequential([keras.Input([None, 6]), keras.layers.Lambda(joined)])
    assert kinds(model) == [("pinned", "error")]


def test_a_mask_against_a_contract():
    @sc.checked(scores="b h t t", mask="b 1 1 t")
    def attend(scores, mask):
        return scores + mask

    (finding,) = sc.verify(lambda s, m: attend(s, m[:, None, :, None]), "b h t t", "b t").findings
    assert (finding.kind, finding.severity) == ("pinned", "error")
    assert finding.message.endswith("holds only when t = 1")
    assert not kinds(lambda s, m: attend(s, m[:, None, None, :]), "b h t t", "b t")


def test_a_named_size_that_a_broadcast_fixes():
    assert kinds(lambda x: x * tf.ones([3]), "b 3 h w") == [("pinned", "warning")]
    assert not kinds(lambda x: x * tf.ones([3, 1, 1]), "b 3 h w")
    report = sc.verify(lambda x: x * tf.ones([3]), "b h w c")
    assert not report.findings
    assert [one.condition for one in report.requires] == ["c == 1 or c == 3"]


@pytest.mark.parametrize("n", [None, 9])
def test_scores_that_are_not_gathered_with_their_boxes(n):
    @sc.checked(boxes="n 4", scores="n", returns=("k 4", "k"))
    def detect(boxes, scores, bug):
        kept = tf.image.non_max_suppression(boxes, scores, 5)
        return tf.gather(boxes, kept), scores if bug else tf.gather(scores, kept)

    assert [one[1] for one in kinds(detect, *specs([n, 4], [n]), True)] == ["error"]
    assert not kinds(detect, *specs([n, 4], [n]), False)


@pytest.mark.parametrize("size", [None, 3])
def test_a_contract_on_a_lambda(size):
    contract, shapes = sc.checked(q="b t d", k="b s d"), specs([size] * 3, [size] * 3)
    assert kinds(contract(lambda q, k: q @ k), *shapes) == [("coincidence", "error")]
    assert not kinds(contract(lambda q, k: tf.matmul(q, k, transpose_b=True)), *shapes)


def test_names_outlast_the_update_of_a_cache():
    @sc.checked(cache="b s d", new="b 1 d", returns="b s d")
    def update(cache, new, bug):
        cache = keras.ops.slice_update(cache, [0, 2, 0], new)
        return cache[:, 1:] if bug else cache

    (finding,) = sc.verify(update, "b s d", "b 1 d", True).findings
    assert "return axis 1 is s-1" in finding.message
    assert not kinds(update, "b s d", "b 1 d", False)


def test_no_clause_is_blamed_for_an_op_that_was_not_followed():
    @sc.checked(x="b s d", returns="b s d")
    def opaque(x):
        y = tf.ensure_shape(tf.numpy_function(lambda array: array, [x], x.dtype), [None] * 3)
        return tf.concat([y[:, 1:], x[:, :1]], 1)

    assert not kinds(opaque, "b s d")


def test_a_check_may_pin_down_a_loose_run():
    @sc.checked(x="*q d", y="*r d")
    def loose(x, y):
        sc.check((x, y), ("n n d", "n 2*n d"))
        return x + tf.transpose(x, [1, 0, 2])

    assert not kinds(loose, *specs([None] * 3, [None] * 3))


def test_requirements():
    def upsampled(x):
        return x + tf.repeat(x[:, ::2], 2, axis=1)

    def pyramid(x):
        levels = [x]
        for _ in range(5):
            levels.append(tf.nn.max_pool2d(levels[-1], 2, 2, "SAME"))
        top = levels.pop()
        for level in reversed(levels):
            top = tf.concat([level, tf.image.resize(top, 2 * tf.shape(top)[1:3])], -1)
        return top

    report = sc.verify(upsampled, "b h 8")
    assert not report.findings
    (one,) = report.requires
    assert one.condition == "h % 2 == 0 or h == 1"
    assert one.location.line == upsampled.__code__.co_firstlineno + 1
    assert list(map(str, sc.verify(pyramid, "b h w 3").requires)) == ["h % 32 == 0", "w % 32 == 0"]
    assert list(map(str, sc.verify(lambda x: x @ tf.ones([8, 2]), "b d").requires)) == ["d == 8"]
    assert not sc.verify(upsampled, "b 6 8").requires


def test_a_failure_is_traced_back_to_the_reshape_that_multiplied_the_rows():
    def loss(x, y, width):
        flat = tf.reshape(x, [-1, width])
        return tf.ensure_shape(flat, [None, width]) @ tf.ones([width, 1]) - y

    (finding,) = sc.verify(loss, "b 8 8", "b 1", 16).findings
    assert finding.message.startswith("this makes b*4 rows")
    assert finding.location.line == loss.__code__.co_firstlineno + 1
    assert not kinds(loss, "b 8 8", "b 1", 64)


def test_a_finding_explains_itself():
    text = (
        sc.verify(BUGS["column_minus_vector"].function, "b 6", "6 1", "b", True).findings[0].text()
    )
    for part in ("Sub of (b, 1) and (b,)", "x @ w - ", "b comes from axis 0 of", "tf.squeeze"):
        assert part in text
