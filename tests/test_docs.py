"""The manual's examples and the scripts in examples/ run, and say what the manual shows.

The python blocks of a page run in order, in one namespace. A text block right after one is its
output; if it starts with an exception's name, the code must raise that. `...` stands for any text.
"""

import contextlib
import doctest
import io
import pathlib
import re
import runpy

import pytest

import tfshapecheck as sc

ROOT = pathlib.Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def without_locations(text):
    return re.sub(r"\w+\.py[:_]\d+", "FILE", text).strip() + "\n"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, (code, shown) in enumerate(EXAMPLE.findall(page.read_text())):
        path = tmp_path / f"example{number}.py"
        path.write_text(code)  # AutoGraph reads source from files
        output = io.StringIO()
        try:
            with contextlib.redirect_stdout(output):
                exec(compile(code, path, "exec"), namespace)
        except Exception as error:
            if not re.search(rf"^{type(error).__name__}: ", shown, re.MULTILINE):
                raise
            output.write(f"{type(error).__name__}: {error}")
        expected, actual = without_locations(shown), without_locations(output.getvalue())
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, actual, flags), actual


def test_every_public_name_has_an_entry():
    entries = re.findall(
        r"^::: tfshapecheck\.(\w+)$", (ROOT / "docs/reference.md").read_text(), re.M
    )
    assert sorted(entries) == sorted(sc.__all__)
    assert all(getattr(sc, name) is not None for name in entries)


def test_the_quick_start_shows_the_readmes_finding_and_a_contract_in_every_mode(capsys):
    runpy.run_path(str(ROOT / "examples/quickstart.py"))
    found, _, rest = capsys.readouterr().out.partition("Now a function with a contract.\n")
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "README.md").read_text())
    assert blocks[0] == (ROOT / "examples/train.py").read_text()
    shown = f"$ {blocks[1]}{blocks[2]}...tfshapecheck: 1 error\n\n"
    assert doctest.OutputChecker().check_output(shown, found, doctest.ELLIPSIS), found
    sections = rest.split("\n\n")
    assert sections[0] == "Unchecked, the mean of ones is 5."
    assert len(sections) == 5
    for section in sections[1:]:
        assert re.search(r"mask axis 1 is\W+(1|\?)\W+but t =", section)
        assert re.search(r"contract.at.quickstart\.py.29", section)


def test_the_keras_example_catches_its_mistake_in_every_way(capsys):
    runpy.run_path(ROOT / "examples/keras_model.py")
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3
    assert all("contract at keras_model.py:" in line for line in lines)
