"""What a job runs: one node, in a session like the one that submitted it.

`kedro run` would not do: it splits names and parameters at commas. The request stands in the
journals of runs, so a later version must go on reading it.
"""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kedro.framework.project import configure_project, settings
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from kedro.runner import SequentialRunner


def _taken(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Kedro's versions differ in the names of arguments, so it gets those that it has."""
    names = inspect.signature(function).parameters
    return {name: value for name, value in offered.items() if name in names}


def run(request: dict[str, Any]) -> None:
    project = Path(request["project"])
    if (project / "pyproject.toml").exists():
        bootstrap_project(project)
    else:
        configure_project(request["package"])
    kind = getattr(settings, "SESSION_CLASS", KedroSession)
    # A subclass may pass its arguments on without naming them.
    model = KedroSession if issubclass(kind, KedroSession) else kind
    params, names = request["params"], request["pipelines"]
    opening = {
        "project_path": project,
        "env": request["env"],
        "conf_source": request["conf_source"],
    }
    opening |= {"extra_params": params, "runtime_params": params}
    running = {
        "node_names": [request["node"]],
        "runner": SequentialRunner(is_async=request["is_async"]),
        "load_versions": request["load_versions"],
        "runtime_params": params,
    }
    if "pipeline_names" in inspect.signature(model.run).parameters:
        running["pipeline_names"] = names
    else:
        running["pipeline_name"] = names[0] if names else None
    with kind.create(**_taken(model.create, opening)) as session:
        session.run(**_taken(model.run, running))


if __name__ == "__main__":
    run(json.loads(sys.argv[1]))
