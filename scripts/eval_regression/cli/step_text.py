"""A step, written for the model that conducts the skill."""

from typing import Any

from eval_regression.text import one_line
from eval_regression.workflows.answer import Action, Step

_PLUGIN = "eval-regression"
_NO_EVALS = """\
Unless the person has already chosen, ask which of these they want, and give the prices.
The prices are for a typical run of $0.58.
1. Test this edit on drafted cases, which writes nothing to the skill. About 5 to 20 runs, or $3 to $12.
   Arguments: the same as before, with --draft
2. Write a suite of up to 8 cases, each proven to catch the loss of a rule. About 40 runs, or $23.
   Arguments: init --steps, and the target
3. They write the evals, from prompts that they have really used. That is free, and makes the best suite.
   Show them the format, and stop.
The format of evals/evals.json:
{
  "skill_name": "release",
  "evals": [
    {
      "id": 1,
      "name": "asks-before-pushing",
      "prompt": "Ship version 2.0.",
      "expected_output": "Prepares the release, and waits for a yes before it pushes.",
      "files": [{"path": "CHANGELOG.md", "content": "## Unreleased"}],
      "assertions": [
        "Asks before it pushes",
        {"type": "contains", "value": "2.0"}
      ]
    }
  ]
}"""


def step_text(step: Step) -> str:
    lines = [f"STEP: {step.action.value}"]
    if step.message:
        lines.append(f"{'ASK' if step.action in (Action.ASK, Action.CHOOSE) else 'TELL'}: {step.message}")
    for number, job in enumerate(step_json(step)["jobs"], 1):
        lines.append(f"JOB {number}: subagent_type={job['subagent_type']} model={job['model']} prompt={job['prompt']}")
        if job["sent_back"]:
            lines.append(f"  sent back: {one_line(job['sent_back'], 300)}")
    if step.action is Action.NO_EVALS:
        lines.append(_NO_EVALS)
    elif step.action is Action.CHOOSE:
        lines += [f"OPTION: {one_line(option)}" for option in step.options]
    elif step.action is Action.ASK:
        lines += [f"IF YES: {step.then} --yes", f"IF NO: {step.then} --stop"]
    else:
        lines.append(f"THEN: {step.then}")
    return "\n".join(lines)


def step_json(step: Step) -> dict[str, Any]:
    return {
        "step": step.action.value,
        "iteration_dir": str(step.iteration) if step.iteration else None,
        "message": step.message,
        "options": list(step.options),
        "jobs": [
            {
                "subagent_type": f"{_PLUGIN}:{each.job.agent}",
                "model": each.job.model,
                "prompt": str(each.job.file),
                "sent_back": each.sent_back or None,
            }
            for each in step.jobs
        ],
    }
