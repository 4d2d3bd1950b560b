"""Holds the cluster of `slurmtop dask`, for `src/cli/dask`, until its input ends."""

from __future__ import annotations

import json
import logging
import select
import sys
from typing import Any

from .. import _binary, _bridge
from .._errors import SlurmtopError
from . import _options
from ._allocation import DaskSlurmCluster
from ._base import ManagedCluster, check_interface, logger
from ._queue import OARCluster, QueueCluster, SLURMCluster

_handler = logging.StreamHandler()


def _say(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _has_input_ended(within: float) -> bool:
    return bool(select.select([sys.stdin], [], [], within)[0])


def _in_allocation(options: dict[str, Any]) -> ManagedCluster:
    options["use_entry_node"] = not options.pop("no_entry_node")
    options["silence_logs"] = options.pop("log_level")
    return DaskSlurmCluster(**options)


def _through_queue(options: dict[str, Any]) -> QueueCluster:
    if "dashboard_address" in options:
        options["scheduler_options"] = {"dashboard_address": options.pop("dashboard_address")}
    jobs, least, most = (options.pop(key, None) for key in ("jobs", "min_jobs", "max_jobs"))
    if most is not None and most < max(least or 0, 1):
        raise ValueError("--max-jobs must be at least 1, and at least --min-jobs")
    cluster = (OARCluster if options.pop("oar") else SLURMCluster)(**options)
    try:
        cluster.sync(cluster._begin)
        if most is None:
            cluster.scale(jobs=1 if jobs is None else jobs)
        else:
            cluster.adapt(minimum_jobs=least or 0, maximum_jobs=most)
        cluster.sync(cluster.__aenter__)
    except BaseException:
        cluster.close()
        raise
    return cluster


def _script(options: dict[str, Any]) -> str:
    """No scheduler is started, so its address and keys are stand-ins."""
    manager = "oar" if options.pop("oar") else "slurm"
    interface = options.pop("interface", None) or _options.configured(manager, "interface")
    check_interface(interface)
    secure = options.pop("security", True)
    options.pop("dashboard_address", None)
    kind = {manager: {**_options.resolve(manager, manager, options), "interface": interface}}
    keys = {part: f"KEYS/{part}.pem" for part in ("ca", "cert", "key")} if secure else None
    contact = {"address": f"{'tls' if secure else 'tcp'}://SCHEDULER:PORT", "tls": keys}
    bridge, caller = _bridge.shared(), _bridge.caller()
    opening: dict[str, Any] = {"caller": caller, "name": "dask", "kind": kind, "security": "given"}
    bridge.call("dask", cluster="", action="open", **opening)
    return str(bridge.call("dask", cluster="", action="script", contact=contact))


def _hold(cluster: ManagedCluster) -> None:
    expected = 0
    if isinstance(cluster, DaskSlurmCluster):
        expected = len(cluster._suffixes)
        logger.warning("Dask starts %s", "; ".join(cluster._layout))
    while cluster._error is None and len(cluster.scheduler.running) < expected:
        if _has_input_ended(0.05):
            return
    if cluster._error is not None:
        raise cluster._error
    _say(
        ready={
            "address": cluster.scheduler_address,
            "run": cluster.run,
            "dashboard": cluster.dashboard_link,
            "environment": cluster.environment,
        }
    )
    _handler.filters.clear()
    while not _has_input_ended(0.2):
        # A program's own futures fail if its workers do, and it is left to end by itself.
        if cluster._error is not None and not cluster.worker_spec:
            raise SlurmtopError("no worker job is left, so the cluster is closed")


def main(request: dict[str, Any]) -> None:
    _binary.parent_command += [request["binary"], *request["binary_options"]]
    _handler.setFormatter(logging.Formatter("slurmtop: %(message)s"))
    # Until the cluster is ready, the binary reports errors.
    _handler.addFilter(lambda record: record.levelno < logging.ERROR)
    logger.addHandler(_handler)
    logger.propagate = False
    options = {key: value for key, value in request["options"].items() if value not in (None, [])}
    if options.pop("no_tls"):
        options["security"] = False
    try:
        if request["command"] == "script":
            _say(script=_script(options))
            return
        start = _in_allocation if request["command"] == "run" else _through_queue
        cluster = start(options)
        try:
            _hold(cluster)
        finally:
            cluster.close()
    except (RuntimeError, TypeError, ValueError) as error:
        _say(error=str(error))
