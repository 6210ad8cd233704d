"""`report.html`. The template lists the cases; report.js builds a case's detail from its JSON when it is opened."""

import html
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import product, starmap
from typing import TYPE_CHECKING, Any

from eval_regression.codec import encode, picked
from eval_regression.collecting import by_key
from eval_regression.grading.transcript import fair_length
from eval_regression.messages import cut, one_line, printable, program
from eval_regression.reports import wording
from eval_regression.reports.html_files import FILES_BYTES, Files, changed_words, changes
from eval_regression.reports.rendering import render_page
from eval_regression.results.decisions import DROPS
from eval_regression.results.record import Attribution, CaseRecord, Run
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result
from eval_regression.suite.fields import as_text
from eval_regression.verdict.decide import GRAVITY
from eval_regression.verdict.findings import Reason, Status
from eval_regression.workspace.layout import NEW, OLD, case_folder

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

_GROUP_CHARACTERS = 8_000_000
"""Of transcripts: this much for the cases that dropped, and as much again for all the others."""
_TRIAL_CHARACTERS = 400_000
_GROUP_PAIRS = {True: 10_000, False: 1_500}
"""How many pairs of trials are compared for the cases that dropped, and for the others."""
_TEXT_CHARACTERS = 10_000
_OPEN_CASES = 10
_SIGNS = "*_`#|>[~"
_LIST_ITEM = re.compile(r"[ \t]*([-+=]|\d+[.)])")
_LONGEST_RENDERED = 50_000
_SHORTEST_CUT = 200
_FEWEST_ITEMS = 5
_Json = dict[str, Any]


def report_html(whole: Overall) -> bytes:
    targets = whole.worst_first
    cases = [(result, case) for result in targets for case in result.cases]
    cases.sort(key=lambda each: GRAVITY.index(each[1].status))
    causes = dict.fromkeys(cause for result in targets for cause in result.causes.values())
    page = _Page([case for _, case in cases], causes)
    return render_page(
        "report",
        ("words", "files", "trials"),
        whole=whole,
        targets=targets,
        single=whole.single,
        open_rows=_OPEN_CASES,
        rows=starmap(page.row, cases),  # one at a time, so that only one case's JSON is held
        causes=list(map(_cause_json, causes)),
        changes=[(result.header.target, change) for result in targets for change in result.changes],
        cut_text=partial(cut, length=_TEXT_CHARACTERS),
        untested=by_key((each.reason, each.subject) for each in whole.untested),
        undo_commands=list(_undo_commands(targets)),
        statuses=Counter(case.status.value for _, case in cases),
        troubles=Counter(trouble for _, case in cases for trouble in _troubles(case)),
        runs=whole.run_counts,
    )


