"""The steps of train.toml: they fit the slope of a line."""

import json
import sys
from pathlib import Path

DATA = Path("data")


def load(name: str) -> list[list[float]]:
    return json.loads((DATA / name).read_text())


def prepare() -> None:
    DATA.mkdir(exist_ok=True)
    (DATA / "points.json").write_text(json.dumps([[x / 10, 3 * x / 10] for x in range(20)]))


def fit(rate: str) -> None:
    slope = 0.0
    for x, y in load("points.json") * 5:
        slope -= float(rate) * 2 * x * (slope * x - y)
    (DATA / f"fit-{rate}.json").write_text(json.dumps([[float(rate), slope]]))


def describe() -> None:
    print(len(load("points.json")), "points")


def report() -> None:
    for path in sorted(DATA.glob("fit-*.json")):
        [[rate, slope]] = load(path.name)
        print(f"lr {rate}: slope {slope:.2f}")


{step.__name__: step for step in (prepare, fit, describe, report)}[sys.argv[1]](*sys.argv[2:])
