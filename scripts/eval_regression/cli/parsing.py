"""Subcommands. Each is a module with `add_arguments` and `execute`."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

from eval_regression import __version__

COMMON = "common flags"


@cache
def flag_group(parser: argparse.ArgumentParser, title: str) -> "argparse._ArgumentGroup":
    return parser.add_argument_group(title)


def parse_command(
    parser: argparse.ArgumentParser,
    package: str,
    commands: Mapping[str, str],
    arguments: Sequence[str],
    add_shared: Callable[[argparse.ArgumentParser], None] | None = None,
) -> tuple[ModuleType, argparse.Namespace]:
    """The chosen command and its options. Only that command is imported, which keeps start-up short."""
    if add_shared and arguments and arguments[0] not in commands:
        arguments = _command_first(parser.prog, arguments, add_shared)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in commands.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in arguments[:1]:
            module = import_module(f"{package}.{name}")
            flag_group(subparser, COMMON)  # so that it is listed first
            if example := getattr(module, "EXAMPLE", ""):
                subparser.description = f"{subparser.description}\n\nexample:\n  {parser.prog} {example}"
                subparser.formatter_class = argparse.RawDescriptionHelpFormatter
            module.add_arguments(subparser)
            if add_shared:
                add_shared(subparser)
    options = parser.parse_args(arguments)
    return module, options


def _command_first(
    program: str, arguments: Sequence[str], add_shared: Callable[[argparse.ArgumentParser], None]
) -> list[str]:
    """Shared flags may stand before the command, and a flag's value may be spelled like one."""
    parser = argparse.ArgumentParser(program, add_help=False)
    add_shared(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    rest = parser.parse_known_args(arguments)[0].command
    return [*rest[:1], *arguments[: len(arguments) - len(rest)], *rest[1:]]
