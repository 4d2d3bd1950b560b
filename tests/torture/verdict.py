"""Judges a round by the marks that its jobs left. Nothing here rests on slurmtop's own files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from scenario import Item

DOUBLED = "doubled"
LOST = "lost"
WRONGLY_CANCELLED = "wrongly cancelled"
FALSELY_COMPLETED = "falsely completed"
OUT_OF_ORDER = "begun before a parent had ended"
FAULTS = [DOUBLED, LOST, WRONGLY_CANCELLED, FALSELY_COMPLETED, OUT_OF_ORDER]

RESTARTED = "started again by Slurm itself"
NEEDED_UNKNOWN = "done only with --unknown"
REPEATED_BY_UNKNOWN = "done again because of --unknown"
NOTES = [RESTARTED, NEEDED_UNKNOWN, REPEATED_BY_UNKNOWN]

# A bystander has the name and the folder of the run's jobs, and is known by this time limit.
BYSTANDER_MINUTES = 17


@dataclass(frozen=True)
class Finding:
    """Something that happened in a round. Its kind is a failure unless it is among `NOTES`."""

    kind: str
    detail: str


@dataclass(frozen=True)
class Mark:
    """A line that the program `work` wrote."""

    event: str
    item: str
    submission: int
    job: str
    time: float


def read_marks(home: Path) -> list[Mark]:
    rows = (line.split() for line in (home / "marks").read_text().splitlines())
    return [Mark(event, item, int(by), job, float(at)) for event, item, by, job, at in rows]


def ended(marks: list[Mark]) -> set[str]:
    return {mark.item for mark in marks if mark.event == "end"}


def read_completions(text: str) -> list[dict[str, str]]:
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in text.splitlines()]


def slurm_failed(end: Mark, completions: list[dict[str, str]]) -> bool:
    """Whether the job failed though its work ended, as when a cancel comes at the last moment."""
    for record in completions:
        if record["JobId"] != end.job or record["TimeLimit"] == str(BYSTANDER_MINUTES):
            continue
        if "Unknown" in (record["StartTime"], record["EndTime"]):
            continue
        start = datetime.fromisoformat(record["StartTime"]).timestamp()
        finish = datetime.fromisoformat(record["EndTime"]).timestamp()
        if record["JobState"] != "COMPLETED" and start <= end.time <= finish + 3:
            return True
    return False


def judge_item(
    item: Item, marks: list[Mark], with_unknown: set[int], completions: list[dict[str, str]]
) -> Iterator[Finding]:
    """`with_unknown` holds the submissions that the user asked for with --unknown."""
    own = [mark for mark in marks if mark.item == item.name]
    begins = [mark for mark in own if mark.event.startswith("begin")]
    ends = [mark for mark in own if mark.event == "end"]
    if ends and ends[0].submission in with_unknown:
        yield Finding(NEEDED_UNKNOWN, item.name)
    for index, begin in enumerate(begins):
        if not set(item.parents) <= ended([mark for mark in marks if mark.time < begin.time]):
            yield Finding(OUT_OF_ORDER, f"{item.name}, of submission {begin.submission}")
        if any(earlier.submission == begin.submission for earlier in begins[:index]):
            yield Finding(RESTARTED, item.name)
            continue
        rivals = [
            end for end in ends if end.time < begin.time and not slurm_failed(end, completions)
        ]
        if begin.event == "begin-beside":
            rivals += begins[:index][-1:]
        # A crash can make Slurm run a failed job again, just as a retry replaces it.
        failed = {
            mark.submission for mark in own if mark.event == "fail" and mark.time < begin.time
        }
        rivals = [rival for rival in rivals if rival.submission not in failed]
        if not rivals:
            continue
        submissions = {begin.submission, *(rival.submission for rival in rivals)}
        kind = REPEATED_BY_UNKNOWN if max(submissions) in with_unknown else DOUBLED
        yield Finding(kind, f"{item.name}, by submissions {sorted(submissions)}")


def judge_bystanders(
    home: Path, completions: list[dict[str, str]], controller_log: str, uid: int
) -> Iterator[Finding]:
    """The test itself cancels none before the round is judged."""
    for job in (home / "released").read_text().split():
        yield Finding(WRONGLY_CANCELLED, f"the held bystander {job} was released")
    asked = re.findall(rf"REQUEST_KILL_JOB JobId=(\d+)\S* uid {uid}\b", controller_log)
    cancelled = {
        record.get("ArrayJobId", record["JobId"])
        for record in completions
        if record["TimeLimit"] == str(BYSTANDER_MINUTES) and record["JobState"] == "CANCELLED"
    }
    for job in sorted(cancelled.intersection(asked)):
        yield Finding(WRONGLY_CANCELLED, f"the bystander {job}")
