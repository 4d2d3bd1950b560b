"""Dask clusters whose workers are jobs of Slurm or OAR."""

import asyncio
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from distributed import Client, Security, wait

from slurmtop import SlurmtopError, SubmissionError
from slurmtop.dask import OARCluster, SLURMCluster

SMALL = {"cores": 1, "memory": "1GB", "interface": "lo"}


def job_of(client, variable="SLURM_JOB_ID"):
    return client.submit(os.getenv, variable, pure=False).result(120)


def read_run(lab, cluster):
    return json.loads(lab.run("slurmtop", "runs", cluster.run, "--json").stdout)["runs"][0]


def counted(lab, value):
    """A task that leaves a mark each time it is computed."""
    marks = str(lab.home / "marks")

    def compute():
        with open(marks, "a") as file:
            file.write(f"{value}\n")
        return value

    return compute


def key_texts(cluster):
    """The arguments of a `Security` that has this cluster's keys in memory."""
    fields = [name for name in Security.__slots__ if name.endswith(("_file", "_cert", "_key"))]
    return {name: Path(getattr(cluster.security, name)).read_text() for name in fields}


def oar_jobs(lab):
    listed = lab.run("oarstat", "-J", "-u", "alice").stdout.strip() or "{}"
    jobs = json.loads(listed).items()
    return [job for job, record in jobs if record["launchingDirectory"] == str(lab.home)]


def test_jobs_compute_show_as_a_run_and_are_gone_afterwards(lab):
    with SLURMCluster(cores=2, memory="2GB", interface="lo") as cluster, Client(cluster) as client:
        cluster.scale(3)
        client.wait_for_workers(4)
        numbers = client.map(abs, range(-10, 0))
        assert client.gather(numbers) == list(range(10, 0, -1))
        lab.until(lambda: read_run(lab, cluster)["dask"]["tasks"]["memory"] == 10)
        run = read_run(lab, cluster)
        assert (run["dask"]["workers"], sorted(job["id"] for job in run["jobs"])) == (
            4,
            sorted(lab.queue()),
        )
        assert "4 workers connected" in lab.run("slurmtop", "runs", cluster.run).stdout
        assert "is a Dask cluster" in lab.run("slurmtop", "retry", cluster.run, status=2).stderr
    lab.until(lambda: not lab.queue() and not lab.processes("dask_worker"))
    assert (lab.keys(), read_run(lab, cluster)["dask"]["closed"]) == ([], True)


def test_only_the_clusters_own_keys_open_it(lab):
    with SLURMCluster(1, **SMALL) as cluster, SLURMCluster(**SMALL) as other:
        address = cluster.scheduler_address
        with Client(address) as client:
            client.wait_for_workers(1)
            http = client.run(lambda dask_worker: dask_worker.http_server.address)
        assert [*http.values(), cluster.scheduler.http_server.address] == ["127.0.0.1"] * 2
        # This one trusts the scheduler, so it is the scheduler that does the refusing.
        theirs = other.security
        keys = {"tls_client_cert": theirs.tls_client_cert, "tls_client_key": theirs.tls_client_key}
        intruder = Security(tls_ca_file=cluster.security.tls_ca_file, **keys)
        for target, security in ((address, intruder), (address.replace("tls", "tcp"), Security())):
            with pytest.raises(OSError):
                Client(target, security=security, timeout=2)


def test_it_works_asynchronously_and_with_keys_held_in_memory(lab):
    async def compute(security):
        async with SLURMCluster(asynchronous=True, security=security, **SMALL) as cluster:
            await cluster.scale(jobs=1)
            async with Client(cluster, asynchronous=True) as client:
                return await client.submit(abs, -2)

    with SLURMCluster(**SMALL) as donor:
        held = key_texts(donor)
    assert asyncio.run(compute(Security(**held))) == 2
    lab.until(lambda: not lab.queue())
    assert lab.keys() == []


