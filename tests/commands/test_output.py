"""Users' text stays text in each format."""

import io
import json

import pytest

import tfshapecheck as sc
from tfshapecheck.commands import output
from tfshapecheck.core.report import Location

TEXT = "[bold]{0} 100% 长\x1b[2J\r\n::error::##[group]"
FINDING = sc.Finding("never", TEXT, Location("a,b:c.py", 3), ("x: (b, t)",), "mend it")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def plain_environment(command, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def shown(format, stream=None):
    printer = output.Printer(format, stream := stream or io.StringIO())
    printer.finding(FINDING)
    printer.document(FINDING.to_dict())
    return stream


def test_one_line_for_an_editor():
    assert shown("concise").getvalue() == (
        r"a,b:c.py:3: error: [bold]{0} 100% 长\x1b[2J\r\n::error::##[group] [never]" + "\n"
    )


def test_one_annotation_for_github():
    (line,) = shown("github").getvalue().splitlines()
    assert line.startswith("::error file=a%2Cb%3Ac.py,line=3,title=tfshapecheck%3A never::")
    assert line.count(r"100%25 长\x1b[2J%0D%0A::error::") == line.count("::error::") == 1
    assert line.endswith("fix: mend it")
    output.Printer("github", stream := io.StringIO()).lines(["::stop-commands::x ##[y]"])
    assert stream.getvalue() == ": :stop-commands::x ## [y]\n"


def test_json_is_exact():
    assert json.loads(shown("json").getvalue())["message"] == TEXT


def test_colour_only_on_a_terminal(monkeypatch):
    plain, coloured = shown("full").getvalue(), shown("full", Terminal()).getvalue()
    assert "\x1b" not in plain
    assert "\x1b[1;31merror\x1b[0m" in coloured
    assert all(r"[bold]{0} 100% 长\x1b[2J" in text for text in (plain, coloured))
    monkeypatch.setenv("NO_COLOR", "1")
    assert "31m" not in shown("full", Terminal()).getvalue()


def test_a_stream_that_cannot_hold_the_text():
    stream = shown("full", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert rb"100% \u957f" in stream.buffer.getvalue()
