"""A short form of the benchmark. The bounds are loose enough for few runs, and far from what a fault gives."""

import pytest

from simulate_patches import measure


@pytest.mark.parametrize("name", ["useless", "breaks", "overfits", "absent", "needed", "pair"])
def test_a_wrong_patch_is_rare(name):
    assert measure(name, 6)[0] <= 1


@pytest.mark.parametrize("name", ["repair", "judged"])
def test_a_real_repair_is_found_cheaply(name):
    found, calls = measure(name, 6)
    assert found >= 4 and calls <= 60


def test_a_complaint_is_mended():
    assert measure("complaint", 6)[0] >= 4


def test_a_spare_rule_is_cut():
    assert measure("spare", 6)[0] >= 3
