"""How a report reads, and how a finding is silenced."""

import itertools
import json
import runpy

import pytest

import tfshapecheck as sc
from tfshapecheck.analysis.report import LineShape
from tfshapecheck.core.report import Location

SOURCE = """import tensorflow as tf
import tfshapecheck as sc
def loss(y, größe, unused=0):
    return tf.reduce_sum(y - größe){}
"""
COUNT = itertools.count()


@pytest.fixture
def verified(tmp_path, monkeypatch):
    """Verifies a faulty file of a project in the working folder."""
    monkeypatch.chdir(tmp_path)

    def run(comment="", settings=None, path="src/model.py", source=SOURCE, **options):
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # AutoGraph takes equal code in two files for the same function.
        source = source.replace("unused", f"unused_{next(COUNT)}")
        file.write_text(source.format(comment), "utf-8-sig", newline="\r\n")
        if settings is not None:
            (tmp_path / "pyproject.toml").write_text(settings, "utf-8-sig", newline="\r\n")
        return sc.verify(runpy.run_path(str(file))["loss"], "b", "b 1", **options)

    return run


def test_a_finding_shows_its_path_and_its_code(verified):
    report = verified("  # <b>")
    (finding,) = report.findings
    assert (type(report), type(finding)) == (sc.Report, sc.Finding)
    assert finding.line == "model.py:4"
    assert str(finding).startswith("src/model.py:4: error: Sub of")
    assert "> return tf.reduce_sum(y - größe)" in str(report)
    assert "# &lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    data = json.loads(report.to_json())
    assert data == report.to_dict()
    assert (data["findings"][0]["place"], data["outputs"]) == ("src/model.py:4", ["()"])


TABLE = "[tool.tfshapecheck]\n"
BY_PATH = "[tool.tfshapecheck.per-file-ignores]\n"


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("ignore", "{}"),
        ("comment", "  # noqa # tfshapecheck: ignore[pinned, {}]"),
        ("comment", " + (\n        0)  # tfshapecheck: ignore[{}]"),
        ("settings", TABLE + "ignore = ['{}']"),
        *(("settings", BY_PATH + f"'{path}' = ['{{}}']") for path in ("src/*.py", "./src/", "m*")),
    ],
)
def test_silencing(verified, key, text):
    report = verified(**{key: text.format("self-broadcast")})
    assert (report.ok, report.findings, len(report.silenced)) == (True, (), 1)
    assert "self-broadcast" in report.text(full=True)
    assert not verified(**{key: text.format("squeeze")}).ok
    with pytest.raises(ValueError, match="names 'sqeeze', but the kinds of finding are"):
        verified(**{key: text.format("sqeeze")})


def test_what_is_ignored_elsewhere_is_reported(verified):
    assert verified("  # tfshapecheck: ignore").ok
    assert not verified(' + len("# tfshapecheck: ignore")').ok
    assert not verified("\n    # tfshapecheck: ignore\n    pass  # tfshapecheck: ignore").ok
    assert not verified(settings=BY_PATH + "'old/*' = ['self-broadcast']").ok


def test_a_contract_is_silenced_on_its_line(verified):
    source = SOURCE.replace("def loss", '@sc.checked(y="n", größe="n+1 1"){0}\ndef loss')
    source = source.replace("tf.reduce_sum(y - größe){}", "y")
    assert verified(source=source).findings[0].place == "src/model.py:3"
    assert verified("  # tfshapecheck: ignore[never]", source=source).ok


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        (TABLE + "ignore = 'never'", "must be a list of kinds"),
        (TABLE + "ignores = []", "'ignores' in .* is unknown"),
        (TABLE + "per-file-ignores = []", "must be a table of paths"),
        (TABLE + "ignore = [", "is not valid TOML"),
        ("tool.tfshapecheck = 1", "must be a table"),
    ],
)
def test_a_malformed_table(verified, settings, says):
    with pytest.raises(ValueError, match=says):
        verified(settings=settings)


def test_an_assert_in_an_installed_library_is_left_out(verified):
    source = SOURCE.replace("return tf.reduce_sum(y - größe)", "tf.debugging.assert_less(y, 1.0)")
    source += "    return y * 2\n"
    assert [one.kind for one in verified(source=source).findings] == ["untied-assert"]
    report = verified(source=source, path="site-packages/library/model.py")
    assert not report.findings
    assert [one.place for one in report.silenced] == ["library/model.py:4"]


def test_a_long_report_fits_a_screen():
    shapes = [LineShape(Location("model.py", line), "Mul", "(b,)") for line in range(1, 500)]
    report = sc.Report("model", (), shapes=shapes, outputs=["(b, t)"] * 48, skipped=["a loop"])
    assert len(str(report).splitlines()) < 40
    assert all(text in str(report) for text in ("(b, t) x48", "475 more", "skipped: a loop"))
    assert len(report.text(full=True).splitlines()) > 500
