"""The runners: a Kedro pipeline becomes one run of slurmtop."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from kedro.framework import project
from kedro.pipeline import Pipeline
from kedro.runner import AbstractRunner

from .. import _checks as check
from .._display import Display
from .._errors import SlurmtopError
from .._launch import Launch, values
from . import _catalog
from ._hooks import notes
from ._node import settings_of


@contextmanager
def _plainly_in_kedros_command() -> Iterator[None]:
    """`kedro run` would print a refusal below a long traceback. Other callers get the exception."""
    try:
        yield
    except SlurmtopError as error:
        context = click.get_current_context(silent=True)
        if context is None or not type(context.find_root().command).__module__.startswith("kedro."):
            raise
        raise click.ClickException(str(error)) from error


def _session_of(pipeline: Pipeline) -> dict[str, Any]:
    """What each job needs to open a session like the present one."""
    given = notes.run_params
    if given is None or notes.pipeline is not pipeline:
        raise SlurmtopError(
            "each job loads the Kedro project anew, so this runner needs `kedro run` or "
            "KedroSession.run, with the hooks of the plugin slurmtop-rs left on"
        )
    names = given.get("pipeline_names") or [given.get("pipeline_name")]
    params = given.get("runtime_params") or given.get("extra_params") or {}
    try:
        survives = json.loads(json.dumps(params)) == params
    except (TypeError, ValueError):
        survives = False
    if not survives:
        raise ValueError(f"the run's parameters must be JSON values to reach the jobs: {params!r}")
    return {
        "project": given["project_path"],
        "package": project.PACKAGE_NAME,
        "env": given["env"],
        "conf_source": notes.conf_source,
        "params": params,
        "pipelines": [name for name in names if name],
        "load_versions": given.get("load_versions") or {},
    }


class SLURMRunner(AbstractRunner):
    """Submits a job for each node, waits for them, and fails if a node does.

    `is_async` applies to loading and saving inside each job. With `wait=False` it returns as soon
    as the jobs are in.
    """

    def __init__(self, is_async: bool = False, wait: bool = True) -> None:
        super().__init__(is_async=is_async)
        self._wait = check.flag("wait", wait)

    # Kedro's own `run` reports success whatever becomes of the jobs, and before 1.0 it loads
    # outputs from this process's memory.
    def run(
        self, pipeline: Pipeline, catalog: Any, hook_manager: Any = None, *_: Any, **options: Any
    ) -> dict[str, Any]:
        with _plainly_in_kedros_command():
            self._session = {**_session_of(pipeline), "is_async": self._is_async}
            if options.get("only_missing_outputs"):
                pipeline = self._filter_pipeline_for_missing_outputs(pipeline, catalog)
            _catalog.check(pipeline, catalog)
            if pipeline.nodes:
                self._run(pipeline, catalog)
        if hasattr(catalog, "_get_dataset"):
            return {}
        return {name: catalog[name] for name in pipeline.outputs() if name in catalog}

    def _get_executor(self, max_workers: int) -> None:
        return None

    def _run(self, pipeline: Pipeline, catalog: Any, *_: Any, **__: Any) -> None:
        launch = self._submit(pipeline)
        ways = (
            f"Follow them with `slurmtop --run {launch.run} --until-empty`, "
            f"or cancel them with `slurmtop cancel {launch.run}`."
        )
        try:
            print(f"Run {launch.run} is submitted, with a job for each node. {ways}", flush=True)
            if not self._wait:
                return
            display = Display()
            faults = launch.bridge.call(
                "follow", display.show, run=launch.run, screen=display.screen
            )
        except KeyboardInterrupt:
            print(f"\nThe jobs are left alone. {ways}", file=sys.stderr, flush=True)
            raise
        if faults:
            advice = f"`slurmtop retry {launch.run}` runs what is left."
            raise SlurmtopError("\n".join([*faults, advice]))
        self._logger.info("All %d nodes completed.", len(pipeline.nodes))

    def _submit(self, pipeline: Pipeline) -> Launch:
        parents = pipeline.node_dependencies
        nodes = []
        for node in pipeline.nodes:
            request = json.dumps({"node": node.name, **self._session})
            command = shlex.join([sys.executable, "-u", "-m", "slurmtop.kedro._job", request])
            settings = {**values(settings_of(node)), "commands": [command]}
            after = sorted(parent.name for parent in parents[node])
            nodes.append({"name": node.name, "settings": settings, "after": after})
        named = [name for name in self._session["pipelines"] if name != "__default__"]
        name = "+".join(named) or self._session["package"] or Path(self._session["project"]).name
        launch = Launch()
        launch.send({"pipeline": {"name": name, "nodes": []}}, {}, nodes=nodes)
        return launch


class DetachedSLURMRunner(SLURMRunner):
    """Submits the jobs and leaves, for `kedro run --runner`, which cannot always pass `wait`."""

    def __init__(self, is_async: bool = False) -> None:
        super().__init__(is_async, wait=False)