def test_a_refused_job_raises_with_slurms_words(lab):
    with SLURMCluster(queue="nosuch", **SMALL) as cluster, Client(cluster) as client:
        cluster.scale(3)
        with pytest.raises(SubmissionError, match="[Ii]nvalid partition"):
            client.wait_for_workers(1)
        with pytest.raises(Exception, match="[Ii]nvalid partition"):
            client.submit(abs, 1).result(120)


def test_a_job_that_went_in_unseen_is_cancelled_at_the_close(lab, monkeypatch):
    blind = lab.home / "blind"
    sbatch = f"""#!/bin/sh
/usr/bin/sbatch --hold "$@" >/dev/null && touch {blind}
echo 'sbatch: error: Batch job submission failed: Resource temporarily unavailable' >&2
exit 1"""
    lab.write("faulty/sbatch", sbatch, 0o755)
    lab.write("faulty/squeue", f'#!/bin/sh\n[ ! -e {blind} ] && exec /usr/bin/squeue "$@"', 0o755)
    monkeypatch.setenv("PATH", str(lab.home / "faulty"), prepend=":")
    with SLURMCluster(**SMALL) as cluster, Client(cluster) as client:
        cluster.scale(1)
        with pytest.raises(SlurmtopError, match="may have gone in"):
            client.wait_for_workers(1)
        assert len(lab.queue()) == 1
        blind.unlink()
    lab.until(lambda: not lab.queue())


def test_a_job_that_dies_at_start_up_raises_with_its_log(lab):
    prologue = ["echo tried >>tries", "echo no such module >&2; exit 4"]
    with SLURMCluster(job_script_prologue=prologue, log_directory="logs", **SMALL) as cluster:
        cluster.adapt(minimum=1, interval="100ms")
        with pytest.raises(SlurmtopError, match=r"(?s)exit code 4.*\| no such module"):
            cluster.wait_for_workers(1)
    assert Path("tries").read_text() == "tried\n"


def test_a_percent_sign_in_the_working_folder_is_no_pattern(lab, monkeypatch):
    Path("at 100%j").mkdir()
    monkeypatch.chdir("at 100%j")
    dying = {"job_script_prologue": ["echo the job ran >&2; exit 4"], **SMALL}
    for folder in ("logs", os.path.abspath("whole"), None):
        cluster = SLURMCluster(1, log_directory=folder, **dying)
        with cluster, pytest.raises(SlurmtopError, match=r"\| the job ran"):
            cluster.wait_for_workers(1)
        assert len(list(Path(folder or ".").glob("*.out"))) == 1


def test_a_child_connects_with_keys_that_are_only_in_memory(lab):
    code = "from distributed import Client; print(Client().scheduler_info()['address'])"
    with SLURMCluster(**SMALL) as lender:
        held = key_texts(lender)
    with SLURMCluster(security=Security(**held), **SMALL) as cluster:
        child = lab.run(sys.executable, "-c", code, env={**os.environ, **cluster.environment})
        assert child.stdout.strip() == cluster.scheduler_address
    with pytest.raises(SlurmtopError, match="not running"):
        print(cluster.environment)


def test_waiting_says_why_and_a_job_that_can_never_start_raises(lab, caplog):
    with SLURMCluster(1, job_extra_directives=["--hold"], **SMALL) as cluster:
        lab.until(lambda: lab.queue() and lab.field(lab.queue()[0], "Reason") == "JobHeldUser")
        with Client(cluster) as client:
            waiting = client.submit(abs, 1)
            lab.until(lambda: "held" in caplog.text)
            assert not waiting.done()
        with pytest.raises(TimeoutError, match="Only 0/1 workers.*held"):
            cluster.wait_for_workers(1, timeout=0.1)
    with SLURMCluster(1, queue="debug", walltime="2:00:00", **SMALL) as cluster:
        with pytest.raises(SlurmtopError, match="can never start"):
            cluster.wait_for_workers(1)
        lab.until(lambda: not lab.queue())


