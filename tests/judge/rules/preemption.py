"""Rules that let one job pre-empt another."""

from layout import Partition, Site

from .rule import rule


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
