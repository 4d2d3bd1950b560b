"""Times `map` over 100 calls, in turn with submitit's `map_array`. `tests/bench` runs it."""

import re
import statistics
import subprocess
import time

import submitit

import slurmtop

ROUNDS = 3
CALLS = range(100)
# The lab's nodes share one machine, which a hundred jobs at once would stall.
AT_ONCE = 16


def ours():
    with slurmtop.Executor(partition="cpu_p1", cpus=1, mem="200M", max_running=AT_ONCE) as pool:
        return list(pool.map(abs, CALLS))


def theirs():
    pool = submitit.SlurmExecutor("submitit")
    pool.update_parameters(partition="cpu_p1", mem="200M", array_parallelism=AT_ONCE)
    return [job.result() for job in pool.map_array(abs, CALLS)]


def requests():
    report = subprocess.check_output(["sdiag"], text=True)
    return int(re.search(r"^\s*alice .*count:(\d+)", report, re.MULTILINE)[1])


def measure(work):
    while subprocess.check_output(["squeue", "--me", "--noheader"]):
        time.sleep(0.5)
    before, began = requests(), time.monotonic()
    assert work() == list(CALLS)
    return time.monotonic() - began, requests() - before


rounds = [(*measure(ours), *measure(theirs)) for _ in range(ROUNDS)]
took, asked, other_took, other_asked = map(statistics.median, zip(*rounds))
print(f"{'map over 100 calls':42} {took:5.1f} s  {took / other_took:5.2f} x submitit")
print(f"{'its requests':42} {asked:5}    {asked / other_asked:5.2f} x submitit ({other_asked})")
