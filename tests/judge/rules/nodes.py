"""Rules about nodes: their kinds, their shapes, and those that are not in service."""

import re
import subprocess

from layout import NodeKind, Partition, Site

from .rule import change, rule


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
