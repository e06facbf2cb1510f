"""What `accept` saw fail now and then may fail again. An edit that made it worse may not."""

import itertools
import shutil

import pytest

from harness import audit, cli, edit, purpose_of, system_of, via, wants, write_skill
from loopback import Server, text

OTHER, REWORDED = "Be brief in every reply.", "Be short in every reply."


class Model:
    """Answers each version of the skill from a list of its own, whose last reply repeats."""

    def __init__(self):
        self.answer(old=["no"])

    def answer(self, old, new=("no",)):
        self.replies = [itertools.chain(some, itertools.repeat(some[-1])) for some in (old, new)]

    def __call__(self, body):
        if purpose_of(body) == "changes":
            return text('{"changes": [{"edits": "1", "kind": "wording", "title": "Rewords a rule"}]}')
        return text(next(self.replies[OTHER not in system_of(body)]))


@pytest.fixture
def desk(tmp_path):
    claims = [{"id": "ok", "quote": "Say ok."}]
    skill = write_skill(tmp_path, f"Say ok.\n\n{OTHER}", evals=[wants("ok", claim="ok")], claims=claims)
    model = Model()
    with Server(model) as server:

        def run(*flags, **replies):
            model.answer(**replies)
            return audit(skill, server, "--no-baseline", "--no-cache", *flags)

        def accept(*old):
            model.answer(old)
            assert cli("accept", skill, *via(server)).code == 0

        yield skill, run, accept


def is_accepted(result):
    return "1 accepted" in result.summary["headline"] and not result.summary["regressions"]


@pytest.mark.parametrize("earlier", [None, "no", "ok"])
@pytest.mark.parametrize("cloned", [False, True])
def test_an_assertion_that_was_flaky_at_accept_may_fail(desk, earlier, cloned):
    skill, run, accept = desk
    if earlier:
        run(old=[earlier])
    accept("no", "ok")
    if cloned:
        shutil.rmtree(skill / "run")
    result = run(old=["no"])
    # One slip does not undo a clean pass, so that assertion can still regress.
    assert (result.code, is_accepted(result)) == ((1, False) if earlier == "ok" else (0, True))


def test_a_lucky_pass_since_then_does_not_make_its_failure_a_regression(desk):
    _, run, accept = desk
    accept("no", "ok")
    assert run(old=["ok"]).summary["assertions"]["passed"] == 1
    result = run(old=["no"])
    assert (result.code, is_accepted(result)) == (0, True)


@pytest.mark.parametrize(("old_passes", "accepted"), [(0, True), (2, True), (6, False)])
def test_after_an_edit_it_is_accepted_only_if_it_is_no_worse_than_before(desk, old_passes, accepted):
    skill, run, accept = desk
    accept("no", "ok")
    edit(skill, OTHER, REWORDED)
    result = run(old=["ok"] * old_passes + ["no"])
    assert (result.code == 1, result.summary["assertions"]["failed"]) == (not accepted, 1)
    assert is_accepted(result) == accepted


def test_an_edit_that_ends_a_flaky_rule_is_named_in_every_run(desk):
    skill, run, accept = desk
    accept("no", "ok")
    edit(skill, OTHER, REWORDED)
    for _ in range(2):
        result = run(old=["ok"])
        assert (result.code, [one["outcome"] for one in result.summary["edits"]]) == (1, ["broke"])


def test_a_dry_run_of_accept_names_a_flaky_assertion(desk):
    skill, run, _ = desk
    run(old=["no", "ok"])
    assert "case 1: this would be accepted, though it is flaky" in cli("accept", skill, "--dry-run").out
