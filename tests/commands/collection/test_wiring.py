"""Edges where the rubric and collection parts meet the command."""

import json
import subprocess

from harness import cli, via, write_skill
from loopback import Server, text

ANCHORS = "5 - best\n4 - good\n3 - fair\n2 - poor\n1 - worst"


def write_rubric(path, threshold):
    criteria = {key: {"name": key, "rubric": ANCHORS} for key in "abcde"}
    path.write_text(json.dumps({"criteria": criteria, "pass_threshold": threshold}))


def test_an_edited_rubric_picks_every_skill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("one", "two"):
        write_skill(tmp_path / "skills", "Say ok.", name=name)
    write_rubric(tmp_path / "rubric.yaml", 3)
    for arguments in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m t"):
        subprocess.run(["git", *arguments.split()], check=True, capture_output=True)
    command = ("run", "skills", "--mock", "--json", "--changed-since", "HEAD", "--rubric", "rubric.yaml")
    assert cli(*command).out == ""
    write_rubric(tmp_path / "rubric.yaml", 4)
    assert len(cli(*command).out.splitlines()) == 2


def test_a_mean_exactly_at_the_threshold_passes(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[{"prompt": "hi"}])
    write_rubric(tmp_path / "rubric.yaml", 3.6)
    replies, scores = iter(["first", "second"]), iter(["33344", "34444"])

    def respond(body):
        if "response_format" not in body:
            return text(next(replies))
        keys = body["response_format"]["json_schema"]["schema"]["properties"]
        marks = zip(keys, next(scores), strict=True)
        return text(json.dumps({key: {"reason": "seen", "score": score} for key, score in marks}))

    with Server(respond) as server:
        result = cli(
            "run", skill, *via(server), "--json", "--repeat", 2, "--rubric", tmp_path / "rubric.yaml"
        )
    assert (result.code, result.summary["rubric"]["spread"]) == (0, [3.4, 3.8])
