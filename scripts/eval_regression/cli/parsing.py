"""Subcommands and their help. The module of the command NAME has `add_NAME` and `execute_NAME`."""

import argparse
import atexit
import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module

from eval_regression import __version__

COMMON = "common flags"
_Adder = Callable[[argparse.ArgumentParser], None]

Commands = Mapping[str, Mapping[str, tuple[str, str, str]]]
"""Under the headings of the help, each command's module, summary and example."""


class Rare(str):
    """The help of a flag that few people need."""


class _ShortHelp(argparse.RawDescriptionHelpFormatter):
    def add_argument(self, action: argparse.Action) -> None:
        if not isinstance(action.help, Rare):
            super().add_argument(action)


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(_whole_help(parser), end="")
        parser.exit()


def shorten_help(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = _ShortHelp
    parser.add_argument("--help-all", action=_HelpAll, nargs=0, help="also show the flags that fewer people need")


def _whole_help(parser: argparse.ArgumentParser) -> str:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return parser.format_help()


@cache
def flag_group(parser: argparse.ArgumentParser, title: str) -> "argparse._ArgumentGroup":
    return parser.add_argument_group(title)


def describe(parser: argparse.ArgumentParser, summary: str, example: str) -> None:
    shown = f"\n\nexample:\n  {parser.prog} {example}" if example else ""
    parser.description = f"{summary[0].upper()}{summary[1:]}{shown}"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter


def parse_command(
    parser: argparse.ArgumentParser, groups: Commands, arguments: Sequence[str], add_shared: _Adder | None = None
) -> tuple[Callable[..., int], argparse.Namespace]:
    """The chosen command and its options. Only that command is imported and set up, which keeps start-up short."""
    commands = {name: command for group in groups.values() for name, command in group.items()}
    for heading, group in groups.items():
        rows = "".join(f"\n  {name:<10}{summary}" for name, (_, summary, _) in group.items())
        parser.description = f"{parser.description}\n\n{heading}:{rows}"
    if add_shared and arguments and arguments[0] not in commands:
        arguments = _command_first(parser.prog, arguments, add_shared)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", help=argparse.SUPPRESS, prog=parser.prog)
    parser.usage = "%(prog)s COMMAND [flags]"
    chosen = [name for name in arguments[:1] if name in commands]
    for name in chosen or commands:
        subparser = subparsers.add_parser(name)
        if chosen:
            module, summary, example = commands[name]
            add_own, execute = _load(f"eval_regression.cli.{module}", name)
            flag_group(subparser, COMMON)  # so that it is listed first
            describe(subparser, f"{summary}.", example)
            add_own(subparser)
            if add_shared:
                add_shared(subparser)
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        _refuse(subparsers.choices[arguments[0]], unknown)
    return execute, options


def _load(module: str, name: str) -> list[Callable[..., int]]:
    """Modules hold no garbage. Looking for some as they load, and again at exit, takes a tenth of a short command."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return [getattr(import_module(module), f"{verb}_{name}") for verb in ("add", "execute")]
    finally:
        gc.enable()


def _refuse(parser: argparse.ArgumentParser, unknown: Sequence[str]) -> None:
    import re
    from difflib import get_close_matches

    meant = get_close_matches(unknown[0], re.findall(r"--[\w-]+", _whole_help(parser)), n=1)
    remedy = f"did you mean {meant[0]}?" if meant else "see --help"
    parser.error(f"unrecognized arguments: {' '.join(unknown)}; {remedy}")


def _command_first(program: str, arguments: Sequence[str], add_shared: _Adder) -> list[str]:
    """Shared flags may stand before the command, and a flag's value may be spelled like one."""
    parser = argparse.ArgumentParser(program, add_help=False)
    add_shared(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    rest = parser.parse_known_args(arguments)[0].command
    return [*rest[:1], *arguments[: len(arguments) - len(rest)], *rest[1:]]
