"""Subcommands. Each is a module with `add_arguments` and `execute`."""

import argparse
import atexit
import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

from eval_regression import __version__

COMMON = "common flags"


@cache
def flag_group(parser: argparse.ArgumentParser, title: str) -> "argparse._ArgumentGroup":
    return parser.add_argument_group(title)


def add_example(parser: argparse.ArgumentParser, program: str, example: str) -> None:
    if example:
        parser.description = f"{parser.description}\n\nexample:\n  {program} {example}"
        parser.formatter_class = argparse.RawDescriptionHelpFormatter


def parse_command(
    parser: argparse.ArgumentParser,
    package: str,
    commands: Mapping[str, str],
    arguments: Sequence[str],
    add_shared: Callable[[argparse.ArgumentParser], None] | None = None,
) -> tuple[ModuleType, argparse.Namespace]:
    """The chosen command and its options. Only that command is imported and set up, which keeps start-up short."""
    if add_shared and arguments and arguments[0] not in commands:
        arguments = _command_first(parser.prog, arguments, add_shared)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = [name for name in arguments[:1] if name in commands]
    for name in chosen or commands:
        summary = commands[name]
        subparser = subparsers.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if chosen:
            module = _load(f"{package}.{name}")
            flag_group(subparser, COMMON)  # so that it is listed first
            add_example(subparser, parser.prog, getattr(module, "EXAMPLE", ""))
            module.add_arguments(subparser)
            if add_shared:
                add_shared(subparser)
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        _refuse(subparsers.choices[arguments[0]], unknown)
    return module, options


def _load(name: str) -> ModuleType:
    """Modules hold no garbage. Looking for some as they load, and again at exit, takes a tenth of a short command."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.enable()


def _refuse(parser: argparse.ArgumentParser, unknown: Sequence[str]) -> None:
    import re
    from difflib import get_close_matches

    meant = get_close_matches(unknown[0], re.findall(r"--[\w-]+", parser.format_help()), n=1)
    parser.error(
        f"unrecognized arguments: {' '.join(unknown)}; " + (f"did you mean {meant[0]}?" if meant else "see --help")
    )


def _command_first(
    program: str, arguments: Sequence[str], add_shared: Callable[[argparse.ArgumentParser], None]
) -> list[str]:
    """Shared flags may stand before the command, and a flag's value may be spelled like one."""
    parser = argparse.ArgumentParser(program, add_help=False)
    add_shared(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    rest = parser.parse_known_args(arguments)[0].command
    return [*rest[:1], *arguments[: len(arguments) - len(rest)], *rest[1:]]
