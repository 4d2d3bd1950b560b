"""Two plain datasets, so that the example needs nothing but Kedro."""

from __future__ import annotations

import json
from pathlib import Path, PurePosixPath
from typing import Any

from kedro.io import AbstractVersionedDataset, Version


class TextFile(AbstractVersionedDataset):
    def __init__(self, filepath: str, version: Version | None = None) -> None:
        super().__init__(PurePosixPath(filepath), version)

    def load(self) -> Any:
        return Path(self._get_load_path()).read_text()

    def save(self, data: Any) -> None:
        path = Path(self._get_save_path())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(data)

    def _exists(self) -> bool:
        return Path(self._filepath).exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath}


class JSONFile(TextFile):
    def load(self) -> Any:
        return json.loads(super().load())

    def save(self, data: Any) -> None:
        super().save(json.dumps(data))
