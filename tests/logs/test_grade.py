"""`grade --logs`, through the command and a real client."""

import json
from pathlib import Path

from agent_logs import call, mark_fruit, row, use, write_log
from harness import cli, scripted, via, write_skill
from loopback import Server, error, text
from patch_server import BODY, audit_fruit, serve, write_fruit

BOTH, PEARS = "Here are apples and pears.", "Here are only some pears."


def grade(skill, logs, server, *flags):
    return cli("grade", skill, "--logs", logs, *via(server), *flags)


def count(result):
    return {one["id"]: (one["kept"], one["broken"], one["undecided"]) for one in result.summary["claims"]}


def test_real_use_is_set_beside_the_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(serve(trial=lambda s, p: "apples pears")) as server:
        skill = audit_fruit(tmp_path, server)
    suite, logs = (skill / "refs" / "schemas.json").read_bytes(), tmp_path / "logs"
    write_log(logs / "good.jsonl", use(BOTH))
    write_log(logs / "deep" / "bad one.jsonl", use(PEARS), end='{"torn')
    write_log(logs / "old.jsonl", use(PEARS, body="Write notes.\n\n- Mention **pears**."))
    write_log(logs / "other.jsonl", [row("user", "Hello"), row("assistant", "Hi")])
    write_log(logs / "data.jsonl", [{"a": 1}])
    (logs / "link.jsonl").symlink_to(write_log(tmp_path / "private.jsonl", use(PEARS)))
    with Server(mark_fruit) as server:
        result, told = grade(skill, logs, server, "--json"), grade(skill, logs, server)
        assert len(server.bodies) == 3 + 1
    assert (result.code, count(result)) == (1, {"apples": (1, 1, 0), "pears": (3, 0, 0)})
    assert result.summary["logs"] == {"read": 4, "unreadable": 1, "graded": 3, "skipped": 1, "errored": 0}
    assert "real use: kept in 1 of 2; tests: passed 1 of 1 trials" in told.out
    assert (
        "agent-audit fix notes --claim apples" in told.out and "--log 'logs/deep/bad one.jsonl'" in told.out
    )
    assert "1 conversation had another version" in told.out and "logs/data.jsonl" in told.out
    assert PEARS[:-1] in Path(result.summary["run_dir"], "report.html").read_text()
    assert (skill / "refs" / "schemas.json").read_bytes() == suite


def test_nothing_private_is_sent_or_saved(tmp_path):
    key = "sk-ant-api03-q7Zt4Kp9Xw2Lm8Vb3Nc6Rd1Fg5Hj0Ys4"
    rows = use("First.", f"Use {key}", f"{BODY}\n\nARGUMENTS: {key}")
    rows += [
        *call("Bash", f"TOKEN={key}", command=f"echo {key}"),
        row("assistant", f"See /home/ada/x, {key}"),
    ]
    skill = write_fruit(tmp_path)
    with Server(mark_fruit) as server:
        assert grade(skill, write_log(tmp_path / "a.jsonl", rows), server).code == 1
    saved = b"".join(path.read_bytes() for path in skill.rglob("*") if path.is_file()).decode("latin-1")
    assert not any(word in saved + json.dumps(server.bodies) for word in (key[-12:], "/home/ada"))


def test_a_breach_needs_the_assistants_own_words_twice(tmp_path):
    skill, log = write_fruit(tmp_path), write_log(tmp_path / "a.jsonl", use(BOTH, "You broke the rule here"))

    def accuse(quote, again):
        def respond(body):
            mark = again if "second reading" in json.dumps(body) else "broken"
            return text(json.dumps({"marks": [{"n": n, "quote": quote, "mark": mark} for n in (1, 2)]}))

        with Server(respond) as server:
            result = grade(skill, log, server, "--json", "--no-cache")
        return result.code, count(result)["apples"]

    assert accuse(BOTH, "broken") == (1, (0, 1, 0))
    assert accuse(BOTH, "kept") == accuse("Words of nobody", "broken") == (3, (0, 0, 1))
    assert accuse("You broke the rule here", "broken") == (3, (0, 0, 1))


def test_one_pass_without_a_quote_does_not_outweigh_the_others(tmp_path):
    skill, logs = write_fruit(tmp_path), tmp_path / "logs"
    write_log(logs / "a.jsonl", use(BOTH))
    other = write_log(logs / "b.jsonl", use("Something else."))
    with Server(
        text(json.dumps({"marks": [{"n": n, "quote": BOTH, "mark": "kept"} for n in (1, 2)]}))
    ) as server:
        together, alone = grade(skill, logs, server, "--json"), grade(skill, other, server)
    assert (together.code, count(together)["apples"], alone.code) == (0, (1, 0, 1), 3)


def test_nothing_graded_is_no_pass(tmp_path):
    skill, log = write_fruit(tmp_path), write_log(tmp_path / "a.jsonl", use(BOTH))
    with Server(error(400)) as server:
        foreseen = grade(skill, log, server, "--json", "--dry-run", "--price", 3, 15)
        refused = grade(skill, log, server, "--budget", 0.0001, "--price", 3, 15)
        unused = grade(skill, write_log(tmp_path / "b.jsonl", [row("user", "Hello")]), server)
        no_log, missing = grade(skill, skill / "SKILL.md", server), grade(skill, tmp_path / "none", server)
        assert not server.bodies
        errored = grade(skill, log, server)
    assert foreseen.summary["calls"] == {"marks": 1} and foreseen.summary["cost_usd"] > 0
    assert [one.code for one in (refused, unused, errored, no_log, missing)] == [3, 3, 3, 2, 2]
    assert "Raise --budget" in refused.out and "no conversation loaded" in unused.out
    assert "SKILL.md holds no conversation" in no_log.err


def test_a_skill_needs_no_suite(tmp_path):
    skill, log, writer = (
        write_skill(tmp_path, BODY[14:]),
        write_log(tmp_path / "a.jsonl", use(PEARS)),
        scripted(),
    )
    with Server(lambda body: (mark_fruit if "<conversation>" in str(body) else writer)(body)) as server:
        result = grade(skill, log, server)
    assert result.code == 1 and "--problem 'It breaks this rule: Mention apples.'" in result.out
    assert not (skill / "refs").exists()
    assert "[mock]" in cli("grade", skill, "--logs", log, "--mock").out
