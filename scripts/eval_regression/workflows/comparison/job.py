"""The main job: did the edit break anything?"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import ONCE_INLINE
from eval_regression.credentials import Mask
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.program import program
from eval_regression.reports.result_json import result_json
from eval_regression.reports.save import save_metadata, save_reports
from eval_regression.reports.summary import summary
from eval_regression.results.gate import Gate
from eval_regression.results.record import CaseRecord, Header, Record, Run, RunCounts, Side
from eval_regression.results.result import Result, decide_record
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import skip_reason
from eval_regression.text import timestamp
from eval_regression.trend.from_results import record_comparison, with_full_hashes
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Status
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.comparison.gaming import gaming_warnings
from eval_regression.workflows.comparison.likely_causes import guesses
from eval_regression.workflows.comparison.reads import keep_reads
from eval_regression.workflows.comparison.trials import compare
from eval_regression.workflows.comparison.unused import unused_changes
from eval_regression.workflows.job import Session
from eval_regression.workspace.layout import write_record, write_snapshot


@dataclass(frozen=True)
class Comparison:
    setup: Setup
    policy: Policy
    gate: Gate = field(default_factory=Gate, metadata={ONCE_INLINE: True})
    record_trend: bool = True

    def measure(self, engine: Engine) -> list[CaseRecord]:
        policy = replace(self.policy, excused=self.setup.excused)
        return compare(engine, self.setup.old, self.setup.new, self.setup.runnable, policy)

    def conclude(self, measured: Sequence[CaseRecord], session: Session) -> Answer:
        return self.publish(self.result(measured, session))

    def unchanged(self) -> Answer:
        """The answer when the two versions are the same or the new one is broken: no trial and no iteration."""
        return self.answer(self.unchanged_result())

    def unchanged_result(self) -> Result:
        return decide_record(Mask()(Record(replace(self._header(), unchanged=self.setup.unchanged), ())), None)

    def result(self, measured: Sequence[CaseRecord], session: Session) -> Result:
        ran = {item.case.id: item for item in measured}
        cases = tuple(
            replace(
                ran.get(case.id, CaseRecord(case)),
                skipped=skip_reason(case),
                content_hash=case_hash(case),
                full_hash=full_case_hash(case),
            )
            for case in self.setup.cases
        )
        header = self._header()
        header = replace(
            header,
            old=_with_model(header.old, [run for item in cases for run in item.old]),
            new=_with_model(header.new, [run for item in cases for run in item.new]),
            timestamp=session.moment or header.timestamp,
            iteration=session.iteration.number,
            runner=session.runner,
            judge=session.judge,
            notes=(*header.notes, *session.notes(self.setup)),
            untested=(
                *header.untested,
                *(() if session.stopped else unused_changes(self.setup, measured, session.runner)),
            ),
            stopped=session.stopped,
            paused=session.paused,
            spent=session.meter.spent,
            other_runs=self.setup.other_runs + RunCounts(executed=sum(each.unused for each in measured)),
        )
        result = decide_record(Mask()(Record(header, cases)), session.iteration.folder)
        old, new, rates = self.setup.old, self.setup.new, (result.findings.old_rate, result.findings.new_rate)
        # A rise that noise could have made is no sign of gaming.
        steady = result.counts[Status.IMPROVEMENT] and not result.counts[Status.FLAKY] and not header.stopped
        gaming = () if not steady else gaming_warnings(old, new, self.setup.runnable, *rates)
        return result.with_header(
            **Mask()({"attributions": guesses(result, self.setup.edit), "notes": (*header.notes, *gaming)})
        )

    def publish(self, result: Result) -> Answer:
        """Write the iteration's files and the trend's history."""
        folder = result.folder
        assert folder
        write_snapshot(folder, self.setup.old)
        write_record(folder, result.record)
        result = result.with_header(untested=(*result.header.untested, *keep_reads(self.setup, result.record)))
        if self.record_trend and not result.header.stopped:
            result = self._recorded(result)
        save_metadata(result, folder)
        save_reports(result, folder)
        return self.answer(result)

    def answer(self, result: Result) -> Answer:
        result = result.with_gate(self.gate)
        text = summary(result, blame_command(self.setup))
        return Answer(text, result_json(result), result.exit(), result)

    def _header(self) -> Header:
        setup = self.setup
        return Header(
            setup.target.name,
            *setup.sides,
            timestamp=timestamp(),
            path=setup.target.path,
            root=setup.target.root,
            base=setup.base,
            policy=self.policy,
            partial=setup.partial,
            changed_files=setup.changed_files,
            suite_changes=setup.suite_changes,
            notes=setup.notes,
            untested=setup.untested,
            breaks=setup.breaks,
            accepted=setup.accepted,
        )

    def _recorded(self, result: Result) -> Result:
        """A verdict that was paid for is not withheld because the history cannot be written."""
        try:
            hashes = {each.case.id: each.full_hash for each in result.record.cases}
            record_comparison(Path(self.setup.top), with_full_hashes(result_json(result), hashes))
        except (InputError, OSError) as error:
            return result.with_header(notes=(*result.header.notes, f"The trend was not recorded: {error}"))
        return result


def blame_command(setup: Setup) -> str:
    """With every flag that decides which trials are run, so that the comparison replays."""
    choices, runner = setup.choices, setup.choices.runner
    flags = {
        "--base": [choices.base],
        "--evals": [choices.evals],
        "--case": choices.cases,
        "--tag": choices.tags,
        "--depth": [choices.depth.value] if choices.depth else [],
        "--workspace": [choices.workspace],
        "--model": [runner.model],
        "--judge-model": [runner.judge_model],
        "--timeout": [f"{runner.timeout:g}"] if runner.timeout else [],
        "--runner": [runner.runner],
        "--claude": [runner.claude],
        "--command": [runner.command],
        "--judge-command": [runner.judge_command],
        "--draft-command": [runner.draft_command],
        "--draft-cases": [str(choices.draft_cases or "")],
        "--allow-tools": runner.allow_tools,
    }
    words = [word for flag, values in flags.items() for value in values if value for word in (flag, value)]
    given = {
        "--draft": choices.draft,
        "--sandbox": runner.sandbox,
        "--scaffold": runner.scaffold,
        "--steps": choices.in_steps,
    }
    switches = [flag for flag in given if given[flag]]
    return Mask()(f"{program()} blame {shlex.join([*filter(None, [choices.target]), *words, *switches])}".strip())


def _with_model(side: Side, runs: Sequence[Run]) -> Side:
    return replace(side, model=next((run.trial.model for run in runs if run.trial.model), None))
