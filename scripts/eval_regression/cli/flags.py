"""The flags that several commands share, and their defaults from the config file."""

import argparse
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.cli.parsing import COMMON, flag_group
from eval_regression.config import read_config
from eval_regression.errors import InputError


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def number(low: float, high: float = math.inf, *, closed: bool = False) -> Callable[[str], float]:
    """A number between two bounds, which it may equal if the range is `closed`."""

    def parse(text: str) -> float:
        value = float(text) if re.fullmatch(r"[0-9]*\.?[0-9]+(e-?[0-9]{1,2})?", text) else math.nan
        if not (low <= value <= high if closed else low < value < high):
            bounds = f"{'from' if closed else 'above'} {low:g}" + (f" up to {high:g}" if high < math.inf else "")
            raise argparse.ArgumentTypeError(f"expected a number {bounds}, not {text!r}")
        return value

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"expected {' or '.join(choices)}, not {text!r}")
        return text

    return parse


def _runner(text: str) -> str:
    from eval_regression.runners.kinds import RUNNERS

    return one_of(*RUNNERS)(text)


def _findings(text: str) -> str:
    for word in text.split(","):
        one_of("regression", "suspect", "untested", "no-effect")(word.strip())
    return text


def _percent(text: str) -> float:
    return number(0, closed=True)(text.removesuffix("%"))