class _Page:
    """Shares out the room. The cases that dropped are one group, and all the others are another."""

    def __init__(self, cases: Sequence[CaseResult], causes: Iterable[Attribution]) -> None:
        self._cases = Counter(case.status in DROPS for case in cases)
        self._trials = Counter(case.status in DROPS for case in cases for _ in case.record.trials)
        self._causes: dict[object, int] = {cause: position for position, cause in enumerate(causes)}
        self._room = FILES_BYTES
        """What is left for the files that trials wrote. The gravest cases come first."""

    def row(self, result: Result, item: CaseResult) -> _Json:
        case, dropped = item.case, item.status in DROPS
        is_bare = case.name == case.id and re.fullmatch(r"(.*/)?(eval-|case-)?[0-9]+", case.id)
        characters = min(_TRIAL_CHARACTERS, _GROUP_CHARACTERS // max(self._trials[dropped], 1))
        pairs = max(1, _GROUP_PAIRS[dropped] // self._cases[dropped])
        assertions = sorted(item.assertions, key=lambda each: GRAVITY.index(each.status))
        files = Files(self._room)
        trials = _trials_json(item.record, [each.assertion.id for each in assertions], characters, pairs, files)
        self._room = files.room
        return {
            "case": item,
            "target": result.header.target,
            "name": f"{case.id}: {one_line(case.prompt, 80)}" if is_bare else case.name,
            "gist": _gist(item),
            "troubles": _troubles(item),
            "dropped": dropped,
            "detail": self._case_json(result, item, assertions, min(characters, _TEXT_CHARACTERS)) | trials,
        }

    def _case_json(self, result: Result, item: CaseResult, assertions: list[AssertionResult], length: int) -> _Json:
        # In full, because we cannot know in which folder a command will be pasted.
        case, iteration = item.case, str(wording.iteration(result) or "")
        folders = {"old": f"{case_folder(case)}/{OLD}", "new": f"{case_folder(case)}/{NEW}"}

        def assertion_json(each: AssertionResult) -> _Json:
            acceptable = each.status in DROPS and result.can_accept
            return {
                "text": cut(each.assertion.label.removeprefix(f"Turn {each.assertion.turn}: "), length),
                "turn": each.assertion.turn,
                "argument": shlex.quote(each.assertion.id),
                **picked(each, "status", "confirmed"),
                "evidence": "" if each.status is Status.STABLE_PASS else cut(each.evidence, length),
                "old": wording.tally(each.old),
                "new": wording.tally(each.new),
                "cause": self._causes.get(result.causes.get(each.ids)),
                "accept": acceptable and iteration and wording.accept_command(iteration, *each.ids),
            }

        return {
            "id": case.id,
            "tags": [tag for tag in (case.category, *case.tags) if tag],
            "prompt": cut(case.prompt, length),
            "explanation": cut(item.explanation, length),
            "stoppedFinishing": item.finding.reason is Reason.STOPPED_FINISHING,
            "assertions": list(map(assertion_json, assertions)),
            "folders": folders if result.header.runner else None,  # another tool's workspace names them its own way
            "overrule": iteration and f"{program()} overrule {shlex.quote(iteration)}",
        }


def _undo_commands(targets: Sequence[Result]) -> Iterator[str]:
    for blamed in (result.header.blamed for result in targets):
        if blamed and blamed.patch:
            yield shlex.join(["git", "-C", blamed.top, "apply", blamed.patch])


def _troubles(case: CaseResult) -> list[str]:
    trials = case.record.trials
    errored = not all(trial.finished for trial in trials)
    return ["ERRORED"] * errored + ["DENIED"] * any(trial.denied for trial in trials)


def _gist(case: CaseResult) -> str:
    if case.explanation or case.status is Status.STABLE_PASS:
        return case.explanation
    return "; ".join(each.assertion.label for each in case.assertions if each.status is case.status)


def _cause_json(cause: Attribution) -> _Json:
    hunks = encode(cause.hunks)  # an excerpt is short already
    title = wording.CERTAINTIES[cause.certainty]
    return {"certainty": cause.certainty.value, "title": title, "basis": cause.note, "hunks": hunks}


@lru_cache(maxsize=256)
def _prose(text: str) -> dict[str, str]:
    text = printable(text)
    own = text.partition("… [")[0]
    has_markup = any(sign in own for sign in _SIGNS) or any(map(_LIST_ITEM.match, own.split("\n")))
    is_markdown = has_markup and len(text) <= _LONGEST_RENDERED
    return {"source": text, "html": _renderer().render(text)} if is_markdown else {"source": text}


@cache
def _renderer() -> "MarkdownIt":
    """Raw HTML stays text, an image becomes a link, and a link can only lead to a web page."""
    from markdown_it import MarkdownIt

    renderer = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
    renderer.validateLink = lambda url: url.lower().startswith(("https://", "http://"))  # type: ignore[method-assign]
    renderer.core.ruler.push("fit the page", _fit_the_page)
    return renderer


def _fit_the_page(state: "StateCore") -> None:
    """The page's policy refuses a table's styles, and an answer's headings rank below the page's own."""
    for token in state.tokens:
        token.attrs.pop("style", None)
        if token.type.startswith("heading_"):
            token.tag = "h5" if token.tag in ("h1", "h2") else "h6"


def _trials_json(record: CaseRecord, ids: Sequence[str], characters: int, most: int, files: Files) -> _Json:
    """The trials, and the differences of each old one from each new one. Of too many pairs, the `most` telling."""
    sides: dict[str, list[_Json]] = {"old": [], "new": []}
    for number in range(max(len(record.old), len(record.new))):  # so that both sides get a share of the room
        for side, runs in record.sides.items():
            sides[side] += [_trial_json(run, ids, characters, files) for run in runs[number : number + 1]]
    old, new = sides.values()
    was, now = ([[grade[0] for grade in trial.get("grades", ())[:1]] for trial in each] for each in (old, new))
    ranked = sorted((was[i] == now[j], abs(i - j), i, j) for i, j in product(range(len(old)), range(len(new))))
    pairs = {f"{i} {j}": _pair_json(old[i], new[j], files) for *_, i, j in ranked[:most]}
    return {**sides, "pairs": pairs, "contents": files.contents, "pictures": files.pictures, "diffs": files.diffs}


def _pair_json(old: Mapping[str, Any], new: Mapping[str, Any], files: Files) -> _Json:
    for path, position in old.get("files", {}).items():
        files.compare(position, new.get("files", {}).get(path, position))
    calls = ([(call["turn"], call["name"], call["input"]) for call in each.get("calls", ())] for each in (old, new))
    answers = list(zip(old.get("answers", ()), new.get("answers", ()), strict=False))
    marks = {"calls": list(changes(*calls)), "source": [changed_words(a["source"], b["source"]) for a, b in answers]}
    if any("html" in answer for pair in answers for answer in pair):
        marks["html"] = [changed_words(_as_read(a), _as_read(b)) for a, b in answers]
    return marks


def _as_read(answer: Mapping[str, str]) -> str:
    """The text that the browser will hold, since marks go by its characters."""
    return html.unescape(re.sub("<[^>]*>", "", answer["html"])) if "html" in answer else answer["source"]


def _trial_json(run: Run, assertion_ids: Sequence[str], allowance: int, files: Files) -> _Json:
    """About `allowance` characters of it. What is empty is left out."""
    trial, transcript = run.trial, run.trial.transcript
    most = max(_FEWEST_ITEMS, allowance // (2 * _SHORTEST_CUT))
    made, answers = transcript.known_calls, {turn.answer for turn in transcript.turns}
    calls, deleted, remarks = made[:most], transcript.deleted[:most], transcript.asides[:most]
    written = list(transcript.files.items())[:most]
    lists = (made, transcript.remarks, transcript.files, transcript.deleted)
    grades = [trial.grades[name] for name in assertion_ids] if trial.grades else []
    inputs = [_input_text(call.input) for call in calls]
    texts = [*inputs, *remarks, *(call.result for call in calls), *(grade.evidence for grade in grades)]
    lengths = [*map(len, texts), *map(len, answers), len(transcript.answer)]
    fair = fair_length(lengths, allowance)
    length = max(allowance if fair is None else fair, _SHORTEST_CUT)
    said = [cut(turn.answer, length) for turn in transcript.turns]
    if not said and transcript.answer:
        said = [cut(transcript.answer, max(length, allowance // 2))]
    turn_of = dict(enumerate(number for number, turn in enumerate(transcript.turns, 1) for _ in range(turn.calls)))
    positions = {path: files.position(path, content) for path, content in written}
    originals = {path: files.position(path, was) for path, was in transcript.originals.items() if path in positions}
    for path, position in originals.items():
        files.compare(position, positions[path])
    fields = {
        **picked(run, "paired", "reused"),
        **picked(trial, "ending", "denied"),
        "usage": _usage(run),
        "problem": cut(trial.problem, length),
        "grades": [(grade.passed, cut(grade.evidence, length), grade.overruled) for grade in grades],
        "messages": [cut(turn.message, length) for turn in transcript.turns],
        "answers": list(map(_prose, said)),
        "remarks": [cut(remark, length) for remark in remarks],
        "calls": [
            {"name": call.name, "input": cut(text, length), "result": cut(call.result, length), "failed": call.failed}
            | {"turn": turn_of.get(position, 0)}
            for position, (call, text) in enumerate(zip(calls, inputs, strict=True))
        ],
        "files": positions,
        "originals": originals,
        "deleted": deleted,
        "omitted": sum(max(0, len(items) - most) for items in lists),
    }
    return {name: value for name, value in fields.items() if value}


def _usage(run: Run) -> list[str]:
    tokens, *others = wording.usage_cells(run.trial.usage)
    return [cell for cell in (f"{tokens} tokens", *others) if not cell.startswith(wording.UNKNOWN)]


def _input_text(arguments: Mapping[str, Any]) -> str:
    """Texts come first, because the first line stands for the call."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
    return "\n".join(f"{name}: {as_text(value)}" for name, value in {**texts, **arguments}.items())
