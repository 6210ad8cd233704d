"""The skill or plugin that a suite tests, its subject: from what the suite says, or else from where it lies."""

import posixpath

from eval_regression.suite.candidates import SCENARIO_SUFFIXES, names_in, subjects_named
from eval_regression.suite.entries import entries_of
from eval_regression.suite.fields import Fields
from eval_regression.suite.layout import PROJECT, SKILL_FILE, ancestors, eval_folders, home_of, is_plugin, is_skill
from eval_regression.tree import Tree, inside, is_within, relative


def declared_subject(tree: Tree, path: str, top: Fields) -> str | None:
    """`skill_path` counts from the project's top, which may be any folder above the suite."""
    if declared := top.text("skill_path"):
        for base in ancestors(path):
            place = inside(posixpath.join(base, declared))
            if place is not None and (found := tree.resolve(place)) is not None:
                return posixpath.dirname(found) if posixpath.basename(found) == SKILL_FILE else found
    return None


def declared_name(top: Fields) -> str | None:
    has_own_id = top.values.keys() & {"scenarios", "trigger_evals", "quality_evals"}
    name = top.text("skill", "skill_name", "id") if has_own_id else top.text("skill_name", "skill")
    return name or next((each for each in top.items("skills") if isinstance(each, str)), None)


def enclosing_skill(tree: Tree, path: str) -> str | None:
    """The skill whose folder holds the suite file, which settles the matter unless the format can point elsewhere."""
    home = home_of(tree, path)
    return home if is_skill(tree, home) and not tree.is_dir(path) and not path.endswith(SCENARIO_SUFFIXES) else None


def placed_subject(tree: Tree, path: str, name: str | None, *, plugins_own: bool = False) -> str | None:
    """The subject by the `name` that the suite gives, or by the names in its path.

    With `plugins_own`, a suite that lies directly in a plugin or in its evals/ is the plugin's whatever it names.
    """
    home = home_of(tree, path)
    owner = home if is_skill(tree, home) or is_plugin(tree, home) else None
    names = names_in(path)
    if (owner is not None or home == PROJECT) and (configured := _configuration_tested(tree, home, path, name)):
        return configured
    if path.endswith(SCENARIO_SUFFIXES):
        name = name or posixpath.basename(path).rpartition(".eval.")[0]
        flat = (posixpath.join(folder, f"{name}.md") for folder in (posixpath.dirname(path), home))
        if found := next(filter(tree.is_file, flat), None):
            return found
    elif plugins_own and owner is not None and {path, posixpath.dirname(path)} & {home, *eval_folders(tree, home)}:
        return owner
    # `tests/a/b.json` is about a, even if there is a skill b; `tests/PLUGIN/b.json` is about b.
    in_skills_folder = any(is_skill(tree, each) for folder in names[1:2] for each in subjects_named(tree, folder))
    for candidate in (name, *(names[1:] if in_skills_folder else names)):
        if candidate and (found := named(tree, candidate, path)) is not None:
            return found if owner is None or is_within(found, owner) else owner
    return PROJECT if home == PROJECT else owner


def _configuration_tested(tree: Tree, home: str, path: str, name: str | None) -> str | None:
    """The project for its evals.json, or an agent or command for evals/NAME/, unless a skill has that name."""
    match relative(path, home).split("/"):
        case ["evals", "evals.json"] if home == PROJECT and name in (None, "project"):
            return PROJECT
        case ["evals", folder, _, *_] if not _has_skill(tree, home, folder):
            entries = entries_of(tree, home).items()
            return next((file for file, each in entries if folder in (each.name, each.name.replace(":", "-"))), None)
    return None


def _has_skill(tree: Tree, home: str, name: str) -> bool:
    return any(is_within(each, home) and is_skill(tree, each) for each in subjects_named(tree, name))


def named(tree: Tree, name: str, suite: str) -> str | None:
    """Of the subjects with that name, the nearest to the suite. The name may have its plugin's before it."""
    plugin, _, name = name.rpartition(":")
    hints = {plugin, *suite.split("/")[:-1]} - {"skills", name}

    def preference(subject: str) -> tuple[bool, bool, int, str]:
        # Hidden folders, such as .claude/skills, tend to hold installed copies. A skill goes before its plugin.
        place = f"/{subject}"
        return "/." in place, "/skills/" not in place, -len(hints.intersection(subject.split("/"))), subject

    subjects = subjects_named(tree, name)
    for folder in ancestors(suite):
        if near := [subject for subject in subjects if is_within(subject, folder)]:
            return min(near, key=preference)
    return None