@pytest.mark.alone
def test_at_a_submit_limit_the_jobs_that_fit_go_in(lab, caplog):
    with SLURMCluster(job_extra_directives=["--hold", "-q five_jobs"], **SMALL) as cluster:
        cluster.scale(7)
        lab.until(lambda: "submit limit" in caplog.text)
        assert len(lab.queue()) == 5


def test_results_survive_scaling_down(lab):
    with SLURMCluster(2, **SMALL) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        places = enumerate(client.nthreads())
        hint = {"allow_other_workers": True, "pure": False}
        results = [client.submit(counted(lab, n), workers=[place], **hint) for n, place in places]
        wait(results)
        assert len({place for places in client.who_has(results).values() for place in places}) == 2
        cluster.scale(1)
        lab.until(lambda: len(lab.queue()) == 1)
        assert client.gather(results) == [0, 1]
    assert sorted(Path("marks").read_text().split()) == ["0", "1"]


def test_a_lone_job_hands_its_results_to_a_successor_before_its_limit(lab):
    with SLURMCluster(1, walltime="1:00", **SMALL) as cluster, Client(cluster) as client:
        result, first = client.submit(counted(lab, 5)), job_of(client)
        lab.until(lambda: first not in lab.queue())
        assert lab.field(first, "State") != "TIMEOUT"
        assert (result.result(120), job_of(client) != first) == (5, True)
    assert Path("marks").read_text() == "5\n"


def test_a_job_lost_to_its_limit_is_replaced_and_a_cancelled_one_is_not(lab):
    with SLURMCluster(1, **SMALL) as cluster, Client(cluster) as client:
        first = job_of(client)
        # Stopped, its worker cannot retire, so Slurm does kill it.
        lab.admin("scancel", "--full", "--signal=STOP", first)
        lab.admin("scontrol", "update", f"job={first}", "endtime=now+1")
        lab.until(lambda: lab.field(first, "State") == "TIMEOUT")
        second = job_of(client)
        assert lab.queue() == [second]
        lab.run("slurmtop", "cancel", cluster.run)
        with pytest.raises(SlurmtopError, match=f"no Dask worker job is left. Job {second}"):
            cluster.wait_for_workers(2)


@pytest.mark.alone
def test_pre_empted_jobs_are_replaced_up_to_a_cap(lab):
    lab.set(PreemptType="preempt/partition_prio", PreemptMode="REQUEUE")
    lab.admin("scontrol", "create", "PartitionName=urgent", "Nodes=h100-1", "PriorityTier=10")
    lab.undo.callback(lab.admin, "scontrol", "delete", "PartitionName=urgent")
    with SLURMCluster(1, queue="gpu_p6", **SMALL) as cluster, Client(cluster) as client:
        for _ in range(4):
            job = job_of(client)
            lab.batch("-purgent", "--exclusive", "--wrap=true")
            assert lab.field(job, "State") == "PREEMPTED"
        with pytest.raises(SlurmtopError, match="preempted.*3 jobs before it were lost early"):
            cluster.wait_for_workers(1)
        assert lab.queue() == []


def test_adapting_with_several_processes_keeps_its_job(lab):
    with SLURMCluster(cores=3, memory="3GB", interface="lo") as cluster, Client(cluster) as client:
        # One worker's worth is wanted, and a job brings three.
        adaptive = cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=2)
        kept = client.submit(abs, -1)
        client.wait_for_workers(3)
        client.gather(client.map(time.sleep, [0.2] * 15, pure=False))
        assert [entry["status"] for _, entry in adaptive.log] == ["up"]
        assert (kept.result(), len(read_run(lab, cluster)["jobs"])) == (1, 1)
        del kept
        lab.until(lambda: not lab.queue())


