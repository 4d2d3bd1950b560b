"""Rules about budgets of minutes, and how use is counted against them."""

from layout import Site

from .accounts import some_association
from .qos import limit_qos
from .rule import change, rule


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
