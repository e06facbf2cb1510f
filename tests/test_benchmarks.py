"""A short form of each benchmark. The bounds are loose enough for few runs, and far from what a fault gives."""

import pytest

import planted
import simulate


@pytest.mark.parametrize("scenario", [simulate.no_effect, simulate.unchanged, simulate.judged])
def test_false_findings_are_rare(scenario):
    assert simulate.count(scenario, 12) <= 2


def test_a_real_effect_is_found():
    assert simulate.count(simulate.helps, 10) >= 8


def test_every_planted_edit_applies():
    edits = [edit for skill in planted.SKILLS.iterdir() for edit in planted.read_edits(skill)]
    assert [sum(edit.faulty is faulty for edit in edits) for faulty in (True, False)] == [16, 8]
    assert len({edit.text for edit in edits}) == 24


def test_the_planted_benchmark_resumes(tmp_path):
    first = planted.measure("mock", tmp_path, ["parcel-status"])
    runs = list(tmp_path.rglob("summary.json"))
    assert planted.measure("mock", tmp_path, ["parcel-status"]) == first
    assert list(tmp_path.rglob("summary.json")) == runs
    alarms = {row["edit"]: row["alarm"] for row in first}
    assert (alarms["number-changed"], alarms["reworded-opening"]) == (True, False)
