"""The package's layers, and what a type checker sees of it."""

import ast
import pathlib

import mypy.api

PACKAGE = pathlib.Path(__file__).parent.parent / "tfshapecheck"
LAYERS = ["core", "spec", "rules", "inference", "runtime"]  # everything else is on top
FREE_OF_TENSORFLOW = LAYERS[:4]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def height(layer):
    return LAYERS.index(layer) if layer in LAYERS else len(LAYERS)


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0]
        for name in imports(path):
            top, below, *_ = [*name.split("."), ""]
            if top == "tfshapecheck":
                assert height(below) <= height(layer), (path, name)
            if layer in FREE_OF_TENSORFLOW:
                assert top not in ("tensorflow", "keras", "tf_keras"), (path, name)


def test_private_names_stay_in_one_folder():
    for path in PACKAGE.rglob("*.py"):
        if path.parent.name != "compat":
            assert not [n for n in imports(path) if n.startswith(("tensorflow.", "keras.src"))], (
                path
            )
            assert "__internal__" not in path.read_text(), path


def test_mypy_sees_the_original_signature(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import tfshapecheck as sc\n"
        "@sc.checked(x='n', returns=lambda x: ('n', {'a': sc.optional('n')}))\n"
        "def f(x: list[int]) -> int: return 0\n"
        "f([1])\n"
        "f('text')\n"
        "reveal_type(sc.check([1.0], 'n', n=1))\n"
    )
    config = str(PACKAGE.parent / "pyproject.toml")
    options = ["--config-file", config, "--cache-dir", str(tmp_path), "--follow-imports=silent"]
    lines = mypy.api.run([*options, str(program)])[0].splitlines()
    assert 'program.py:5: error: Argument 1 to "f" has incompatible type "str"' in lines[0]
    assert "list[float]" in lines[1].replace("builtins.", "")
    assert "Found 1 error" in lines[2]
