"""Rules that reserve nodes. Each reservation begins well away from any time limit that is asked
for, so that the minutes that a site lasts change nothing.
"""

from layout import OWN_RESERVATION, Partition, Site

from .rule import change, rule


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
