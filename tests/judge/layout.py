"""A site as its administrator writes it down: nodes, partitions, accounts and reservations."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

Settings = dict[str, Any]
Release = tuple[int, int]


def words(settings: Settings) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


@dataclass
class NodeKind:
    """Nodes that are alike. Memory is in MiB, and `cores` are those of the whole node."""

    prefix: str
    count: int
    cores: int
    memory: int
    gpus: int = 0
    sockets: int = 1
    threads: int = 1
    # CLOUD or FUTURE, for nodes that are not there at the start.
    state: str | None = None

    @property
    def cpus(self) -> int:
        return self.cores * self.threads

    @property
    def names(self) -> list[str]:
        return [f"{self.prefix}-{number + 1}" for number in range(self.count)]

    def line(self, name: str, port: int) -> str:
        line = (
            f"NodeName={name} Port={port} NodeHostname=localhost NodeAddr=127.0.0.1 "
            f"Sockets={self.sockets} CoresPerSocket={self.cores // self.sockets} "
            f"ThreadsPerCore={self.threads} RealMemory={self.memory} Features={self.prefix}"
        )
        if self.gpus:
            line += f" Gres=gpu:{self.prefix}:{self.gpus}"
        if self.state:
            line += f" State={self.state}"
        return line


@dataclass
class Partition:
    """A partition, with its settings as in slurm.conf."""

    name: str
    kinds: list[NodeKind]
    settings: Settings = field(default_factory=dict)

    @property
    def nodes(self) -> list[str]:
        return [name for kind in self.kinds for name in kind.names]

    @property
    def gpu_kinds(self) -> list[NodeKind]:
        return [kind for kind in self.kinds if kind.gpus]

    def line(self) -> str:
        nodes = ",".join(self.nodes)
        return " ".join([f"PartitionName={self.name}", f"Nodes={nodes}", *words(self.settings)])


@dataclass(frozen=True)
class Association:
    """A user's place in an account, for every partition or for one."""

    user: str
    account: str
    partition: str | None = None


# Each account with its parent. Alice shares astro with bob, and physics with carol too.
ACCOUNTS = {"physics": "root", "astro": "physics", "optics": "physics", "chem": "root"}
ALICE = Association("alice", "astro")
# The reservation that alice may use. Any other is closed to her.
OWN_RESERVATION = "course"


class Site:
    """A plain site, for rules to change."""

    def __init__(self, seed: int, release: Release) -> None:
        self.seed = seed
        self.release = release
        self.dice = Random(seed)
        cpu = NodeKind("std", self.pick(2, 3), cores=32, memory=128_000)
        gpu = NodeKind("v100", 2, cores=32, memory=192_000, gpus=4)
        self.cpu = Partition("cpu", [cpu], {"Default": "YES", "MaxTime": "2-00:00:00"})
        self.gpu = Partition("gpu", [gpu], {"MaxTime": "2-00:00:00"})
        self.partitions = [self.cpu, self.gpu]
        # Changes to the lab's slurm.conf. An empty value removes the key.
        self.settings: Settings = {}
        self.private: list[str] = []
        self.qos: dict[str, Settings] = {"normal": {}}
        self.accounts: dict[str, Settings] = {name: {} for name in ACCOUNTS}
        self.associations: dict[Association, Settings] = {
            ALICE: {},
            Association("bob", "astro"): {},
            Association("carol", "optics"): {},
        }
        self.reservations: dict[str, Settings] = {}
        self.drained: list[str] = []
        # The body of the Lua filter's function.
        self.filter: str | None = None
        # Options that requests should often have, to come near a rule's edge. Each has its choices.
        self.aims: list[dict[str, list[Any]]] = []
        # Jobs that a rule needs, running and then waiting: each is a user and sbatch's options.
        self.jobs: list[tuple[str, str]] = []
        self.waiting: list[tuple[str, str]] = []
        self.rules: list[str] = []
        # In a scene: the options of each job that an edit would start.
        self.cases: list[str] = []

    def pick(self, *choices: Any) -> Any:
        return self.dice.choice(choices)

    def either_partition(self) -> Partition:
        return self.dice.choice([self.cpu, self.gpu])

    def aim(self, at: Partition | None = None, **choices: list[Any]) -> None:
        if at:
            choices["partition"] = [at.name]
        self.aims.append(choices)

    def partition(self, name: str) -> Partition:
        return next(each for each in self.partitions if each.name == name)

    @property
    def kinds(self) -> list[NodeKind]:
        by_prefix = {kind.prefix: kind for each in self.partitions for kind in each.kinds}
        return list(by_prefix.values())

    def nodes_in(self, state: str | None) -> list[str]:
        return [name for kind in self.kinds if kind.state == state for name in kind.names]
