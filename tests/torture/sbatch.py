#!/usr/bin/python3 -IS
"""Stands before the real sbatch, and lets the test act before and after each submission."""

import json
import os
import socket
import subprocess
import sys

REAL = ["/usr/bin/sbatch", *sys.argv[1:]]

if "--test-only" in REAL or "--version" in REAL:
    os.execv(REAL[0], REAL)

connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ["TORTURE_SOCKET"])
test = connection.makefile("rw")
print(json.dumps(REAL), file=test, flush=True)
order = json.loads(test.readline())
if "submission" in order:
    # The job inherits this, and so its marks say which submission they come from.
    os.environ["TORTURE_SUBMISSION"] = str(order["submission"])
    done = subprocess.run(REAL, capture_output=True, text=True)
    reply = {"stdout": done.stdout, "stderr": done.stderr, "status": done.returncode}
    print(json.dumps(reply), file=test, flush=True)
    order = json.loads(test.readline())
os.write(1, order["stdout"].encode())
os.write(2, order["stderr"].encode())
sys.exit(order["status"])
