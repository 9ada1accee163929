"""Recorded contracts, SavedModels, and the forms of a report."""

import functools
import json
import pathlib
import random

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.analysis import exported
from tests.analysis.faults import FAULTS
from tfshapecheck.analysis.exports import verify_export
from tfshapecheck.commands import cli
from tfshapecheck.inference import records
from tfshapecheck.runtime.compat import private

TESTS = pathlib.Path(__file__).parent.parent
MATRIX = tf.TensorSpec([None, None])
SAYS = "total: return axis 0 is t, the contract says b: holds only when b = t"


def marked(graph):
    return [op for op in graph.get_operations() if records.ATTRIBUTE in op.node_def.attr]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_export(version, capsys):
    assert (
        cli.main(cli.parse(["", "verify", str(TESTS / f"saved_models/contracts_{version}")])) == 1
    )
    assert f"exported.py:10: error: {SAYS}" in capsys.readouterr().out


@pytest.mark.parametrize("axis", [0, 1])
def test_an_export_as_json_and_reloaded(axis, tmp_path, capsys):
    exported.save(tmp_path, axis)
    capsys.readouterr()
    assert cli.main(cli.parse(["", "verify", str(tmp_path), "--json"])) == 1 - axis
    result = json.loads(capsys.readouterr().out)
    (function,) = result["functions"]
    assert function["name"] in ("<lambda>", "lambda")
    assert result["ok"] == function["ok"] == bool(axis)
    assert [one["message"] for one in function["findings"]] == [SAYS][axis:]
    assert [one["shape"] for one in function["contracts"]][:2] == ["(b, t)"] * 2
    assert str(TESTS).encode() not in (tmp_path / "saved_model.pb").read_bytes()
    reloaded = sc.verify(tf.saved_model.load(str(tmp_path)).serve)
    assert [one.message for one in reloaded.findings] == [SAYS][axis:]


@pytest.mark.parametrize("bug", [False, True])
def test_control_flow_in_an_export(bug, tmp_path):
    names = [
        "outputs_left_time_major",
        "swapped_only_in_a_branch",
        "time_major_mask_to_a_checked_function",
    ]
    names += ["stride_that_the_contract_lacks", "keys_split_with_the_query_length"]
    module = tf.Module()
    for name in names:
        function, specs, _ = FAULTS[name]
        serve = functools.partial(function, bug=bug)
        serve.__name__ = name
        setattr(module, name, tf.function(serve, specs))
    tf.saved_model.save(module, str(tmp_path))
    assert [bool(one.findings) for one in verify_export(str(tmp_path))] == [bug] * len(names)


def test_a_keras_export_is_reported_once(tmp_path):
    model = keras.Sequential([keras.Input([None, 2]), keras.layers.Conv1D(1, 3)])
    sc.keras.enforce(model).export(str(tmp_path))
    (report,) = verify_export(str(tmp_path))
    assert report.ok
    assert "checked at run time" in [clause.status for clause in report.contracts]


def test_a_custom_gradient_is_not_offered(tmp_path):
    module = tf.Module()
    module.serve = tf.function(tf.custom_gradient(lambda x: (x, lambda up: up * x)), [MATRIX])
    tf.saved_model.save(module, str(tmp_path))
    assert len(verify_export(str(tmp_path))) == 1


def test_a_flipped_bit_gives_a_report_or_one_line(tmp_path, capsys):
    exported.save(tmp_path, axis=1)
    path, rng, refusals = tmp_path / "saved_model.pb", random.Random(0), 0
    whole = path.read_bytes()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        capsys.readouterr()
        status = cli.main(cli.parse(["", "verify", str(tmp_path)]))
        out, err = capsys.readouterr()
        if not out:
            refusals += 1
            assert (status, err.count("\n")) == (1, 1), err
            assert err.startswith("tfshapecheck verify: "), err
    assert 30 < refusals < 300


def test_a_folder_that_is_no_export(tmp_path):
    with pytest.raises(OSError, match="SavedModel file does not exist"):
        verify_export(str(tmp_path))
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(OSError, match=r"holds no tf\.function"):
        verify_export(str(tmp_path))


def test_recording_adds_no_node_and_nothing_when_off():
    def graph(function):
        return tf.function(function).get_concrete_function(tf.TensorSpec([2, 2])).graph

    plain, checked = graph(lambda x: x + 1), graph(lambda x: sc.check(x, "n n") + 1)
    assert len(checked.get_operations()) == len(plain.get_operations())
    assert marked(checked)
    with sc.config_context(level="off"):
        assert not marked(graph(sc.checked(x="n n")(lambda x: sc.Scope(n=2).check(x, "n n"))))


def test_a_graph_that_a_session_may_have_run_is_left_alone():
    with tf.Graph().as_default() as graph:
        sc.check(tf.compat.v1.placeholder(tf.float32, [None, None]), "n n")
    assert not marked(graph)


@pytest.mark.parametrize(
    ("texts", "says"),
    [([b"3 x"], "recorded in format 3; upgrade"), ([b"2 x", b"{"], "recorded on x is damaged")],
)
def test_a_record_that_cannot_be_read(texts, says):
    concrete = tf.function(lambda x: x).get_concrete_function(MATRIX)
    assert sc.verify(concrete).ok
    private.set_texts(concrete.inputs[0].op, records.ATTRIBUTE, texts)
    with pytest.raises(sc.SpecError, match=says):
        sc.verify(concrete)


def test_statuses():
    def statuses():
        @sc.checked(
            x=sc.Spec("b t", values=sc.finite), y="b d", where="d % 2 == 0", returns="b d/2"
        )
        def half(x, y):
            return y[:, ::2]

        return [(one.value, one.status) for one in sc.verify(half, MATRIX, MATRIX).contracts]

    values = ["x", "x", "y", "where", "return"]
    later = "checked at run time"
    assert statuses() == list(zip(values, ["proved", later, later, later, "proved"], strict=True))
    with sc.config_context(level="static"):
        assert [status for _, status in statuses()] == ["proved", *["not enforced"] * 4]


def test_html_escapes_the_users_text():
    report = sc.verify(lambda x: sc.check(x, "n n", name="<script>"), "b t")
    page = report._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") >= 2  # in the finding, and in the table
    assert json.loads(report.to_json())["findings"][0]["kind"] == "coincidence"
