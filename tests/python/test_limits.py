"""Budgets and limits as records."""

import dataclasses
import json

import pandas

import slurmtop


def test_limits_are_records_with_the_keys_of_the_json(lab):
    answer = slurmtop.limits()
    printed = json.loads(lab.run("slurmtop", "limits", "--json").stdout)
    assert ["format", *(field.name for field in dataclasses.fields(answer))] == list(printed)
    assert list(dataclasses.asdict(answer.limits[0])) == list(printed["limits"][0])
    frame = pandas.DataFrame(answer.limits).set_index("name")
    assert frame.loc["two_gpus", ["resource", "per", "limit"]].tolist() == ["gres/gpu", "user", 2]
    assert "xyz@v100" in [share.account for share in answer.fair_share]
    assert answer.enforcement == "kill"
    assert "two_gpus" in repr(answer)
