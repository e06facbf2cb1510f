"""A short form of each benchmark. The bounds are loose enough for few runs, and far from what a fault gives."""

import pytest

import planted
import simulate
from planted_skills import SKILLS, Planted


@pytest.mark.parametrize("scenario", [simulate.no_effect, simulate.unchanged, simulate.judged])
def test_false_findings_are_rare(scenario):
    assert simulate.count(scenario, 12) <= 2


def test_a_rule_that_is_partly_lost_is_named():
    assert simulate.count(simulate.side_effect, 6) >= 4


@pytest.mark.parametrize("scenario", [simulate.harmless_at_90, simulate.harmless_at_70])
def test_a_harmless_edit_seldom_fails(scenario):
    assert simulate.count(scenario, 6) <= 1


def test_a_real_effect_is_found():
    assert simulate.count(simulate.helps, 10) >= 8


@pytest.mark.anyio
@pytest.mark.parametrize("path", sorted(SKILLS.glob("*.toml")), ids=lambda path: path.stem)
async def test_a_model_that_obeys_shows_every_planted_fault_and_no_other(path):
    skill = Planted.read(path)
    counts = await planted.measure_scripted(skill, 0.0, seed=0, most=4)
    assert 20 <= len(skill.rules) <= 30 and (counts["caught"], counts["alarms"]) == (4, 0)
    assert counts["most added calls"] <= 60
