"""Keeps a cluster to its owner: TLS for the scheduler and workers, and loopback for HTTP."""

from __future__ import annotations

import os
import socket
import warnings
from pathlib import Path
from typing import Any

import dask.config
from distributed.security import Security

from .. import _checks as check

_LOADER = "distributed.client.security-loader"
_open: dict[str, Security] = {}


def wanted(security: object, protocol: str | None) -> object:
    """What to ask the binary for, given the user's argument."""
    if security is None:
        configured = dask.config.get("distributed.comm.tls.ca-file", None)
        other_protocol = protocol is not None and not protocol.startswith("tls")
        if other_protocol:
            message = f"protocol={protocol!r} has no TLS; pass security=False if that is meant"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return "given" if configured or other_protocol else "temporary"
    if isinstance(security, bool):
        return "temporary" if security else "given"
    given = check.instance("security", security, Security).get_tls_config_for_role("worker")
    parts = {"ca": given["ca_file"], "cert": given["cert"], "key": given["key"] or given["cert"]}
    if not any("\n" in (part or "") for part in parts.values()):
        return "given"
    read = {name: part if "\n" in part else Path(part).read_text() for name, part in parts.items()}
    return {"held": read}


def settle(security: object, made: dict[str, str] | None) -> tuple[Security, dict[str, str] | None]:
    """The cluster's security, and the files that its workers need. `made` are the binary's."""
    if isinstance(security, Security):
        chosen = security
    elif made is not None:
        roles = ("client", "scheduler", "worker")
        files = {f"tls_{role}_{part}": made[part] for role in roles for part in ("cert", "key")}
        chosen = Security(require_encryption=True, tls_ca_file=made["ca"], **files)
    elif security is False:
        chosen = Security(require_encryption=False, tls_ca_file=None)
    else:
        has_keys = bool(dask.config.get("distributed.comm.tls.ca-file", None))
        chosen = Security(require_encryption=has_keys or None)
    worker = chosen.get_tls_config_for_role("worker")
    if made is None and worker["ca_file"] and worker["cert"]:
        parts = {"ca": worker["ca_file"], "cert": worker["cert"], "key": worker["key"]}
        made = {name: os.path.abspath(part) for name, part in parts.items() if part}
    return chosen, made


def client_environment(address: str, security: Security) -> dict[str, str]:
    """The variables with which another process needs no arguments to connect."""
    keys = security.get_tls_config_for_role("client")
    files = {"CA_FILE": keys["ca_file"], "CLIENT__CERT": keys["cert"], "CLIENT__KEY": keys["key"]}
    variables = {"DASK_SCHEDULER_ADDRESS": address}
    for name, file in files.items():
        if file:
            # Dask takes a value with a line break for the key itself.
            value = file if "\n" in file else os.path.abspath(file)
            variables[f"DASK_DISTRIBUTED__COMM__TLS__{name}"] = value
    return variables


def remember(address: str, security: Security) -> None:
    """Lets `Client(address)` in this process find the keys."""
    _open[address] = security
    if not dask.config.get(_LOADER, None):
        dask.config.set({_LOADER: f"{__name__}.for_address"})


def forget(address: str) -> None:
    _open.pop(address, None)
    if not _open and dask.config.get(_LOADER, None) == f"{__name__}.for_address":
        dask.config.set({_LOADER: None})


def for_address(request: dict[str, Any]) -> Security | None:
    return _open.get(request["address"])


def dashboard_address() -> str:
    """Dask's usual port, which on a login node is often someone else's."""
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", 8787))
        except OSError:
            return "127.0.0.1:0"
    return "127.0.0.1:8787"
