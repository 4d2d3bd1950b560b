"""The notebook functions in a real kernel."""

import re
import shutil

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from slurmtop import gpu_jobs_submitter


def test_the_example_notebook_runs(lab):
    shutil.copytree(lab.project / "assets/notebook", lab.home, dirs_exist_ok=True)
    notebook = nbformat.read("sweep.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200).execute()
    room, submit, watch, logs, past = [c.outputs for c in notebook.cells if c.cell_type == "code"]
    assert ">gpu_p2</td>" in room[0].data["text/html"]
    assert "".join(output.text for output in submit).count("Submitted batch job") == 4
    [table] = watch
    assert len(re.findall(r"background:[^>]*>COMPLETED<", table.data["text/html"])) == 4
    assert "".join(output.text for output in logs).count("final loss") == 4
    assert "<table>" in past[0].data["text/html"]


@pytest.mark.alone
def test_an_interrupt_ends_the_cell_and_the_polling_but_no_job(lab):
    def polls():
        return int(re.search(r"REQUEST_JOB_USER_INFO .*count:(\d+)", lab.admin("sdiag"))[1])

    def next_message(*kinds):
        while (message := client.get_iopub_msg(timeout=120))["msg_type"] not in kinds:
            assert message["msg_type"] != "error", message["content"]
        return message["content"]

    name = "<img src=x onerror=alert(1)>"
    jobs = gpu_jobs_submitter(lab.gated, partition="gpu_p2", name=name)
    manager, client = start_new_kernel(startup_timeout=120)
    lab.undo.callback(manager.shutdown_kernel, now=True)
    lab.undo.callback(client.stop_channels)
    client.execute(f"import slurmtop; slurmtop.display_slurm_queue({name!r}, 0.2)")
    shown = next_message("display_data")["data"]["text/html"]
    assert "&lt;img src=x" in shown
    assert "<img" not in shown
    manager.interrupt_kernel()
    lab.until(lambda: "left alone" in next_message("update_display_data")["data"]["text/html"])
    assert client.get_shell_msg(timeout=120)["content"]["status"] == "ok"
    # A slower display in the same kernel is the clock: every poll while it runs must be its own.
    client.execute(f"slurmtop.display_slurm_queue({name!r}, 2)")
    next_message("display_data")
    before = polls()
    for _ in range(2):
        next_message("update_display_data")
    assert polls() - before <= 3
    assert lab.queue() == jobs
