"""Rules about accounts: who may use a partition, and the limits of associations."""

from layout import ALICE, Association, Settings, Site

from .rule import change, change_partition, rule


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
