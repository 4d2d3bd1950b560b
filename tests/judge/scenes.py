"""Sites that are built so that each of alice's jobs waits, and an edit would start it."""

from collections.abc import Callable

from layout import ALICE, OWN_RESERVATION, NodeKind, Partition, Release, Site

CASES = 5
# A scene changes a plain site, and returns what draws the options of a job that waits there.
Scene = Callable[[Site, Partition], Callable[[], str]]


def size(site: Site, partition: Partition) -> str:
    """Draws a job for one node, which takes up to a quarter of it."""
    options = f"-p {partition.name} {site.pick('-c 2', '-c 8', '-n 4 -N 1', '-n 2 -c 2 -N 1')}"
    memory: str = site.pick("", " --mem=8G", " --mem-per-cpu=1G")
    return options + memory + (" --gres=gpu:1" if partition.gpu_kinds else "")


def longer_than(site: Site, minutes: int) -> str:
    return f"-t {min(int(minutes * site.pick(1.3, 2, 4, 8)), 2880)}"


def fill(site: Site, partition: Partition) -> None:
    for node in partition.nodes:
        site.jobs.append(("bob", f"-p {partition.name} -w {node} --exclusive -t 2000"))


def maintenance(site: Site, partition: Partition) -> Callable[[], str]:
    minutes = site.pick(25, 60, 200, 600)
    site.reservations["upgrade"] = {
        "StartTime": f"now+{minutes}minutes",
        "Duration": 300,
        "Flags": "MAINT",
        "Nodes": "ALL",
        "Users": "root",
    }
    return lambda: f"{size(site, partition)} {longer_than(site, minutes)}"


def backfill_window(site: Site, partition: Partition) -> Callable[[], str]:
    minutes = site.pick(40, 120, 400)
    site.jobs.append(("bob", f"-p {partition.name} -c 4 -t {minutes}"))
    nodes = len(partition.nodes)
    site.waiting.append(("carol", f"-p {partition.name} -N {nodes} --exclusive -t 600"))
    site.settings["PriorityWeightFairshare"] = 0
    return lambda: f"{size(site, partition)} {longer_than(site, minutes)}"


def uneven_windows(site: Site, partition: Partition) -> Callable[[], str]:
    """One node is wanted too soon for any job, and the other only later."""
    minutes = site.pick(90, 300)
    for node, busy in zip(partition.nodes, [4, minutes, 4], strict=False):
        site.jobs.append(("bob", f"-p {partition.name} -w {node} -c 4 -t {busy + 10}"))
        site.waiting.append(("carol", f"-p {partition.name} -w {node} --exclusive -t 600"))
    site.settings["PriorityWeightFairshare"] = 0
    return lambda: f"{size(site, partition)} {longer_than(site, minutes + 10)}"


def spare_partition(site: Site, partition: Partition) -> Callable[[], str]:
    fill(site, partition)
    kind = NodeKind("spare", 1, cores=16, memory=64_000, gpus=2 if partition.gpu_kinds else 0)
    spare = Partition("spare", [kind], {"MaxTime": site.pick(120, 2880)})
    if site.pick(True, False):
        site.qos["guest"] = {}
        spare.settings["AllowQos"] = "guest"
    site.partitions.append(spare)
    return lambda: f"{size(site, partition)} -t {site.pick(30, 100, 240)}"


def full_qos(site: Site, partition: Partition) -> Callable[[], str]:
    site.qos["normal"] = site.pick({"MaxJobsPU": 1}, {"MaxTRESPU": "cpu=9"}, {"GrpTRES": "cpu=9"})
    site.qos["extra"] = {"MaxWall": site.pick(120, 2880), "UsageFactor": 2}
    site.jobs.append(("alice", f"-p {partition.name} -c 8 -t 2000"))
    return lambda: f"{size(site, partition)} -t {site.pick(30, 100, 240)}"


def too_long(site: Site, partition: Partition) -> Callable[[], str]:
    minutes = site.pick(30, 125, 1200)
    holder = site.pick(partition.settings, site.qos["normal"], site.associations[ALICE])
    holder["MaxTime" if holder is partition.settings else "MaxWall"] = minutes
    return lambda: f"{size(site, partition)} {longer_than(site, minutes)}"


def short_budget(site: Site, partition: Partition) -> Callable[[], str]:
    site.settings["AccountingStorageEnforce"] = "associations,limits,qos,safe"
    site.accounts["astro"][site.pick("GrpTRESMins", "GrpTRESRunMins")] = "cpu=1200"
    return lambda: f"{size(site, partition)} -t {site.pick(700, 1000, 1400)}"


def forgotten_reservation(site: Site, partition: Partition) -> Callable[[], str]:
    site.reservations[OWN_RESERVATION] = {
        "StartTime": "now",
        "Duration": 600,
        "Nodes": ",".join(partition.nodes),
        "Users": "alice",
    }
    return lambda: f"{size(site, partition)} -t {site.pick(30, 240)}"


SCENES: list[Scene] = [
    maintenance,
    backfill_window,
    uneven_windows,
    spare_partition,
    full_qos,
    too_long,
    short_budget,
    forgotten_reservation,
]


def scene_of(seed: int, release: Release) -> Site:
    """Builds a site, with its cases. The seeds go through the scenes in turn."""
    site = Site(seed, release)
    scene = SCENES[seed % len(SCENES)]
    partition = site.either_partition()
    draw = scene(site, partition)
    site.rules.append(f"{scene.__name__} in {partition.name}")
    site.cases = [draw() for _ in range(CASES)]
    return site
