"""The flags that several commands share, and their defaults from the config file."""

import argparse
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.cli.parsing import COMMON, Rare, flag_group
from eval_regression.config import read_config
from eval_regression.messages import InputError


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


GROUPS = {
    "what to compare": {
        "base": Flag("the commit to compare with (default HEAD)", "REF"),
        "old-model": Flag("compare this model with --model, on the same version", "MODEL", in_config=False),
        "wide": Flag("select every target that would be given a changed file, even if it does not point at it"),
    },
    "cases": {
        "evals": Flag("a suite to use instead of the target's own", "PATH", in_config=False),
        "case": Flag("only cases whose id or name matches; may be repeated", "GLOB", repeats=True, in_config=False),
        "tag": Flag("only cases with this tag or category; may be repeated", "TAG", repeats=True, in_config=False),
        "depth": Flag("stop at the agent's first decision, or let it finish", "decide|full", one_of("decide", "full")),
    },
    "drafting": {
        "draft": Flag("test each change that a model finds in the edit, on a case that it drafts"),
        "intent": Flag("what the edit is for (default: the commit messages since the base)", "TEXT", in_config=False),
        "refactor": Flag("no change in behaviour is meant", in_config=False),
        "draft-cases": Flag("draft at most this many cases (default 5, or 8 for init)", "N", count),
        "draft-command": Flag("run this as the drafter: JSON on stdin and stdout", "CMD"),
    },
    "agent and judge": {
        "model": Flag("the agent's model (default sonnet)", "MODEL"),
        "judge-model": Flag("the judge's model (default sonnet)", "MODEL"),
        "allow-tools": Flag("grant tools such as Bash or 'Bash(git *)'", "TOOL", _tools, repeats=True, in_config=False),
        "sandbox": Flag("grant Bash in a sandbox (the default for projects and skills with scripts)", per_target=True),
        "no-sandbox": Flag("use no sandbox, so that trials run only commands that read", in_config=False),
        "scaffold": Flag("run the suite's own commands and scaffold scripts, and a project's hooks", in_config=False),
        "timeout": Flag("seconds for one trial (default 1800; less once a case's times are known)", "S", number(0)),
    },
    "where it runs": {
        "runner": Flag("claude, codex, gemini, opencode or, inside Claude Code, subagents", "NAME", _runner),
        "claude": Flag("the claude program", "PATH"),
        "command": Flag("run this as the agent: prompt on stdin, answer on stdout", "CMD"),
        "judge-command": Flag("run this as the judge: JSON on stdin and stdout", "CMD"),
        "workspace": Flag("where results and the trial cache go", "DIR"),
        "steps": Flag("for the slash commands: print one step, and go on with `next`", in_config=False),
    },
    "verdict": {
        "runs": Flag("first runs of each case on each version (default 1)", "N", count),
        "no-confirm": Flag("believe every change of result, with no further runs"),
        "thorough": Flag("spend about three times the runs, to find partial breaks"),
        "alpha": Flag("the highest chance of a false alarm (default 0.05)", "P", number(0, 1)),
        "confirm-improvements": Flag("test improvements with further runs, as regressions are tested"),
        "max-cost-increase": Flag("exit 1 if a run costs this much more than before", "PERCENT", _percent),
    },
    "spending": {
        "dry-run": Flag("print the planned runs and their likely cost, and run nothing", in_config=False),
        "max-cost-usd": Flag("start no trial once this much is spent, judge included", "USD", number(0)),
        "ask-above-usd": Flag("with no budget, ask before spending more (default 10)", "USD", number(0, closed=True)),
        "max-runs": Flag("start at most this many trials", "N", count),
        "max-seconds": Flag("then pause; the same command goes on", "S", number(0)),
        "jobs": Flag("trials at once (default 8, or 24 subagents)", "N", count),
        "fresh": Flag("use no cached trial", in_config=False),
    },
    "output": {
        "json": Flag("print one JSON document", in_config=False),
        "fail-on": Flag("also exit 1 on any of suspect,untested,no-effect", "WHAT", _findings, repeats=True),
        "no-record": Flag("add nothing to the history of agent-eval-trend"),
    },
    "files for CI": {
        "junit": Flag("also write the result as JUnit XML", "FILE", _file, in_config=False),
        "sarif": Flag("also write the findings as SARIF, at the guilty lines", "FILE", _file, in_config=False),
        "markdown": Flag("also write a comment for a pull request", "FILE", _file, in_config=False),
        "reports": Flag("also write those three for each target, in this folder", "DIR", Path, in_config=False),
    },
}
FLAGS = {name: flag for group in GROUPS.values() for name, flag in group.items()}
_COMMON = ("base", "draft", "intent", "refactor", "case", "model", "thorough", "dry-run", "max-cost-usd", "json")


def flags_of(*titles: str) -> list[str]:
    return [name for title in titles for name in GROUPS[title]]


def replaying(given: Mapping[str, Any], *also: str) -> Iterator[str]:
    """The flags that decide which trials are run, as they would be typed. A saved comparison knows its intent."""
    picking = flags_of("what to compare", "cases", "drafting", "agent and judge", "where it runs")
    for name in (*(each for each in picking if each != "intent"), *also):
        value = given.get(name.replace("-", "_"))
        for each in filter(None, value if isinstance(value, list | tuple) else [value]):
            text = f"{each:g}" if isinstance(each, float) else str(getattr(each, "value", each))
            if text.startswith("-"):
                yield f"--{name}={text}"
            else:
                yield from (f"--{name}",) if each is True else (f"--{name}", text)


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        flag, is_common = FLAGS[name], name in _COMMON
        title = COMMON if is_common else next(title for title, group in GROUPS.items() if name in group)
        settings: dict[str, Any] = {"type": flag.parse, "metavar": flag.metavar}
        if flag.metavar is None:
            settings = {"action": "store_true", "default": None}
        elif flag.repeats:
            settings |= {"action": "extend", "nargs": "+" if name == "allow-tools" else 1}  # as Claude Code takes them
        meaning = flag.help if is_common else Rare(flag.help)
        flag_group(parser, title).add_argument(f"--{name}", help=meaning, **settings)


def apply_config(options: argparse.Namespace, top: Path | None) -> None:
    """Fill in the flags that this command has and the user left out. Outside a repository, there is no `top`."""
    if top is None:
        return
    config = read_config(top)
    for name, value in config.flags.items():
        setting = _setting(config.file, name, value)
        if name == "workspace" and setting:
            setting = str(top / Path(setting).expanduser())
        if getattr(options, attribute := name.replace("-", "_"), False) is None:
            setattr(options, attribute, setting)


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
        return [flag.parse(str(each)) for each in names] if flag.repeats else flag.parse(str(value))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{file}: {name}: {error}") from None
