"""What `init` pays for each case that it keeps, with a simulated noisy agent. Exits 1 if a target is missed.

Run from the repository root: python -m tests.benchmarks.init
"""

import random
import sys

from eval_regression.results.record import Run
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, Trial
from eval_regression.workflows.init import WITH_THE_RULE, Candidate, Proof
from tests.benchmarks.noise_model import run_once
from tests.benchmarks.timing import report

# Kinds of draft: their share, and their chance of passing with the rule and without it.
GUARDS = (0.6, 0.95, 0.05)
DRAFTS = (GUARDS, (0.2, 0.95, 0.95), (0.1, 0.05, 0.05), (0.1, 0.5, 0.5))


def prove(rng, with_the_rule, without):
    candidate = Candidate(None, Case("1", "1", "Go.", (Assertion("1", "Obeys"),)))
    while candidate.proof is Proof.OPEN:
        [passed] = run_once(rng, [with_the_rule if WITH_THE_RULE[len(candidate.runs)] else without]).passed
        candidate.runs.append(Run(Trial(Ending.FINISHED, grades={"1": Grade(passed, "")})))
    return candidate


def rows(drafts=20_000):
    rng = random.Random(1)
    kinds = rng.choices(DRAFTS, [share for share, *_ in DRAFTS], k=drafts)
    tried = [(kind, prove(rng, *kind[1:])) for kind in kinds]
    kept = [kind for kind, each in tried if each.proof is Proof.GUARDS]
    yield "Runs for each kept case (simulated)", sum(len(each.runs) for _, each in tried) / len(kept), 6
    yield "Share of kept cases that guard nothing (simulated)", 1 - kept.count(GUARDS) / len(kept), 0.05


if __name__ == "__main__":
    sys.exit(report(list(rows())))
