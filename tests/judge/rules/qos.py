"""Rules about qualities of service, and their limits."""

from layout import Settings, Site

from .accounts import aim_at_amount, some_association
from .rule import change, rule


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
