"""Rules that add a submit filter. In its Lua, `acted` marks a job that it changed or refused."""

from layout import Site

from .rule import rule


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
