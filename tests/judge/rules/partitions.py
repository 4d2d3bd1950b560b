"""Rules about partitions: their limits, their defaults, and how their nodes are shared."""

from layout import Partition, Site

from .rule import change, change_partition, rule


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
