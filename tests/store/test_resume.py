"""`--resume` finishes what was left undone, within the same budget, and leaves a finished run alone."""

import json
import shutil

import pytest

from agent_audit.store.spending import read_spending, record_spending
from harness import audit, cli, prompt_of, via, wants, write_skill
from loopback import Server, error, text, truncated

PAID = ("--no-baseline", "--price", 0, 10, "--concurrency", 1)


def skill_of(folder, cases, name="notes"):
    return write_skill(folder, "Say ok.", name=name, evals=[wants("ok", n) for n in range(1, cases + 1)])


@pytest.mark.parametrize("flags", [(), ("--case", 1)])
def test_a_finished_run_is_neither_replayed_nor_overwritten(tmp_path, flags):
    skill = skill_of(tmp_path, 2)
    with Server(text("ok")) as server:
        audit(skill, server)
        saved = {file: file.read_bytes() for file in (skill / "run" / "run-1").iterdir()}
        server.respond = text("no")
        again = audit(skill, server, "--resume", *flags)
        named = audit(skill, server, "--resume", "--run-dir", skill / "run" / "run-1")
    assert (again.code, again.summary["run_dir"][-5:], named.code) == (1, "run-2", 2)
    assert {file: file.read_bytes() for file in saved} == saved


def test_a_narrower_resume_cannot_hide_the_failure_of_an_incomplete_run(tmp_path):
    skill, replies = skill_of(tmp_path, 3), {"1": text("ok"), "2": text("no"), "3": error(400)}
    with Server(lambda body: replies[prompt_of(body)[-1]]) as server:
        first = audit(skill, server)
        narrow = audit(skill, server, "--resume", "--case", 1)
    assert (narrow.code, first.saved("summary.json")["verdict"]) == (2, "failed")
    assert "on every case" in narrow.err


def test_a_reply_that_was_cut_is_tried_again(tmp_path):
    skill = skill_of(tmp_path, 1)
    with Server(truncated("o")) as server:
        assert "--max-tokens" in audit(skill, server).out
        server.respond = text("ok")
        resumed = audit(skill, server, "--resume")
    assert (resumed.code, resumed.summary["calls"], resumed.summary["run_dir"][-5:]) == (
        0,
        {"trial": 2},
        "run-1",
    )


def test_the_budget_covers_the_run_and_not_each_attempt_at_it(tmp_path):
    skill = skill_of(tmp_path, 8)
    with Server(text("ok", output_tokens=4000)) as server:
        audit(skill, server, *PAID, "--budget", 0.2)
        paid = len(server.requests)
        assert (audit(skill, server, *PAID, "--budget", 0.2, "--resume").code, len(server.requests)) == (
            3,
            paid,
        )
        done = audit(skill, server, *PAID, "--budget", 1, "--resume")
    assert (paid, done.code, done.summary["cost_usd"]) == (4, 0, pytest.approx(8 * 0.04))
    assert any("resumed, with 4 trials" in note for note in done.summary["notes"])


def test_a_call_in_flight_at_a_kill_counts_at_its_bound(tmp_path):
    skill = skill_of(tmp_path, 1)
    with Server(error(400)) as server:
        audit(skill, server, *PAID, "--budget", 1)
        record_spending(skill / "run" / "run-1", 0.99, 0)
        assert (audit(skill, server, *PAID, "--budget", 1, "--resume").code, len(server.requests)) == (3, 1)


def test_a_torn_entry_does_not_spoil_the_next(tmp_path):
    (tmp_path / "spending.log").write_text("\n0.5 0.0\n-0.")
    record_spending(tmp_path, -0.25, 0.125)
    assert (read_spending(tmp_path).held_usd, read_spending(tmp_path).paid_usd) == (0.25, 0.125)


def test_the_finished_part_of_a_collection_is_not_paid_for_twice(tmp_path):
    done, undone = skill_of(tmp_path, 1, "done"), skill_of(tmp_path, 1, "undone")
    with Server(text("ok")) as server:
        flags = (*via(server), "--json", "--no-baseline", "--run-dir", tmp_path / "runs")
        first = cli("run", done, undone, *flags)
        shutil.rmtree(json.loads(first.out.splitlines()[1])["run_dir"])
        resumed = cli("run", done, undone, *flags, "--resume")
    assert (resumed.code, len(server.requests)) == (0, 3)
    assert "run-1 had finished" in " ".join(json.loads(resumed.out.splitlines()[0])["notes"])
