"""The kinds of wrong answer, and how one is printed."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from trials import Submission


class Wrong(Enum):
    """A way in which an answer can differ from what Slurm does."""

    NOW = "false now"
    NEVER = "false never"
    REFUSAL = "false refusal"
    REFUSAL_OF_OWN_SIZE = "false refusal, with the CPUs left to slurmtop"
    LATER_STARTED = "false later: it started at once"
    LATER_REFUSED = "false later: sbatch refused it"
    FREE_ALLOCATION = "wrong allocation from free"
    PLAN_ALLOCATION = "wrong allocation in a plan"
    WHY_NEVER = "false never from why"
    WHY_WILL_START = "false will_start from why"
    FIX_REFUSED = "fix that could not be applied"
    NO_ANSWER = "no answer"
    UNTRIED = "site that could not be tried"


class Doubt(Enum):
    """What is counted, and fails nothing."""

    BACKFILL = "likely now, and it did not start"
    LATER_NEVER = "later, and it did not start on the emptied cluster"
    LAUNCH_REFUSED = "launch accepted with no warning, and sbatch refused it"
    NO_FIX = "case that was built to have a fix, and was offered none"
    FIX_WAITED = "fix that said now, and the job went on waiting"
    BUDGET_SPENT = "will_start, and the trials then spent the budget"


@dataclass(frozen=True)
class Answer:
    """What slurmtop said to one question."""

    # Which of the site's requests it is about.
    label: str
    question: str
    said: str
    unchecked: tuple[str, ...] = ()

    def admits(self, phrase: str) -> bool:
        return any(phrase in entry for entry in self.unchecked)


@dataclass
class Claim:
    """An answer with its job, and the finding if the emptied cluster starts that, or does not."""

    answer: Answer
    submission: Submission
    if_started: Wrong | None = None
    if_not: Wrong | Doubt | None = None
    # What it should be given if it starts, and the kind of finding if it is not.
    allocation: dict[str, Any] = field(default_factory=dict)
    if_different: Wrong = Wrong.PLAN_ALLOCATION


@dataclass(frozen=True)
class Finding:
    """An answer, and what Slurm did instead."""

    kind: Wrong | Doubt
    answer: Answer
    did: str

    def lines(self) -> list[str]:
        lines = [f"asked: {self.answer.question}", f"said:  {self.answer.said}"]
        if self.answer.unchecked:
            lines.append(f"unchecked: {' | '.join(self.answer.unchecked)}")
        return [*lines, f"Slurm: {self.did}"]
