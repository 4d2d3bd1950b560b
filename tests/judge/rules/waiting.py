"""Rules that put a waiting job in the queue."""

from layout import Site

from .rule import rule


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
