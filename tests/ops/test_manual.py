from tests.ops.manual import PAGE, refreshed


def test_the_tables_are_those_of_the_rules():
    text = PAGE.read_text()
    assert "| `matmul` | " in text
    assert text == refreshed(text), "run `python -m tests.ops.manual`"
