"""What is found in an edit, and what is not tested. It stands apart, so that reading a result loads no search."""

from dataclasses import dataclass
from enum import Enum

from eval_regression.tree import RepoPath


@dataclass(frozen=True)
class Break:
    file: RepoPath
    line: int
    problem: str


@dataclass(frozen=True)
class Weight:
    """In estimated tokens. A file that the text only points to is in neither, since the model may never open it."""

    always: int
    """In every conversation: descriptions, or a project's memory."""
    loaded: int
    """Once the target is used, or a project's rules for some paths apply."""


@dataclass(frozen=True)
class Weights:
    old: Weight
    new: Weight


@dataclass(frozen=True)
class Untested:
    """A part of the edit or of the suite that no trial exercised. Reports show it as `subject: reason`."""

    subject: str
    reason: str


class Why(Enum):
    UNSEEN = "no trial saw {}; add a case that needs it"
    UNREPORTED = "the command showed no sign of {}; have it report what it loaded in $EVAL_TRACE_FILE"
    GONE = "no trial of the old version saw what was removed at {}; check that nothing needs it"
    NEVER_PASSES = "only cases that fail on both versions used it; make one of them pass"
    NOT_RUN = "no trial was seen to run it; add a case that does"
    MAY_NOT_RUN = "the agent may not run scripts; add --sandbox or --allow-tools Bash"
    HOOK = "no trial was seen to set it off; add a case that does"
    HOOKS_OFF = "a project's hooks run only with --scaffold"
    NO_HOOKS = "subagents run no hooks; use `eval-regression run` in a terminal"
    ONLY_CLAUDE = "only Claude Code runs it; use --runner claude"
    UNLISTED = "Codex is not told descriptions; set features.omit_skill_descriptions = false in its config"
    SETTING = "no trial can show what this setting does; check that you mean it"
    DESCRIPTION = 'no case checks that Claude still picks it; add one with "should_trigger": true'
    DELEGATION = "the prompt goes straight to the agent, so no case checks that Claude still hands it work"
    NEIGHBOURS = "the new description may take their requests, and only skills of one plugin are loaded together"
    SERVER = "trials start no MCP or language server; try it by hand"
    LFS = "it is in Git LFS, and trials get only its pointer; try it by hand"
    SUBMODULE = "it is a submodule, and trials get none of its files; try it by hand"
    NOT_STAGED = "the agent looked for it, but nothing names it; the next run gives it to the agent"
    AMONG_THE_EVALS = "the skill names it, but no trial is given a file from the evals; move it out"
    REMOVED = "it was removed; check that nobody needs it"
    DANGLING = "it refers to {}, which does not exist; correct the path, or add the file"
    NO_EVALS = "the edit affects it, but it has no evals; --draft writes some"
    NOT_THE_TARGET = "the edit affects it too; `run --changed` tests all that it affects"
    HELD_BACK = "it was not run, because another target is broken"
    LEFT_OUT = "left out by {}"
    LEFT_THE_SUITE = "this edit removes {} from the suite"
    UNPRICED = "the runner reports neither cost nor tokens; write them to $EVAL_TRACE_FILE"

    def of(self, subject: str, detail: str = "it") -> Untested:
        return Untested(subject, self.value.format(detail))
