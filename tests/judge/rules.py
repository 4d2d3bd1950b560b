"""The rules that a site may have. Each changes the site, aims requests at its edge, and returns
its figures in a few words. A site has at most one rule of each topic, applied in the order here.
"""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from layout import (
    ALICE,
    OWN_RESERVATION,
    Association,
    NodeKind,
    Partition,
    Release,
    Settings,
    Site,
    words,
)

Apply = Callable[[Site], str]


@dataclass(frozen=True)
class Rule:
    """One thing that an administrator may set up."""

    apply: Apply
    topic: str
    # Its share of the sites, were no other rule of its topic to compete.
    chance: float
    since: Release


RULES: list[Rule] = []


def rule(
    topic: str = "", chance: float = 0.12, since: Release = (0, 0)
) -> Callable[[Apply], Apply]:
    def register(apply: Apply) -> Apply:
        RULES.append(Rule(apply, topic or apply.__name__, chance, since))
        return apply

    return register


def site_of(seed: int, release: Release) -> Site:
    site = Site(seed, release)
    drawn = [each for each in RULES if site.dice.random() < each.chance]
    site.dice.shuffle(drawn)
    # Two more come by turns, so that a run of half as many sites as there are rules has them all.
    drawn += [RULES[turn % len(RULES)] for turn in (seed, seed + len(RULES) // 2)]
    by_topic = {each.topic: each for each in drawn if each.since <= release}
    for each in RULES:
        if each in by_topic.values():
            site.rules.append(f"{each.apply.__name__}({each.apply(site)})")
    return site


def change(name: str, settings: Settings, /, **changes: object) -> str:
    """Adds the changes to the settings of what is named. Lists of resources are merged."""
    for key, value in changes.items():
        if "TRES" in key and key in settings:
            kind = str(value).split("=")[0]
            kept = [each for each in settings[key].split(",") if each.split("=")[0] != kind]
            value = ",".join([*kept, str(value)])
        if key == "Flags" and key in settings:
            value = f"{settings[key]},{value}"
        settings[key] = value
    return " ".join([name, *words(changes)]).strip()


def change_partition(partition: Partition, **changes: object) -> str:
    return change(partition.name, partition.settings, **changes)


# Nodes


@rule(chance=0.35)
def a100_node(site: Site) -> str:
    site.gpu.kinds.append(NodeKind("a100", 1, cores=64, memory=512_000, gpus=8))
    site.aim(site.gpu, gpus_per_node=[2, 4, 8], gpu_type=["a100", "v100", None])
    return "8 GPUs, in gpu"


@rule(chance=0.2)
def fat_node(site: Site) -> str:
    site.cpu.kinds.append(NodeKind("fat", 1, cores=48, memory=768_000))
    site.aim(site.cpu, mem=[120, 200, 700], constraint=[None, None, "fat", "std", "fat|std"])
    return "in cpu"


@rule(chance=0.4)
def two_sockets(site: Site) -> str:
    for kind in site.kinds:
        kind.sockets = 2
    return ""


@rule(chance=0.3)
def hyper_threading(site: Site) -> str:
    kinds = site.pick(site.kinds, site.cpu.kinds, site.gpu.kinds)
    for kind in kinds:
        kind.threads = 2
    site.aim(cpus=[1, 3, 15, 33, 64])
    return ",".join(kind.prefix for kind in kinds)


@rule(chance=0.3)
def consumables(site: Site) -> str:
    kind = site.pick("CR_CPU_Memory", "CR_CPU_Memory", "CR_Core", "CR_CPU")
    return change("", site.settings, SelectTypeParameters=kind)


@rule(chance=0.2)
def drained_nodes(site: Site) -> str:
    partition = site.either_partition()
    site.drained = site.pick(partition.nodes[:1], partition.nodes[-1:], partition.nodes)
    site.aim(partition, nodes=[1, len(partition.nodes)])
    return ",".join(site.drained)


@rule()
def cloud_nodes(site: Site) -> str:
    kind = NodeKind("cloud", 4, cores=16, memory=64_000, state="CLOUD")
    partition = Partition("cloud", [kind], {"MaxTime": "1-00:00:00"})
    site.partitions.append(partition)
    site.settings |= {"ResumeProgram": "/bin/true", "SuspendProgram": "/bin/true"}
    site.settings |= {"ResumeTimeout": 60_000, "SuspendTime": 60_000}
    site.aim(partition, nodes=[1, 1, 2], cpus=[4, 16, 20])
    if site.release < (23, 2) and site.pick(True, False, False):
        site.private.append("cloud")
        return "PrivateData=cloud"
    return ""


@rule(chance=0.08)
def dynamic_future_node(site: Site) -> str:
    # Slurm gives the name only to a machine of the very same shape.
    found = subprocess.check_output(["/usr/sbin/slurmd", "-C"], text=True)
    shape = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", found)}
    kind = NodeKind("burst", 1, cores=0, memory=2000, state="FUTURE")
    kind.sockets = shape["SocketsPerBoard"]
    kind.cores = shape["CoresPerSocket"] * kind.sockets
    kind.threads = shape["ThreadsPerCore"]
    partition = Partition("burst", [kind], {"MaxTime": "1-00:00:00"})
    site.partitions.append(partition)
    site.aim(partition, nodes=[1], cpus=[1, 2], mem=[None, 1])
    return ""


# Partitions


@rule(chance=0.3)
def debug_partition(site: Site) -> str:
    debug = Partition("debug", site.pick(site.cpu.kinds[:1], site.cpu.kinds + site.gpu.kinds))
    site.partitions.append(debug)
    site.aim(partition=["debug", "debug,cpu", "cpu,debug"], time=[10, 30, 60])
    return change_partition(debug, MaxTime=30, PriorityTier=site.pick(1, 1, 5))


@rule(chance=0.25)
def max_time(site: Site) -> str:
    partition = site.either_partition()
    limit = site.pick(120, 240, 480, "UNLIMITED")
    if limit != "UNLIMITED":
        site.aim(partition, time=[limit, limit * 2], time_min=[None, None, 60])
    return change_partition(partition, MaxTime=limit)


@rule(chance=0.25)
def default_time(site: Site) -> str:
    site.aim(time=[None])
    minutes = site.pick(10, 60)
    return "; ".join(change_partition(each, DefaultTime=minutes) for each in (site.cpu, site.gpu))


@rule("node counts")
def max_nodes(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, nodes=[1, 2, 2])
    return change_partition(partition, MaxNodes=1)


@rule("node counts", chance=0.07)
def min_nodes(site: Site) -> str:
    site.aim(site.cpu, nodes=[1, 2, 2])
    return change_partition(site.cpu, MinNodes=2)


@rule("most memory", chance=0.18)
def max_mem_per_cpu(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, cpus=[1, 2, 8], mem=[8, 30, 60, 100])
    site.aim(partition, cpus=[1, 4, 12], mem_per_cpu=[2, 6, 10])
    limit = site.pick(2000, 3000, 4096)
    if site.pick(True, False, False):
        return change("cluster", site.settings, MaxMemPerCPU=limit)
    return change_partition(partition, MaxMemPerCPU=limit)


@rule("most memory")
def max_mem_per_node(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, mem=[32, 64, 80])
    site.aim(partition, cpus=[8, 16, 24], mem_per_cpu=[4])
    return change_partition(partition, MaxMemPerNode=65_536)


@rule()
def max_cpus_per_node(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, cpus=[8, 16, 24, 28])
    return change_partition(partition, MaxCPUsPerNode=site.pick(16, 24))


@rule("default memory", chance=0.17)
def no_default_memory(site: Site) -> str:
    site.settings["DefMemPerCPU"] = ""
    site.aim(mem=[None])
    return ""


@rule("default memory")
def def_mem_per_cpu(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, mem=[None], cpus=[4, 16, 24, 32])
    # Slurm takes no default that is above the maximum.
    size = min(site.pick(2000, 4000, 8000), partition.settings.get("MaxMemPerCPU", 8000))
    return change_partition(partition, DefMemPerCPU=size)


@rule("default memory")
def def_mem_per_node(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, mem=[None])
    return change_partition(partition, DefMemPerNode=site.pick(16_000, 64_000))


@rule("default memory", chance=0.15)
def def_mem_per_gpu(site: Site) -> str:
    site.aim(site.gpu, mem=[None], gpus_per_node=[1, 2, 4])
    return change_partition(site.gpu, DefMemPerGPU=site.pick(32_000, 48_000, 64_000))


@rule(chance=0.15)
def def_cpu_per_gpu(site: Site) -> str:
    site.aim(site.gpu, cpus=[None], gpus_per_node=[1, 2, 4])
    return change_partition(site.gpu, DefCpuPerGPU=site.pick(4, 8, 10))


@rule("sharing")
def exclusive_user(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, cpus=[2, 4])
    return change_partition(partition, ExclusiveUser="YES")


@rule("sharing")
def whole_nodes(site: Site) -> str:
    partition = site.either_partition()
    site.aim(partition, cpus=[2, 4])
    return change_partition(partition, OverSubscribe="EXCLUSIVE")


@rule(chance=0.3)
def enforce_part_limits(site: Site) -> str:
    return change("", site.settings, EnforcePartLimits=site.pick("ALL", "ANY"))


# Accounts


@rule(chance=0.3)
def second_account(site: Site) -> str:
    site.associations[Association("alice", "chem")] = {}
    site.aim(account=["chem", "astro"])
    return "alice is also in chem"


@rule("closed partition")
def allow_accounts(site: Site) -> str:
    site.aim(site.gpu, account=[None, "astro"])
    return change_partition(site.gpu, AllowAccounts=site.pick("physics", "astro", "chem,optics"))


@rule("closed partition", chance=0.08)
def deny_accounts(site: Site) -> str:
    site.aim(site.gpu, account=[None, "astro"])
    return change_partition(site.gpu, DenyAccounts=site.pick("physics", "astro", "chem"))


@rule("closed partition", chance=0.1)
def allow_qos(site: Site) -> str:
    site.qos["gpuq"] = {}
    site.aim(site.gpu, qos=[None, "gpuq"])
    return change_partition(site.gpu, AllowQos="gpuq")


@rule()
def partition_associations(site: Site) -> str:
    site.qos["short"] = {"MaxWall": 60}
    limits = {"DefaultQOS": "short", "MaxTRES": "gres/gpu=2"}
    site.associations[Association("alice", "astro", "gpu")] = limits
    site.aim(site.gpu, time=[60, 120], gpus_per_node=[1, 2, 4])
    site.aim(site.cpu, time=[120])
    return "alice in gpu: MaxTRES=gres/gpu=2, and by default QoS short with MaxWall=60"


def aim_at_amount(site: Site) -> str:
    """Picks an amount of one resource for a limit, and aims requests around it."""
    kind = site.pick("cpu", "cpu", "gres/gpu", "gres/gpu", "gres/gpu:v100", "mem", "node")
    if kind == "cpu":
        count = site.pick(16, 24, 48)
        site.aim(
            cpus=[count // 2, count, count // 2 + 4], nodes=[1, 2], exclusive=[False] * 3 + [True]
        )
        return f"cpu={count}"
    if kind == "mem":
        site.aim(mem=[32, 64, 80], nodes=[1, 1, 2])
        return "mem=64G"
    if kind == "node":
        site.aim(nodes=[1, 2, 3])
        return f"node={site.pick(1, 2)}"
    site.aim(site.gpu, gpus_per_node=[1, 2, 3, 4], nodes=[1, 1, 2], gpu_type=[None, "v100"])
    return f"{kind}={site.pick(2, 3, 4)}"


def some_association(site: Site) -> tuple[str, Settings]:
    name = site.pick("alice", "astro", "physics")
    return name, site.associations[ALICE] if name == "alice" else site.accounts[name]


@rule(chance=0.2)
def account_group_limit(site: Site) -> str:
    return change(*some_association(site), GrpTRES=aim_at_amount(site))


@rule()
def account_job_size(site: Site) -> str:
    return change(*some_association(site), MaxTRES=aim_at_amount(site))


@rule()
def account_max_wall(site: Site) -> str:
    site.aim(time=[None, 240, 480], time_min=[None, None, 60])
    return change(*some_association(site), MaxWall=240)


@rule(chance=0.1)
def account_job_count(site: Site) -> str:
    site.jobs.append(("alice", "-p cpu -t 200 --mem-per-cpu=500"))
    key = site.pick("MaxJobs", "GrpJobs", "MaxSubmitJobs", "GrpSubmitJobs")
    return change(*some_association(site), **{key: site.pick(2, 3, 4)})


# Qualities of service


def some_qos(site: Site) -> tuple[str, Settings]:
    """Picks the default QoS, one that must be asked for, or a partition's. Call it after an aim,
    which it then narrows to that QoS.
    """
    name = site.pick("normal", "normal", "extra", "part")
    aim = site.aims[-1]
    if name == "extra":
        aim["qos"] = ["extra"]
    if name == "part":
        partition = site.partition(aim["partition"][0]) if "partition" in aim else site.cpu
        aim["partition"] = [partition.name]
        name = f"part_{partition.name}"
        partition.settings["QOS"] = name
    return name, site.qos.setdefault(name, {})


def limit_qos(site: Site, key: str, value: object) -> str:
    name, settings = some_qos(site)
    return change(f"QoS {name}", settings, **{key: value})


@rule(chance=0.18)
def qos_per_job(site: Site) -> str:
    return limit_qos(site, "MaxTRESPerJob", aim_at_amount(site))


@rule()
def qos_per_node(site: Site) -> str:
    site.aim(site.gpu, gpus_per_node=[1, 2, 4], cpus=[8, 16, 24], nodes=[1, 2])
    return limit_qos(site, "MaxTRESPerNode", site.pick("gres/gpu=2", "cpu=16"))


@rule(chance=0.2)
def qos_per_user(site: Site) -> str:
    return limit_qos(site, "MaxTRESPerUser", aim_at_amount(site))


@rule()
def qos_per_account(site: Site) -> str:
    return limit_qos(site, "MaxTRESPerAccount", aim_at_amount(site))


@rule()
def qos_group_limit(site: Site) -> str:
    return limit_qos(site, "GrpTRES", aim_at_amount(site))


@rule(chance=0.07)
def qos_least_gpus(site: Site) -> str:
    site.gpu.settings["QOS"] = "part_gpu"
    site.aim(site.gpu, gpus_per_node=[0, 1])
    return change("QoS part_gpu", site.qos.setdefault("part_gpu", {}), MinTRESPerJob="gres/gpu=1")


@rule()
def qos_job_count(site: Site) -> str:
    site.jobs.append(("alice", "-p cpu -t 200 --mem-per-cpu=500"))
    site.aim(site.cpu)
    key = site.pick("MaxJobsPerUser", "MaxSubmitJobsPerUser", "MaxJobsPerAccount")
    return limit_qos(site, key, site.pick(1, 2, 3))


@rule(chance=0.18)
def qos_max_wall(site: Site) -> str:
    minutes = site.pick(60, 240)
    site.aim(time=[None, minutes, minutes * 2], time_min=[None, None, 30])
    return limit_qos(site, "MaxWall", minutes)


@rule(chance=0.1)
def over_part_qos(site: Site) -> str:
    site.gpu.settings["QOS"] = "part_gpu"
    change("", site.qos.setdefault("part_gpu", {}), MaxTRESPerJob="gres/gpu=2")
    site.qos["wide"] = {"Flags": "OverPartQOS", "MaxTRESPerJob": "gres/gpu=6"}
    site.aim(site.gpu, qos=[None, "wide", "wide"], gpus_per_node=[2, 3, 4], nodes=[1, 2])
    return "a job has 2 GPUs by QoS part_gpu, and 6 by QoS wide"


@rule(chance=0.1)
def partition_time_limit(site: Site) -> str:
    site.qos["long"] = {}
    site.aim(qos=[None, "long", "long"], time=[4320, 7200, 10_080])
    return change("QoS long", site.qos["long"], Flags="PartitionTimeLimit", MaxWall=7200)


@rule(since=(23, 11))
def relative_qos(site: Site) -> str:
    site.qos["share"] = {}
    site.aim(site.cpu, qos=["share"], cpus=[16, 28, 32], nodes=[1, 2])
    key = site.pick("MaxTRESPerJob", "MaxTRESPerUser", "GrpTRES")
    return change("QoS share", site.qos["share"], Flags="Relative", **{key: "cpu=25"})


@rule(chance=0.1, since=(21, 8))
def limit_factor(site: Site) -> str:
    site.qos["boost"] = {"LimitFactor": site.pick(2, 2, 0.5)}
    site.aim(qos=["boost", "boost", None], cpus=[8, 16, 24, 32], nodes=[1, 1, 2])
    limit = change(*some_association(site), **{site.pick("GrpTRES", "MaxTRES"): "cpu=16"})
    return f"{limit}; QoS boost LimitFactor={site.qos['boost']['LimitFactor']}"


@rule(chance=0.1)
def qos_overrides_account(site: Site) -> str:
    site.qos["grant"] = {"GrpTRES": "gres/gpu=6"}
    site.aim(site.gpu, qos=["grant", "grant", None], gpus_per_node=[2, 3, 4], nodes=[1, 1, 2])
    return change(*some_association(site), GrpTRES="gres/gpu=2") + "; QoS grant GrpTRES=gres/gpu=6"


@rule(chance=0.2)
def deny_on_limit(site: Site) -> str:
    for settings in site.qos.values():
        change("", settings, Flags="DenyOnLimit")
    return "every QoS"


# Budgets


def budget(site: Site, key: str, amount: str) -> str:
    if site.pick(True, True, False):
        return change(*some_association(site), **{key: amount})
    return limit_qos(site, key, amount)


def enforce(site: Site) -> str:
    if site.pick(True, False, False):
        return ", not safe"
    site.settings["AccountingStorageEnforce"] = "associations,limits,qos,safe"
    return ", safe"


@rule("budget")
def cpu_budget(site: Site) -> str:
    site.aim(cpus=[4, 16, 32], time=[60, 240, 480], time_min=[None, None, None, 30])
    return budget(site, "GrpTRESMins", f"cpu={site.pick(3000, 6000, 12_000)}") + enforce(site)


@rule("budget")
def gpu_budget(site: Site) -> str:
    site.aim(site.gpu, gpus_per_node=[1, 2, 4], time=[60, 240, 480])
    return budget(site, "GrpTRESMins", f"gres/gpu={site.pick(600, 1500)}") + enforce(site)


@rule("budget")
def billing_budget(site: Site) -> str:
    weights = site.pick("CPU=1.0,Mem=0.25G,GRES/gpu=16", "CPU=0.5,GRES/gpu=20")
    site.gpu.settings["TRESBillingWeights"] = weights
    if site.pick(True, False, False):
        site.settings["PriorityFlags"] = "MAX_TRES"
    site.aim(site.gpu, gpus_per_node=[1, 2, 4], time=[60, 240, 480])
    limit = budget(site, "GrpTRESMins", f"billing={site.pick(10_000, 25_000)}")
    return f"{limit}{enforce(site)}, weights {weights} {site.settings.get('PriorityFlags', '')}"


@rule("budget", chance=0.05)
def spent_budget(site: Site) -> str:
    site.aim(site.gpu)
    return budget(site, "GrpTRESMins", "gres/gpu=0") + enforce(site)


@rule()
def running_minutes(site: Site) -> str:
    site.aim(site.gpu, gpus_per_node=[1, 2, 4], cpus=[4, 16], time=[60, 240, 480])
    return budget(site, "GrpTRESRunMins", site.pick("cpu=5000", "gres/gpu=1000"))


@rule(chance=0.2)
def usage_factor(site: Site) -> str:
    flags = site.pick({}, {"Flags": "UsageFactorSafe"})
    return change("QoS normal", site.qos["normal"], UsageFactor=site.pick(0.5, 2), **flags)


@rule(chance=0.15)
def no_decay(site: Site) -> str:
    return change("", site.settings, PriorityDecayHalfLife=0, PriorityUsageResetPeriod="NONE")


# Reservations. Each begins well away from any time limit that is asked for, so that the
# minutes that a site lasts change nothing.


def reserve(site: Site, name: str, minutes: int, **settings: object) -> str:
    start = f"now+{minutes}minutes" if minutes else "now"
    site.reservations[name] = {}
    return change(name, site.reservations[name], StartTime=start, **settings)


def some_nodes(site: Site, partition: Partition) -> str:
    return ",".join(site.pick(partition.nodes[:1], partition.nodes[:2], partition.nodes))


def reserve_for_carol(site: Site, minutes: int, **settings: object) -> str:
    site.aim(site.gpu, time=[30, 60, 240, 1440])
    nodes = some_nodes(site, site.gpu)
    return reserve(site, "theirs", minutes, Duration=300, Nodes=nodes, Users="carol", **settings)


@rule("their reservation", chance=0.1)
def their_reservation_now(site: Site) -> str:
    return reserve_for_carol(site, 0)


@rule("their reservation", chance=0.1)
def their_reservation_ahead(site: Site) -> str:
    return reserve_for_carol(site, site.pick(45, 180))


@rule("their reservation", chance=0.08)
def floating_reservation(site: Site) -> str:
    return reserve_for_carol(site, site.pick(45, 180), Flags="TIME_FLOAT")


@rule("their reservation", chance=0.08)
def daily_reservation(site: Site) -> str:
    return reserve_for_carol(site, site.pick(90, 720), Flags="DAILY")


@rule("cpu reservation", chance=0.1)
def reserved_cores(site: Site) -> str:
    site.aim(site.cpu, cpus=[8, 16, 24, 32], nodes=[1, len(site.cpu.nodes)])
    node = site.cpu.nodes[0]
    start = site.pick(0, 0, 90)
    return reserve(site, "cores", start, Duration=600, Nodes=node, CoreCnt=12, Users="carol")


@rule("cpu reservation", chance=0.2)
def own_reservation(site: Site) -> str:
    site.aim(site.cpu, reservation=[OWN_RESERVATION], time=[30, 120, 480], nodes=[1, 1, 2])
    site.aim(site.cpu, reservation=[OWN_RESERVATION, None])
    owner = site.pick({"Users": "alice"}, {"Accounts": "astro"}, {"Accounts": "physics"})
    nodes = some_nodes(site, site.cpu)
    return reserve(site, OWN_RESERVATION, site.pick(0, 0, 90), Duration=300, Nodes=nodes, **owner)


# Only maintenance may overlap other reservations, so it is made last.
@rule(chance=0.2)
def maintenance(site: Site) -> str:
    site.aim(time=[None, 60, 120, 240, 480], time_min=[None, None, None, 30])
    nodes = site.pick("ALL", "ALL", ",".join(site.gpu.nodes))
    minutes = site.pick(90, 180, 360)
    return reserve(site, "works", minutes, Duration=480, Nodes=nodes, Users="root", Flags="MAINT")


# Jobs that wait


@rule(chance=0.25)
def wide_job_waits(site: Site) -> str:
    partition = site.either_partition()
    minutes = site.pick(50, 100, 200)
    where = f"-p {partition.name} --mem-per-cpu=500"
    site.jobs.append(("bob", f"{where} -w {partition.nodes[0]} -c 4 -t {minutes}"))
    site.waiting.append(("carol", f"{where} -N {len(partition.nodes)} --exclusive -t 100"))
    for _ in range(2):
        site.aim(partition, nodes=[1], cpus=[2, 4], time=[10, 30, 240, 1440])
    return f"for all of {partition.name}"


@rule(chance=0.08)
def licences(site: Site) -> str:
    site.settings["Licenses"] = "matlab:2"
    site.jobs.append(("bob", "-p cpu -L matlab:2 -t 200 --mem-per-cpu=500"))
    site.waiting.append(("alice", "-p cpu -L matlab:1 -t 50 --mem-per-cpu=500"))
    return "bob has both, and alice waits for one"


# Pre-emption


def fill_gpus(site: Site, options: str) -> None:
    for node in site.gpu.nodes:
        site.jobs.append(("carol", f"{options} -w {node} --gres=gpu:4 -c 8 -t 400"))


@rule("pre-emption")
def preempt_by_partition(site: Site) -> str:
    mode = site.pick("REQUEUE", "CANCEL")
    site.settings |= {"PreemptType": "preempt/partition_prio", "PreemptMode": mode}
    for partition in site.partitions:
        partition.settings |= {"PriorityTier": 10, "PreemptMode": "OFF"}
    settings = {"PriorityTier": 1, "PreemptMode": mode, "MaxTime": "1-00:00:00"}
    site.partitions.append(Partition("scavenge", site.cpu.kinds + site.gpu.kinds, settings))
    fill_gpus(site, "-p scavenge")
    site.aim(site.gpu, gpus_per_node=[1, 4])
    return f"{mode}, of partition scavenge"


@rule("pre-emption")
def preempt_by_qos(site: Site) -> str:
    mode = site.pick("REQUEUE", "CANCEL")
    site.settings |= {"PreemptType": "preempt/qos", "PreemptMode": mode}
    site.qos["low"] = {}
    name = site.pick("normal", "urgent")
    site.qos.setdefault(name, {})["Preempt"] = "low"
    fill_gpus(site, "-p gpu -q low")
    site.aim(site.gpu, gpus_per_node=[1, 4], qos=[name, None])
    return f"{mode}, of QoS low by {name}"


# Filters. `acted` marks a job that the filter changed or refused.


@rule("filter", chance=0.05)
def filter_cuts_time(site: Site) -> str:
    site.aim(time=[480, 4320])
    site.filter = """
  if job.time_limit ~= slurm.NO_VAL and job.time_limit > 240 then
    job.time_limit = 240
    acted("the time limit was cut to 4 hours")
  end"""
    return "to 240"


@rule("filter", chance=0.05)
def filter_routes_gpus(site: Site) -> str:
    site.aim(site.cpu, gpus_per_node=[1, 2])
    site.filter = """
  if job.tres_per_node and job.partition ~= "gpu" then
    job.partition = "gpu"
    acted("jobs with GPUs go to the partition gpu")
  end"""
    return "to partition gpu"


@rule("filter", chance=0.05)
def filter_sets_qos(site: Site) -> str:
    site.qos["routed"] = {"MaxWall": 1440}
    site.gpu.settings["AllowQos"] = "routed"
    site.aim(site.gpu)
    site.filter = """
  if job.partition == "gpu" and job.qos ~= "routed" then
    job.qos = "routed"
    acted("the QoS was set to routed")
  end"""
    return "to routed, the only one that gpu allows"


@rule("filter", chance=0.05)
def filter_refuses(site: Site) -> str:
    site.aim(time=[None, 60], exclusive=[True, False])
    site.filter = """
  if job.time_limit == slurm.NO_VAL or job.shared == 0 then
    acted("give a time limit, and do not ask for whole nodes")
    return slurm.ERROR
  end"""
    return "no --time, or --exclusive"


@rule(chance=0.2)
def private_data(site: Site) -> str:
    kinds = site.pick(["jobs"], ["usage"], ["reservations"], ["jobs", "usage", "reservations"])
    if site.reservations.keys() - {OWN_RESERVATION} and "reservations" not in kinds:
        kinds.append("reservations")
    if "usage" in kinds and site.pick(True, False):
        kinds = [*kinds, "users", "accounts"]
    site.private += kinds
    return ",".join(kinds)
