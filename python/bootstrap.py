"""What `slurmtop dask` hands to `python -c`. It reads the package's source and a request from its
first line of input, and imports the package from memory."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import json
import sys
from importlib.machinery import ModuleSpec


class Package(importlib.abc.MetaPathFinder, importlib.abc.InspectLoader):
    """Finds and loads modules among source texts, which are keyed by their paths."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def is_package(self, name: str) -> bool:
        return f"{name.replace('.', '/')}/__init__.py" in self.files

    def get_source(self, name: str) -> str | None:
        path = name.replace(".", "/")
        return self.files.get(f"{path}/__init__.py" if self.is_package(name) else f"{path}.py")

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        known = self.get_source(name) is not None
        return importlib.util.spec_from_loader(name, self) if known else None


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    # A file of the user's, such as dask.py, must not be taken for a library.
    sys.path[:] = [folder for folder in sys.path if folder]
    sys.meta_path.insert(0, Package(request["package"]))
    try:
        version = importlib.import_module("distributed").__version__
        if [int(part) for part in version.split(".")[:2]] < [2024, 8]:
            raise ImportError(f"it has {version}, and needs 2024.8 or later")
    except ImportError as error:
        advice = "install dask[distributed] there, or name another with --python"
        print(json.dumps({"error": f"{sys.executable} has no usable Dask ({error}); {advice}"}))
        return
    importlib.import_module("slurmtop.dask._driver").main(request)


if __name__ == "__main__":
    main()