def _tools(text: str) -> str:
    if not re.match("[A-Z]|mcp__", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a tool such as Bash; put the target before this flag")
    return text


def _file(text: str) -> Path:
    """Refused now, and not after the trials are paid for."""
    path = Path(text)
    existing = next(filter(os.path.exists, (path, *path.absolute().parents)))
    if existing.is_dir() == (existing is path):
        obstacle = "a folder" if existing is path else f"below the file {existing}"
        raise argparse.ArgumentTypeError(f"{text!r} is {obstacle}; name a file to write")
    return path


@dataclass(frozen=True)
class Flag:
    help: str
    metavar: str | None = None
    """None for a switch."""
    parse: Callable[[str], Any] = str
    repeats: bool = False
    in_config: bool = True
    per_target: bool = False
    """In the config file, this switch may name the targets for which it is on."""


FLAGS = {
    "base": Flag("the commit to compare with (default HEAD)", "REF"),
    "evals": Flag("a suite to use instead of the target's own", "PATH", in_config=False),
    "case": Flag("only cases whose id or name matches; may be repeated", "GLOB", repeats=True, in_config=False),
    "tag": Flag("only cases with this tag or category; may be repeated", "TAG", repeats=True, in_config=False),
    "depth": Flag("stop the agent at its first decision, or let it finish", "decide|full", one_of("decide", "full")),
    "workspace": Flag("where results and the trial cache go", "DIR"),
    "wide": Flag("select every target that would be given a changed file, even if it does not point at it"),
    "runs": Flag("first runs of each case on each version (default 1)", "N", count),
    "no-confirm": Flag("believe every change of result, with no further runs"),
    "thorough": Flag("spend about three times the runs, to find partial breaks"),
    "alpha": Flag("the highest chance of a false alarm (default 0.05)", "P", number(0, 1)),
    "confirm-improvements": Flag("test improvements with further runs, as regressions are tested"),
    "max-cost-increase": Flag("exit 1 if a run costs this much more than before", "PERCENT", _percent),
    "fail-on": Flag("also exit 1 on any of suspect,untested,no-effect", "WHAT", _findings, repeats=True),
    "draft": Flag("test each change that a model finds in the edit, on a case that it drafts"),
    "intent": Flag(
        "what the edit is meant to do (default: the commit messages since the base)", "TEXT", in_config=False
    ),
    "refactor": Flag("no change in behaviour is meant", in_config=False),
    "draft-cases": Flag("draft at most this many cases (default 5, or 8 for init)", "N", count),
    "draft-command": Flag("run this as the drafter: JSON on stdin and stdout", "CMD"),
    "old-model": Flag("compare this model with --model, on the same version", "MODEL", in_config=False),
    "no-record": Flag("add nothing to the history of agent-eval-trend"),
    "fresh": Flag("use no cached trial", in_config=False),
    "jobs": Flag("trials at once (default 8, or 24 subagents)", "N", count),
    "timeout": Flag("seconds for one trial (default 1800; less once a case's times are known)", "S", number(0)),
    "max-cost-usd": Flag("start no trial once this much is spent, judge included", "USD", number(0)),
    "ask-above-usd": Flag("with no budget, ask before spending more (default 10)", "USD", number(0, closed=True)),
    "max-runs": Flag("start at most this many trials", "N", count),
    "max-seconds": Flag("then pause; the same command goes on", "S", number(0)),
    "model": Flag("the agent's model (default sonnet)", "MODEL"),
    "judge-model": Flag("the judge's model (default sonnet)", "MODEL"),
    "allow-tools": Flag("tools to grant, such as Bash or 'Bash(git *)'", "TOOL", _tools, repeats=True, in_config=False),
    "sandbox": Flag("grant Bash in a sandbox (the default for a project, or a skill with scripts)", per_target=True),
    "no-sandbox": Flag("use no sandbox, so that trials run only commands that read", in_config=False),
    "scaffold": Flag("run the suite's own commands and scaffold scripts, and a project's hooks", in_config=False),
    "runner": Flag("who runs the trials, such as claude or, inside Claude Code, subagents", "NAME", _runner),
    "claude": Flag("the claude program", "PATH"),
    "command": Flag("run this as the agent: prompt on stdin, answer on stdout", "CMD"),
    "judge-command": Flag("run this as the judge: JSON on stdin and stdout", "CMD"),
    "steps": Flag("for the slash commands: print one step, and go on with `next`", in_config=False),
    "dry-run": Flag("print the planned runs and their likely cost, and run nothing", in_config=False),
    "junit": Flag("also write the result as JUnit XML", "FILE", _file, in_config=False),
    "sarif": Flag("also write the findings as SARIF, at the guilty lines", "FILE", _file, in_config=False),
    "markdown": Flag("also write a comment for a pull request", "FILE", _file, in_config=False),
    "reports": Flag("also write those three files for each target, in this folder", "DIR", Path, in_config=False),
    "json": Flag("print one JSON document", in_config=False),
}
_COMMON_FLAGS = ("base", "draft", "intent", "case", "dry-run", "max-cost-usd", "sandbox", "json")
_PICKING_TRIALS = (
    *("base", "evals", "case", "tag", "depth", "workspace", "model", "judge-model", "timeout", "runner", "claude"),
    *("command", "judge-command", "draft-command", "draft-cases", "allow-tools", "draft", "refactor"),
    *("sandbox", "no-sandbox", "scaffold", "steps"),
)


def replaying(given: Mapping[str, Any], *also: str) -> Iterator[str]:
    """The flags that decide which trials are run, as they would be typed."""
    for name in (*_PICKING_TRIALS, *also):
        value = given.get(name.replace("-", "_"))
        for each in filter(None, value if isinstance(value, list | tuple) else [value]):
            text = f"{each:g}" if isinstance(each, float) else str(getattr(each, "value", each))
            if text.startswith("-"):
                yield f"--{name}={text}"
            else:
                yield from (f"--{name}",) if each is True else (f"--{name}", text)


def add_flags(parser: argparse.ArgumentParser, title: str, *names: str) -> None:
    for name in names:
        flag, group = FLAGS[name], flag_group(parser, COMMON if name in _COMMON_FLAGS else title)
        if flag.metavar is None:
            group.add_argument(f"--{name}", action="store_true", default=None, help=flag.help)
        elif flag.repeats:
            nargs = "+" if name == "allow-tools" else 1  # as Claude Code takes them
            group.add_argument(
                f"--{name}", action="extend", nargs=nargs, type=flag.parse, metavar=flag.metavar, help=flag.help
            )
        else:
            group.add_argument(f"--{name}", type=flag.parse, metavar=flag.metavar, help=flag.help)


def apply_config(options: argparse.Namespace, top: Path | None) -> None:
    """Fill in the flags that this command has and the user left out. Outside a repository, there is no `top`."""
    if top is None:
        return
    config = read_config(top)
    for name, value in config.flags.items():
        setting = _setting(config.file, name, value)
        attribute = name.replace("-", "_")
        if getattr(options, attribute, False) is None:
            setattr(
                options,
                attribute,
                str(top / Path(setting).expanduser()) if name == "workspace" and setting else setting,
            )


def _setting(file: str, name: str, value: object) -> Any:
    flag = FLAGS.get(name)
    if flag is None:
        known = ", ".join(name for name, flag in FLAGS.items() if flag.in_config)
        raise InputError(f"{file}: {name!r} is not a setting; use one of {known}")
    if not flag.in_config:
        raise InputError(f"{file}: {name} cannot be a default; remove it, and pass --{name} when you want it")
    if flag.metavar is None and isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    if value is None or (flag.metavar is None and isinstance(value, bool)):
        return value
    names = value if isinstance(value, list) else [value]
    if flag.per_target and all(isinstance(each, str) for each in names):
        return tuple(names)
    if flag.metavar is None or isinstance(value, dict if flag.repeats else list | dict):
        raise InputError(f"{file}: {name}: expected {'one value' if flag.metavar else 'true or false'}")
    try:
        if flag.repeats:
            return [flag.parse(str(each)) for each in (value if isinstance(value, list) else [value])]
        return flag.parse(str(value))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{file}: {name}: {error}") from None
