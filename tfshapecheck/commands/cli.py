"""The `tfshapecheck` command. Each part imports what it needs, as TensorFlow takes seconds."""

from __future__ import annotations

import argparse
import json
import pathlib
import sys
from collections.abc import Callable
from typing import NamedTuple

from tfshapecheck import importing
from tfshapecheck.commands import infer, programs, run, verify
from tfshapecheck.commands.errors import CommandError, UsageError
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
        raise UsageError("give both your sources and --output, or neither")
    _import_tensorflow()
    from tfshapecheck.runtime.engines.native import building

    try:
        if options.sources:
            building.compile_library(options.sources, options.output, _progress)
        print(options.output or building.build_ops(_progress, options.force))
    except building.BuildError as error:
        raise CommandError(str(error)) from error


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
    from tfshapecheck.commands import header

    text = header.generate(options.op, options.inputs, options.returns, options.where)
    if options.output:
        options.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


def _flags(_: argparse.Namespace) -> None:
    """Print, as JSON, what another build system needs to compile an op with a contract."""
    _import_tensorflow()
    from tfshapecheck.runtime.engines.native import building, flags

    try:
        building.require_platform()
    except building.BuildError as error:
        raise CommandError(str(error)) from error
    print(json.dumps({**flags.flags()._asdict(), "include": str(building.INCLUDE)}, indent=2))


COMMANDS = {
    "run": Command(run.run, run.add_arguments),
    "verify": Command(verify.verify, verify.add_arguments),
    "infer": Command(infer.infer, infer.add_arguments),
    "build-ops": Command(_build_ops, _build_ops_arguments),
    "header": Command(_header, _header_arguments),
    "flags": Command(_flags),
}


def _import_tensorflow() -> None:
    importing.quieten_tensorflow()
    importing.require_tensorflow()


def _progress(line: str) -> None:
    sys.stderr.write(f"{line}\n")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tfshapecheck")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.run.__doc__
        command.add_arguments(commands.add_parser(name, help=about, description=about))
    options: argparse.Namespace = parser.parse_args(argv[1:])
    return options


def main(options: argparse.Namespace) -> int:
    try:
        return COMMANDS[options.command].run(options) or 0
    except (SpecError, OSError, CommandError, importing.NoTensorFlowError) as error:
        print(f"tfshapecheck {options.command}: {error}", file=sys.stderr)
        return getattr(error, "status", 1)
    except KeyboardInterrupt:
        return programs.INTERRUPTED


def start() -> None:
    status = main(parse(sys.argv))
    if status == programs.INTERRUPTED:
        sys.excepthook = lambda *_: None  # all has been said
        raise KeyboardInterrupt  # so Python ends by the signal, and a shell's loop stops too
    sys.exit(status)
