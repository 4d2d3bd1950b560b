"""`slurmtop open jupyter`, with a real server: on a login node, and from a laptop."""

import json
import re
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import websocket

OPEN = ("slurmtop", "open", "jupyter", "--gpus", "1", "-p", "gpu_p2")
# Neither may ask the internet for news or extensions.
OFFLINE = "c.LabApp.news_url = None\nc.LabApp.extension_manager = 'readonly'\n"


def request(port, path, token=None, method="GET"):
    headers = {"Authorization": f"token {token}"} if token else {}
    asked = urllib.request.Request(f"http://127.0.0.1:{port}{path}", None, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as reply:
        return json.load(reply)


def run_cell(port, token, code):
    kernel = request(port, "/api/kernels", token, "POST")["id"]
    channels = websocket.create_connection(
        f"ws://127.0.0.1:{port}/api/kernels/{kernel}/channels?token={token}",
        timeout=120,
        http_no_proxy=["127.0.0.1"],
    )
    header = {"msg_id": "1", "msg_type": "execute_request", "session": "s", "version": "5.3"}
    cell = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    channels.send(json.dumps({**cell, "content": {"code": code, "silent": False}}))
    while (message := json.loads(channels.recv()))["msg_type"] not in ("stream", "error"):
        pass
    channels.close()
    return message["content"]["text"]


def test_a_server_needs_a_token_that_nobody_else_can_read_and_is_found_again(lab):
    lab.home.chmod(0o755)
    for app in ("server", "lab"):
        lax = "c.ServerApp.token = ''\nc.IdentityProvider.token = ''\nc.ServerApp.password = ''\n"
        lab.write(f".jupyter/jupyter_{app}_config.py", lax + OFFLINE)
    server = json.loads(lab.run(*OPEN, "--time", "20", "--json").stdout)
    job, port, token = server["job"]["id"], server["port"], server["url"].split("=")[1]
    assert f"-L 8888:127.0.0.1:{port} alice@" in server["ssh_command"]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        request(port, "/api/contents")
    assert request(port, f"/api/kernels?token={token}") == []

    seen = lab.admin("ps", "-eww", "-o", "args") + lab.admin("scontrol", "show", "job", job)
    seen += lab.run("scontrol", "write", "batch_script", job, "-").stdout
    seen += lab.run("slurmtop", "logs", job, "--stderr").stdout
    assert "is running at" in seen
    assert token not in seen
    search = f"grep -rls {token} {lab.home}; true"
    assert lab.admin("runuser", "-u", "bob", "--", "sh", "-c", search) == ""

    again = lab.run(*OPEN)
    assert f"your server is job {job}" in again.stderr
    assert server["url"] in again.stdout
    assert lab.queue() == [job]
    lab.run("slurmtop", "cancel", job)
    lab.until(lambda: not lab.queue())
    assert not list(lab.home.glob(".local/state/slurmtop/servers/*/address"))


def test_a_jupyter_that_is_missing_or_lets_anyone_in_is_named_as_the_cause(lab):
    binary = str(Path(sys.executable).with_name("slurmtop"))
    bare = lab.run("env", "PATH=/usr/bin:/bin", binary, *OPEN[1:], "--time", "5", status=2)
    assert "no jupyter-lab" in bare.stderr
    real = Path(sys.executable).with_name("jupyter-lab")
    lab.write("bin/jupyter-lab", f'#!/bin/sh\nexec {real} "$@" --IdentityProvider.token=\n', 0o755)
    lax = lab.run(*OPEN, "--time", "5", "--setup", f"PATH={lab.home}/bin:$PATH", status=1)
    assert "without a token" in lax.stderr
    assert lax.stdout == ""


def start_login_node(lab):
    """Gives the folder of a laptop, whose `ssh` reaches this test's home as `jz`."""
    laptop = lab.home / "laptop"
    lab.home.chmod(0o755)
    lab.admin("install", "-d", "-m", "777", str(laptop))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = Path(sys.executable).parent
    lab.write(".bash_profile", f"export SLURM_CONF={lab.conf} PATH={folder}:$PATH; cd\n")
    line = f"{lab.project}/tests/lab/ssh-lab {laptop} {lab.home} {port} MaxSessions=1"
    pid = lab.admin("sh", "-c", f"{line} >/dev/null 2>&1 & echo $!")
    lab.undo.callback(lab.admin, "kill", pid)
    lab.until(lambda: lab.admin("sh", "-c", f"grep -s listening {lab.home}/sshd.log; true"))
    lab.admin("sh", "-c", f"echo Port {port} >>{laptop}/ssh_config; chown alice {laptop}/key")
    return laptop


def test_a_cell_runs_through_the_forwarded_port_also_after_a_lost_link(lab):
    laptop = start_login_node(lab)
    lab.write(".jupyter/jupyter_lab_config.py", OFFLINE)
    held = lab.run("sbatch", "--parsable", "--wrap", lab.gated).stdout.strip()
    binary = str(Path(sys.executable).with_name("slurmtop"))
    words = (binary, "-H", "jz", *OPEN[1:], "--time", "9", "--after", held)
    process = lab.start(*words, env={"HOME": str(laptop), "PATH": str(laptop)})
    lab.until(lambda: f"job {held}" in lab.output())
    lab.open_gate()
    found = lab.until(lambda: re.search(r"http://127.0.0.1:(\d+)/\?token=(\w+)", lab.output()))
    port, token = int(found[1]), found[2]
    job = re.search(r"`slurmtop -H jz cancel (\d+)`", lab.output())[1]
    code = (
        "from os import environ as e; print(e['SLURM_JOB_ID'], e['CUDA_VISIBLE_DEVICES'].isdigit())"
    )
    assert run_cell(port, token, code) == f"{job} True\n"
    lab.until(lambda: "reaches its time limit in 8m" in lab.output())

    ssh = subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(process.pid)], text=True)
    lab.admin("kill", ssh.strip())
    lab.until(lambda: "answers again" in lab.output())
    assert len(request(port, "/api/kernels", token)) == 1

    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert "the server stays" in lab.output()
    assert lab.field(job, "State") == "RUNNING"
    process = lab.start(*words, env={"HOME": str(laptop), "PATH": str(laptop)})
    lab.until(lambda: token in lab.output())
    lab.run("slurmtop", "cancel", job)
    assert process.wait(timeout=120) == 0
    assert "cancelled" in lab.output()
