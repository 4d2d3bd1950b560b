"""A diamond: make numbers, sum the squares of the even and of the odd ones, and report both."""

from kedro.pipeline import Pipeline, node, pipeline

from slurmtop import slurm
from slurmtop.kedro import node as slurm_node


def make_numbers(count: int) -> list[int]:
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    return list(range(count))


def sum_even(numbers: list[int]) -> int:
    return sum(number**2 for number in numbers if number % 2 == 0)


def sum_odd(numbers: list[int]) -> int:
    return sum(number**2 for number in numbers if number % 2 == 1)


def report(even: int, odd: int) -> dict[str, int]:
    return {"even": even, "odd": odd}


def render(title: str, text: str) -> str:
    return f"{title}: {text}\n"


def register_pipelines() -> dict[str, Pipeline]:
    large = {
        "resources": slurm.Resources(cpus=8, memory=16),
        "configuration": slurm.Configuration(time_limit="20:00"),
    }
    sums = Pipeline([])
    for group, function in (("even", sum_even), ("odd", sum_odd)):
        one = Pipeline([slurm_node(function, "numbers", "sum", name="squares", **large)])
        sums += pipeline(one, namespace=group, inputs="numbers", tags="sums")
    start = Pipeline([node(make_numbers, "params:count", "numbers", name="make_numbers")])
    end = Pipeline([node(report, ["even.sum", "odd.sum"], "report@json")])
    page = Pipeline([node(render, ["params:title", "report@text"], "page", name="render")])
    return {"__default__": start + sums + end, "with_page": start + sums + end + page}