@pytest.mark.parametrize("kind", ["SLURMCluster", "OARCluster"])
def test_jobs_do_not_outlive_a_killed_client_even_if_it_had_forked(lab, kind):
    # Two such jobs fill the nodes that they may use, so the third waits.
    whole = {"SLURMCluster": "queue='gpu_p13', job_extra_directives=['--exclusive']"}
    code = f"""import os, time, slurmtop.dask
cluster = slurmtop.dask.{kind}(3, **{SMALL}, {whole.get(kind, "resource_spec='/nodes=1'")})
cluster.wait_for_workers(1)
if os.fork():
    open("ready", "w")
while not os.path.exists("gate"):
    time.sleep(0.1)
os._exit(0)"""
    jobs = lab.queue if kind == "SLURMCluster" else lambda: oar_jobs(lab)
    lab.undo.callback(lab.until, lambda: not lab.processes("import os, time"))
    lab.undo.callback(lab.open_gate)
    client = lab.start(sys.executable, "-c", code)
    lab.until(lambda: Path("ready").exists() and len(jobs()) == 3)
    client.kill()
    lab.until(lambda: not jobs() and not lab.keys() and not lab.processes("python-bridge"))


def test_the_command_keeps_a_cluster_until_it_is_interrupted(lab):
    options = ["--cores=1", "--memory=1GB", "--interface=lo", "--max-jobs=1", "--json"]
    started = lab.start("slurmtop", "dask", "start", *options, start_new_session=True)
    ready = json.loads(lab.until(lambda: lab.output().endswith("\n") and lab.output()))
    code = "from distributed import Client; print(Client().submit(abs, -4).result())"
    assert lab.run("python", "-c", code, env={**os.environ, **ready["environment"]}).stdout == "4\n"
    os.killpg(started.pid, signal.SIGINT)
    assert started.wait(90) == 130
    lab.until(lambda: not lab.queue())
    assert lab.keys() == []
    refused = lab.run("slurmtop", "dask", "start", *options[:3], "-pnosuch", status=2)
    assert (refused.stdout, "nvalid partition" in refused.stderr) == ("", True)


def test_oar_runs_a_script_under_all_the_conditions_given(lab):
    lab.write("hello.sh", "#!/bin/sh\necho hello >greeting", 0o755)
    conditions = ["-t besteffort", "-p chifflet", '-p "gpu_count >= 1"', "-p host='chifflet-2'"]
    request = {"queue": "default", "project": "mine", "walltime": "1:0:0", "interface": "lo"}
    with pytest.warns(FutureWarning, match="job_extra"):
        cluster = OARCluster(cores=2, memory="24GB", job_extra=conditions, **request)
    with cluster, Client(cluster) as client:
        cluster.scale(1)
        assert client.submit(os.system, "./hello.sh").result(150) == 0
        job = job_of(client, "OAR_JOB_ID")
        record = json.loads(lab.run("oarstat", "-fJ", "-j", job).stdout)[job]
        assert all(part in record["properties"] for part in ("cluster=", "gpu_count", "chifflet-2"))
        assert (record["types"], record["project"]) == (["besteffort"], "mine")
        lab.until(
            lambda: f"OAR job {job}: RUNNING" in lab.run("slurmtop", "runs", cluster.run).stdout
        )
        # Its ids mean other jobs to Slurm.
        assert "no Slurm jobs" in lab.run("slurmtop", "cancel", cluster.run, status=2).stderr
    assert Path("greeting").read_text() == "hello\n"
    lab.until(lambda: not oar_jobs(lab) and not lab.processes("dask_worker"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"queue": "nosuch"}, "oarsub: .*nosuch"),
        ({"job_script_prologue": ["echo no luck >&2; exit 4"]}, r"(?s)exit code 4.*\| no luck"),
        ({"job_extra_directives": ["-d /nosuch"]}, "Job .* failed: .*/nosuch"),
    ],
    ids=["refused", "dies", "never-starts"],
)
def test_oars_failures_are_told(lab, options, words):
    with OARCluster(1, **SMALL, **options) as cluster, pytest.raises(SlurmtopError, match=words):
        cluster.wait_for_workers(1)
