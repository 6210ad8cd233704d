"""A case's shell commands. They run as the user, so they run only with --scaffold."""

from dataclasses import replace

from eval_regression.suite.checks import CommandSucceeds
from eval_regression.suite.fields import Fields
from eval_regression.suite.model import Case


def with_setup(case: Case, fields: Fields) -> Case:
    """A list of commands, or an object with `commands`. People also write prose there, which no shell may get."""
    key = fields.key("setup", "setup_commands")
    if key is None:
        return case
    given = fields.values[key]
    if isinstance(given, dict):
        fields, key = fields.section(key), "commands"
    elif key == "setup" and not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
        problem = 'its "setup" is not carried out; list shell commands there, or give the input as "files"'
        return replace(case, unhonoured=(*case.unhonoured, problem))
    commands = tuple(command for command in fields.texts(key) if command.strip())
    if any("\0" in command for command in commands):
        raise fields.error("has a NUL character in a command; remove it")
    return replace(case, setup=commands)


def without_commands(case: Case) -> Case:
    """The case as it runs without --scaffold."""
    remedy = f"read them in {case.file}, then pass --scaffold"
    if case.setup:
        return replace(case, obstacle=case.obstacle or f"it has set-up commands, which run as you; {remedy}")
    if not case.check_commands:
        return case
    others = tuple(each for each in case.assertions if not isinstance(each.check, CommandSucceeds))
    if not others:
        return replace(case, obstacle=case.obstacle or f"all of its checks are commands, which run as you; {remedy}")
    commands = ", ".join(f"`{command}`" for command in case.check_commands)
    problem = f"its command_succeeds checks ({commands}) would run as you; {remedy}"
    return replace(case, assertions=others, unhonoured=(*case.unhonoured, problem))
