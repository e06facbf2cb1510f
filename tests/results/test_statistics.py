import itertools

import pytest
from scipy import stats

from agent_audit.results.statistics import fisher_drop, kappa, pass_all, rate, sign_test, wilson

COUNTS = [(hits, total) for total in (1, 2, 6, 13, 200) for hits in {0, 1, total // 3, total // 2, total}]


@pytest.mark.parametrize(("hits", "total"), COUNTS)
def test_against_scipy(hits, total):
    exact = stats.binomtest(hits, total)
    assert sign_test(hits, total - hits) == pytest.approx(exact.pvalue)
    assert wilson(hits, total) == pytest.approx(tuple(exact.proportion_ci(method="wilson")))
    assert pass_all(hits, total, min(3, total)) == pytest.approx(
        stats.hypergeom.pmf(min(3, total), total, hits, min(3, total))
    )


def test_fisher_against_scipy():
    for control, mutant in itertools.product(range(9), range(6)):
        table = [[control, 8 - control], [mutant, 5 - mutant]]
        assert fisher_drop(control, 8, mutant, 5) == pytest.approx(
            stats.fisher_exact(table, "greater").pvalue
        )


def test_no_data_is_not_zero():
    assert (rate(0, 0).value, kappa(5, 0, 0, 0), kappa(5, 0, 0, 5)) == (None, None, 1)
