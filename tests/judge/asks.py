"""What the users of a site ask for: alice's requests, and the jobs that are there before them."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any

from layout import Site

MEMORY_KEYS = ("mem", "mem_per_cpu", "mem_per_gpu")


@dataclass(frozen=True)
class Ask:
    """One request, which can be put to slurmtop and to sbatch. Sizes are GiB, times minutes."""

    partition: str
    nodes: int = 1
    gpus_per_node: int = 0
    gpu_type: str | None = None
    cpus: int | None = None
    mem: int | None = None
    mem_per_cpu: int | None = None
    mem_per_gpu: int | None = None
    time: int | None = None
    time_min: int | None = None
    qos: str | None = None
    account: str | None = None
    constraint: str | None = None
    reservation: str | None = None
    exclusive: bool = False

    def common_options(self) -> list[str]:
        options = [f"--partition={self.partition}"]
        for key in (
            *MEMORY_KEYS,
            "time",
            "time_min",
            "qos",
            "account",
            "constraint",
            "reservation",
        ):
            value = getattr(self, key)
            if value is not None:
                unit = "G" if key in MEMORY_KEYS else ""
                options.append(f"--{key.replace('_', '-')}={value}{unit}")
        if self.exclusive:
            options.append("--exclusive")
        return options

    def for_slurmtop(self) -> list[str]:
        options = self.common_options()
        # Every node with GPUs has at least four.
        if self.nodes > 1 or self.gpus_per_node > 4:
            options.append(f"--nodes={self.nodes}")
        if self.cpus:
            options.append(f"--cpus={self.cpus}")
        if self.gpus_per_node:
            options.append(f"--gpus={self.gpus_per_node * self.nodes}")
        if self.gpu_type:
            options.append(f"--gpu-type={self.gpu_type}")
        return options

    def for_sbatch(self) -> list[str]:
        options = [*self.common_options(), f"--nodes={self.nodes}", "--ntasks-per-node=1"]
        if self.cpus:
            options.append(f"--cpus-per-task={self.cpus}")
        if self.gpus_per_node:
            kind = f"{self.gpu_type}:" if self.gpu_type else ""
            options.append(f"--gres=gpu:{kind}{self.gpus_per_node}")
        return options


def plain_choices(site: Site, partition: str, dice: Random) -> dict[str, Any]:
    choices: dict[str, Any] = {
        "partition": partition,
        "nodes": dice.choice([1, 1, 1, 1, 1, 2]),
        "cpus": dice.choice([None, None, 1, 2, 4, 5, 8, 16, 32]),
        "time": dice.choice([None, 10, 30, 30, 60, 60, 120, 240, 1440]),
        "exclusive": dice.random() < 0.06,
    }
    if site.partition(partition.split(",")[0]).gpu_kinds:
        choices["gpus_per_node"] = dice.choice([0, 1, 1, 1, 1, 2, 2, 4])
        choices["gpu_type"] = dice.choice([None, None, None, "v100"])
    if dice.random() < 0.5:
        key = dice.choice(["mem", *MEMORY_KEYS])
        choices[key] = dice.choice([1, 2, 4] if key == "mem_per_cpu" else [4, 16, 30, 60])
    return choices


def draw(site: Site, dice: Random) -> Ask:
    """Draws a plain request, and most often moves it to the edge of one of the site's rules."""
    aimed: dict[str, Any] = {}
    if site.aims and dice.random() < 0.85:
        aimed = {key: dice.choice(values) for key, values in dice.choice(site.aims).items()}
    names = ["cpu", "gpu", *(each.name for each in site.partitions)]
    choices = plain_choices(site, aimed.get("partition") or dice.choice(names), dice)
    if aimed.keys() & MEMORY_KEYS:
        choices = {key: value for key, value in choices.items() if key not in MEMORY_KEYS}
    ask = Ask(**choices | aimed)
    if not ask.gpus_per_node:
        ask = replace(ask, gpu_type=None, mem_per_gpu=None)
    if ask.time_min and (ask.time is None or ask.time <= ask.time_min):
        ask = replace(ask, time_min=None)
    return ask


def for_free(ask: Ask) -> Ask:
    """Keeps one partition, since `free` answers for each by itself."""
    return replace(ask, partition=ask.partition.split(",")[0])


def for_launch(ask: Ask, site: Site, dice: Random) -> Ask:
    """Sometimes adds a partition, or writes the account in capitals."""
    others = [each.name for each in site.partitions if each.name != ask.partition]
    if "," not in ask.partition and dice.random() < 0.2:
        names = [ask.partition, dice.choice(others)]
        dice.shuffle(names)
        ask = replace(ask, partition=",".join(names))
    if dice.random() < 0.12:
        ask = replace(ask, account=(ask.account or "astro").upper())
    return ask


def other_job(site: Site, dice: Random, sizes: list[int]) -> tuple[str, str]:
    """Draws a user and a job, whose size is in quarters of a node."""
    partition = dice.choice([site.cpu, site.gpu])
    quarters = dice.choice(sizes)
    nodes = max(1, quarters // 4)
    quarters //= nodes
    cpus = partition.kinds[0].cpus * quarters // 4 // dice.choice([1, 1, 2])
    # These times are well away from those of requests, so that backfill's windows are clear.
    options = f"-p {partition.name} -N {nodes} -c {cpus} -t {dice.choice([20, 50, 100, 200, 400])}"
    options += f" --mem-per-cpu={dice.choice([500, 1000, 1900])}"
    if partition.gpu_kinds:
        options += f" --gres=gpu:{quarters}"
    return dice.choice(["alice", "bob", "bob", "carol", "carol"]), options


def running_jobs(site: Site, dice: Random) -> list[tuple[str, str]]:
    count = dice.choice([1, 3, 5, 7, 9])
    return site.jobs + [other_job(site, dice, [1, 1, 2, 2, 3, 4]) for _ in range(count)]


def waiting_jobs(site: Site, dice: Random) -> list[tuple[str, str]]:
    count = dice.choice([0, 0, 1, 2, 3])
    return site.waiting + [other_job(site, dice, [4, 8, 8]) for _ in range(count)]
