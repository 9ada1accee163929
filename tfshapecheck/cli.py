"""The `tfshapecheck` command. Each part imports what it needs, as TensorFlow takes seconds."""

from __future__ import annotations

import argparse
import json
import os
import pathlib
import sys
from collections.abc import Callable
from typing import NamedTuple

from absl import app
from absl.flags import argparse_flags

from tfshapecheck.core.errors import SpecError


class Command(NamedTuple):
    """`run`'s docstring is the help. What it returns is the exit status."""

    run: Callable[[argparse.Namespace], int | None]
    add_arguments: Callable[[argparse.ArgumentParser], None] = lambda _: None


def _build_ops_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", type=pathlib.Path, help="C++ files of your own ops")
    parser.add_argument("--output", type=pathlib.Path, help="the library to make of them")
    parser.add_argument("--force", action="store_true", help="build even if the cache has it")


def _build_ops(options: argparse.Namespace) -> None:
    """Compile the native engine, or your own ops, for the installed TensorFlow."""
    if bool(options.sources) != bool(options.output):
        raise app.UsageError("give both your sources and --output, or neither", exitcode=2)
    from tfshapecheck.runtime.engines.native import building

    try:
        if options.sources:
            building.compile_library(options.sources, options.output, _progress)
        print(options.output or building.build_ops(_progress, options.force))
    except building.BuildError as error:
        raise app.UsageError(str(error)) from error


def _header_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", help="the op's name, such as Warp")
    parser.add_argument(
        "inputs", nargs="*", metavar="NAME=SPEC", help="each input in order, as in 'image=b h w c'"
    )
    parser.add_argument(
        "--returns", action="append", default=[], metavar="SPEC", help="once for each output"
    )
    parser.add_argument(
        "--where", action="append", default=[], metavar="COMPARISON", help="as in 'h >= 2'"
    )
    parser.add_argument("--output", type=pathlib.Path, help="by default, standard output")


def _header(options: argparse.Namespace) -> None:
    """Turn a contract into a C++ header for your own op's shape function and kernel."""
    from tfshapecheck import header

    text = header.generate(options.op, options.inputs, options.returns, options.where)
    if options.output:
        options.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


def _flags(_: argparse.Namespace) -> None:
    """Print, as JSON, what another build system needs to compile an op with a contract."""
    from tfshapecheck.runtime.engines.native import building, flags

    print(json.dumps({**flags.flags()._asdict(), "include": str(building.INCLUDE)}, indent=2))


def _verify_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", help="the folder of a SavedModel")
    parser.add_argument("--json", action="store_true", help="print the reports as JSON")


def _verify(options: argparse.Namespace) -> int:
    """Find shape bugs in a SavedModel, without running it. Exits with 1 on an error."""
    if os.path.isfile(options.directory):
        raise app.UsageError(
            f"{options.directory} is a file. Give the folder that tf.saved_model.save, "
            "or a Keras model's export, has written."
        )
    from tfshapecheck.analysis.exports import verify_export

    reports = verify_export(options.directory)
    ok = all(report.ok for report in reports)
    if options.json:
        print(json.dumps({"ok": ok, "functions": [one.to_dict() for one in reports]}, indent=2))
    else:
        print("\n\n".join(map(str, reports)))
    return 0 if ok else 1


COMMANDS = {
    "build-ops": Command(_build_ops, _build_ops_arguments),
    "header": Command(_header, _header_arguments),
    "flags": Command(_flags),
    "verify": Command(_verify, _verify_arguments),
}


def _progress(line: str) -> None:
    sys.stderr.write(f"{line}\n")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(prog="tfshapecheck")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.run.__doc__
        command.add_arguments(commands.add_parser(name, help=about, description=about))
    options: argparse.Namespace = parser.parse_args(argv[1:])
    return options


def main(options: argparse.Namespace) -> int:
    try:
        return COMMANDS[options.command].run(options) or 0
    except (SpecError, OSError, app.UsageError) as error:
        print(f"tfshapecheck {options.command}: {error}", file=sys.stderr)
        return getattr(error, "exitcode", 1)


def run() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # its notes on devices would bury ours
    app.run(main, flags_parser=parse)
