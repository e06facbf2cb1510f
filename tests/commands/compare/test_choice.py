"""Figures, gates and the choice, from finished results."""

from dataclasses import replace
from random import Random

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.commands.compare.measure import compare
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.suite import Case
from agent_audit.report.comparison import render_comparison
from agent_audit.report.comparison_page import render_comparison_page
from agent_audit.results.statistics import wilson
from comparisons import entry


def measure(*arguments, **fields):
    return compare([entry("a", *arguments, **fields)], max_latency_ms=5000).targets[0]


def test_rates_count_cases_and_leave_errors_out():
    found = measure("pppp pffs pe ee uu", 0.5)
    assert (found.pass_rate, found.interval, found.cases, found.cases_total) == (0.75, wilson(2.25, 3), 3, 5)
    assert (found.completed, found.errored, found.too_slow, found.stability) == (11, 3, 1, 0.875)
    assert (found.latency_p50_ms, found.latency_p95_ms, found.input_tokens) == (11, 9000, 110)
    assert (found.cost_usd, found.trial_cost_usd, found.failed_cases) == (5.5, 0.5, ("c1",))


def test_no_data_is_not_zero():
    found = measure("ee")
    assert (found.pass_rate, found.interval, found.latency_p50_ms, found.trial_cost_usd) == (None,) * 4
    assert measure("p p").stability is None and measure("p", None).cost_usd is None


@pytest.mark.parametrize(
    ("marks", "fields", "gates"),
    [
        ("ppf", {"critical": True, "protocol": "afb"}, ("critical_failure",)),
        ("pps", {"critical": True, "protocol": "afb"}, ("critical_failure",)),
        ("ppe", {"critical": True, "protocol": "afb"}, ("provider_error",)),
        ("fp", {"critical": True}, ()),
        ("ffff", {"critical": True}, ("critical_failure",)),
        ("p u", {"critical": True}, ("untested",)),
        ("u", {}, ("untested",)),
        ("ffff", {}, ("passes_nothing",)),
        ("pr", {}, ("budget_exceeded",)),
        ("ppp", {"budget_usd": 0.3}, ()),
        ("pppp", {"budget_usd": 0.3}, ("budget_exceeded",)),
    ],
)
def test_gates(marks, fields, gates):
    found = measure(marks, 0.1, **fields)
    assert (found.gate_failures, found.eligible) == (gates, not gates)


@pytest.mark.parametrize(
    ("cheap", "dear", "choice", "words"),
    [
        ("p " * 5, "p " * 5, "cheap", "up to 43 points behind dear"),
        ("p p f", "p f p", "cheap", "no eligible target is shown to be better"),
        ("p " + "f " * 6, "p " * 7, "dear", "Shown to be worse, case by case: cheap"),
        ("p " + "f " * 5, "p " * 6, None, "About 2 more cases"),
        ("p" * 50 + " " + "f" * 50, "p" * 50 + " " + "p" * 50, None, "worse than dear on 1 of 2 cases"),
        ("p " * 99 + "f", "p " * 100, "cheap", "up to 5 points behind dear"),
        ("f f", "p f", "dear", "only eligible target that passes anything"),
        ("ffff", "ffff", None, "failed every case"),
        ("p u", "p p", None, "no result on 1 case that dear passes"),
        ("p pe", "p p", "dear", "all that rule out cheap"),
        ("p " + "ffff " * 6, "p " * 6 + "pe", None, "cheap is shown to be worse than dear"),
        ("e", "f", None, "Cannot tell yet: errors"),
        ("r", "r", None, "each one failed a hard gate"),
    ],
    ids=range(13),
)
def test_the_choice(cheap, dear, choice, words):
    found = compare([entry("dear", dear, 0.02), entry("cheap", cheap, 0.01)])
    assert found.choice == choice and words in found.reason
    assert choice in (None, found.targets[0].target_id)


def test_an_unknown_cost_is_never_the_cheapest():
    unpriced = entry("unpriced", "p p", None)
    undecided = compare([unpriced, entry("paid", "p p", 0.01)])
    assert undecided.choice is None and "cost of unpriced is unknown" in undecided.reason
    assert compare([unpriced, entry("free", "p p")]).choice == "free"
    assert compare([unpriced]).reason.endswith("Its cost is unknown.")


def test_retries_do_not_make_a_target_dearer_and_ties_are_named():
    found = compare(
        [entry("retried", "p ffff", 0.01), entry("twin", "p f", 0.01), entry("dear", "p f", 0.02)]
    )
    assert found.choice == "retried" and "ties with twin on" in found.reason


def test_a_mock_is_labelled_and_never_beats_a_real_target():
    mock = entry("script", "p p", mock=True)
    assert compare([mock, entry("real", "p f", 1)]).choice == "real"
    assert "CHOICE script [mock]" in click.unstyle(render_comparison(compare([mock])))


def test_trials_that_chose_the_assertions_decide_nothing():
    found = compare([entry("chooser", "p p", counted=False), entry("other", "p f", 1)])
    assert found.choice is None and all(one.eligible for one in found.targets)


def test_a_target_gains_nothing_from_what_it_could_not_be_tested_on():
    full, partial = entry("full", "p p", 1), entry("partial", "p p")
    graded = full.cases[1].assertions[0]
    lacking = AssertionResult(key=graded.key, assertion=graded.assertion, outcome="untestable")
    for case in (
        partial.cases[1].model_copy(update={"assertions": (*partial.cases[1].assertions, lacking)}),
        CaseResult(case=Case(id="c1"), verdict="untestable"),
    ):
        assert compare([full, replace(partial, cases=[partial.cases[0], case])]).choice is None


@given(
    st.lists(
        st.tuples(st.text("pppfeu ", max_size=14), st.sampled_from([None, 0, 1])), min_size=1, max_size=3
    )
)
def test_a_choice_is_always_eligible_and_has_passed_something(tmp_path_factory, field):
    found = compare([entry(f"t{index}", marks, cost) for index, (marks, cost) in enumerate(field)])
    if found.choice is None:
        assert found.reason.startswith(("Cannot tell yet", "No target is fit"))
    else:
        assert found.targets[0].eligible and found.targets[0].pass_rate > 0
    assert render_comparison(found).endswith(f"{found.reason}\n\n{found.conditions}")


def test_a_much_worse_cheap_target_is_seldom_chosen():
    dice = Random(0)

    def draw(chance):
        return " ".join("p" if dice.random() < chance else "f" for _ in range(12))

    choices = [
        compare([entry("cheap", draw(0.5), 1), entry("dear", draw(0.95), 2)]).choice for _ in range(200)
    ]
    assert choices.count("cheap") <= 6 and choices.count("dear") >= 60


def test_untrusted_names_are_inert_in_the_terminal_and_the_page():
    name = "<img src=x>\x1b[2J"
    found = compare([entry(name, "p", 0.5), entry("unpriced", "f", None)])
    page = render_comparison_page("<b>Door</b>", found, {name: "../a b/report.html"})
    assert "\x1b[2J" not in render_comparison(found) + page and "<img" not in page and "<b>Door" not in page
    assert page.index("Choose") < page.index("<table") < page.index("Cost against pass rate")
    assert 'href="../a%20b/report.html"' in page and "a cost or a result: unpriced" in page
