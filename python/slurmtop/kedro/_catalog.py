"""Finds what would go wrong with data once every node is a process of its own."""

from __future__ import annotations

import json
from typing import Any

from kedro.io import CachedDataset
from kedro.pipeline import Pipeline

from .._errors import UnfitRequest


def _is_in_memory(catalog: Any, name: str) -> bool:
    if name not in catalog:
        return True
    dataset = catalog._get_dataset(name) if hasattr(catalog, "_get_dataset") else catalog.get(name)
    while isinstance(dataset, CachedDataset):
        dataset = dataset._dataset
    return bool(getattr(dataset, "_EPHEMERAL", False))


def _stem(name: str) -> str:
    """`table@csv` and `table@spark` are one dataset, saved as one and loaded as the other."""
    return name.partition("@")[0]


def check(pipeline: Pipeline, catalog: Any) -> None:
    if missing := sorted(name for name in pipeline.inputs() if name not in catalog):
        raise UnfitRequest(f"the pipeline's inputs {', '.join(missing)} are not in the catalog")
    passed = set(map(_stem, pipeline.all_outputs())) & set(map(_stem, pipeline.all_inputs()))
    names = sorted(name for name in pipeline.datasets() if _stem(name) in passed)
    if lost := [name for name in names if _is_in_memory(catalog, name)]:
        entries = "".join(
            f"\n{json.dumps(name)}:\n  type: pickle.PickleDataset\n"
            f"  filepath: {json.dumps(f'data/02_intermediate/{_stem(name)}.pkl')}"
            for name in lost
        )
        raise UnfitRequest(
            f"{', '.join(lost)} would pass between jobs only in memory, so nothing was submitted. "
            f"Keep it in a file, with an entry like this in catalog.yml:\n{entries}"
        )
