"""What a round does, all drawn from its seed. Only the timing differs when it is played again."""

from dataclasses import dataclass
from enum import Enum, auto
from random import Random


class Accounting(Enum):
    """Whether slurmdbd answers, is stopped, or is not configured."""

    UP = auto()
    DOWN = auto()
    ABSENT = auto()


class Shape(Enum):
    """The kind of launch."""

    SINGLES = auto()
    ARRAY = auto()
    PIPELINE = auto()
    OWN_SCRIPT = auto()
    OWN_ARRAY = auto()


class Fault(Enum):
    """What befalls one call of sbatch."""

    NONE = auto()
    KILL_BEFORE = auto()  # slurmtop is killed, and no job is made.
    KILL_DURING = auto()  # slurmtop is killed, and its sbatch makes the job a little later.
    KILL_AFTER = auto()  # The job is made, and slurmtop is killed before it hears.
    ERROR_BEFORE = auto()  # The connection breaks, and no job is made.
    ERROR_AFTER = auto()  # The job is made, and the reply is lost.
    CRASH_AFTER = auto()  # The controller crashes once it has answered.
    CRASH_AND_KILL = auto()


class Step(Enum):
    """What happens between the launch and the user's last retries."""

    RETRY = auto()
    CANCEL = auto()
    WAIT = auto()  # It goes on beside the steps that follow.
    LOOK = auto()
    CRASH = auto()
    FORGET = auto()
    FINISH = auto()  # The jobs run to their end with no slurmtop watching.
    PURGE = auto()  # So they do, and then MinJobAge passes.
    SWITCH_ACCOUNTING = auto()


@dataclass(frozen=True)
class Item:
    """One job or array task."""

    name: str
    parents: tuple[str, ...]
    fails_once: bool


@dataclass(frozen=True)
class Call:
    """One run of slurmtop that submits."""

    # For each of its calls of sbatch in turn.
    faults: tuple[Fault, ...] = ()
    kill_after_seconds: float | None = None


@dataclass(frozen=True)
class Scenario:
    """The site, the launch and the steps of one round."""

    seed: int
    shape: Shape
    items: tuple[Item, ...]
    # Of the node's 40, so that some jobs have to wait.
    cpus: int
    # Whether the work lasts until a step lets it finish.
    is_gated: bool
    accounting: Accounting
    replaces_comments: bool
    forgets_soon: bool
    launch: Call
    steps: tuple[tuple[Step, Call], ...]

    @staticmethod
    def of(seed: int) -> "Scenario":
        random = Random(seed)
        shape = random.choices(list(Shape), [3, 2, 3, 1, 1])[0]
        items = draw_items(random, shape)
        calls = {Shape.SINGLES: len(items), Shape.PIPELINE: 4}.get(shape, 1)
        accounting = random.choice(list(Accounting))
        forgets_soon = random.random() < 0.5
        weights = {
            Step.RETRY: 4,
            Step.CANCEL: 2,
            Step.WAIT: 2,
            Step.LOOK: 1,
            Step.CRASH: 2,
            Step.FORGET: 2,
            Step.FINISH: 2,
            Step.PURGE: 4 if forgets_soon else 0,
            Step.SWITCH_ACCOUNTING: 1 if accounting is Accounting.DOWN else 0,
        }
        steps = random.choices(list(weights), list(weights.values()), k=random.randint(2, 5))
        return Scenario(
            seed=seed,
            shape=shape,
            items=items,
            cpus=random.choice([1, 1, 13, 30]),
            is_gated=random.random() < 0.4,
            accounting=accounting,
            replaces_comments=random.random() < 0.5,
            forgets_soon=forgets_soon,
            launch=draw_call(random, calls),
            steps=tuple((step, draw_call(random, min(calls, 2))) for step in steps),
        )

    def __str__(self) -> str:
        words = [f"{self.shape.name} of {len(self.items)}", f"accounting {self.accounting.name}"]
        if self.replaces_comments:
            words.append("filter")
        if self.forgets_soon:
            words.append("MinJobAge=2")
        return ", ".join(words).lower().replace("_", " ")


def draw_items(random: Random, shape: Shape) -> tuple[Item, ...]:
    """The items are in the order of the launch's plan."""
    parents: dict[str, tuple[str, ...]]
    if shape is Shape.PIPELINE:
        parents = {"a": (), "b0": ("a",), "b1": ("a",), "c": ("a",), "d": ("b0", "b1", "c")}
    else:
        count = 1 if shape is Shape.OWN_SCRIPT else random.randint(2, 5)
        parents = {f"i{index}": () for index in range(count)}
    return tuple(Item(name, after, random.random() < 0.15) for name, after in parents.items())


def draw_call(random: Random, calls: int) -> Call:
    if random.random() < 0.15:
        return Call(kill_after_seconds=random.uniform(0, 0.3 + 0.1 * calls))
    fault = random.choices(list(Fault), [3, 2, 2, 4, 1, 3, 4, 1])[0]
    return Call(faults=(Fault.NONE,) * random.randrange(calls) + (fault,))
