"""Hooks that note the pipeline's name, the environment and the parameters, which Kedro does not
tell a runner. The wheel registers them in every Kedro session."""

from __future__ import annotations

import threading
from typing import Any

from kedro.framework.hooks import hook_impl


class _Notes(threading.local):
    conf_source: str | None = None
    run_params: dict[str, Any] | None = None
    pipeline: object = None


notes = _Notes()


class _Hooks:
    @hook_impl
    def after_context_created(self, context: Any) -> None:
        notes.conf_source = str(context.config_loader.conf_source)

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: object) -> None:
        notes.run_params, notes.pipeline = run_params, pipeline


hooks = _Hooks()
