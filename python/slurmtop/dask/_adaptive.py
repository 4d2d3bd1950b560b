"""Dask's adaptivity, in whole jobs. Counting single workers makes it cancel a job for one worker
too many, and then submit another for the rest."""

from __future__ import annotations

import math
from typing import Any

from distributed.deploy.adaptive import Adaptive


def job_of(worker_name: object, processes: int) -> str:
    return str(worker_name) if processes == 1 else str(worker_name).rpartition("-")[0]


class _JobOf:
    """Gives a worker's job. The scheduler gets it pickled, and then closes only whole jobs."""

    def __init__(self, processes: int) -> None:
        self.processes = processes

    def __call__(self, worker: Any) -> str:
        return job_of(worker.name, self.processes)


class JobAdaptive(Adaptive):
    """An `Adaptive` that scales by whole jobs."""

    cluster: Any

    def __init__(self, cluster: Any, **options: Any) -> None:
        self._processes: int = cluster._processes
        self._surplus: dict[str, int] = {}
        options["worker_key"] = options.get("worker_key") or _JobOf(self._processes)
        super().__init__(cluster, **options)

    async def safe_target(self) -> int:
        jobs = math.ceil(await super().safe_target() / self._processes)
        if self.maximum < jobs * self._processes:
            jobs = max(int(self.maximum // self._processes), min(jobs, 1))
        return max(jobs, math.ceil(self.minimum / self._processes)) * self._processes

    async def recommendations(self, target: int) -> dict[str, Any]:
        excess = len(self.cluster.worker_spec) - target // self._processes
        spare = self.cluster._absent_jobs()[: max(excess, 0)]
        if len(spare) < excess:
            idle = {job_of(name, self._processes) for name in await self.workers_to_close(target)}
            spare += sorted(idle & self.cluster.worker_spec.keys())[: excess - len(spare)]
        self._surplus = {job: self._surplus.get(job, 0) + 1 for job in spare}
        if excess < 0:
            return {"status": "up", "n": target}
        firm = [job for job, count in self._surplus.items() if count >= self.wait_count]
        return {"status": "down", "workers": firm} if firm else {"status": "same"}

    async def scale_down(self, workers: Any) -> None:
        """A job retires its own workers as it closes."""
        await self.cluster.scale_down(workers)
