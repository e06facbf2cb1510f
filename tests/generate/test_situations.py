"""The writer builds a case's situation in the sandbox, and its command checks are tried before they are kept."""

import json

from agent_audit.records.call import Image
from agent_audit.trials import addresses
from agent_audit.trials.images import ImageError
from agent_trials import PNG, bash, needs_sandbox, sent
from harness import audit, calls, load_suite, prompt_of, scripted, wants, write_skill
from loopback import Server
from sandboxed import acting, make_index, outcomes, run_agent

CLAIM = {"n": 1, "id": "close", "kind": "order", "scope": "sometimes"}
FILES = [{"path": "a", "old_code": "1", "new_code": "2"}]
CLOSES = "git log -1 --format=%B | grep 'Closes #7'"


def propose(text, check, value):
    return {"rule": "close", "text": text, "about": "presence", "check": check, "value": value}


@needs_sandbox
def test_a_bare_skill_gets_packages_a_repaired_set_up_and_checks_that_were_tried(tmp_path):
    skill = write_skill(tmp_path, "Close the open issue in every commit message.")
    supplies = {"packages": ["et_xmlfile", "git+https://example.com/x"], "programs": ["git"]}

    def case(_, prompt):
        repaired = "No module named 'absent'" in prompt
        return {
            "message": "Commit this.",
            "files": FILES,
            "setup": f"git add a; python -c 'import {'et_xmlfile' if repaired else 'absent'}'",
            "stand_ins": [{"command": "gh", "match": "issue", "stdout": "#7"}],
            "programs": ["git", "gh"],
        }

    proposed = [
        propose("Closes the issue", "command", CLOSES),
        propose("Has history", "command", "git log -1"),
        propose("Is linted", "command", "commit-linter HEAD"),
        propose("Commits", "tool_used", "Bash ^git commit"),
    ]
    helpers = scripted(
        claims=lambda *_: {"claims": [CLAIM], "input": "repository", **supplies},
        case=case,
        assertions=lambda *_: {"assertions": proposed},
    )
    index = make_index(tmp_path / "wheels", "et_xmlfile")
    with Server(acting(bash('git commit -qm "Closes $(gh issue list)"'), helpers=helpers)) as server:
        refused = run_agent(skill, server, env=index)
        assert refused.code == 3 and "et_xmlfile" in refused.summary["stopped"] and len(server.bodies) == 1
        result = run_agent(skill, server, "--install", env=index)
    assert result.code == 0, result.out
    suite = load_suite(skill)
    (stored,) = suite["evals"]
    assert (suite["packages"], suite["programs"]) == (["et_xmlfile"], ["git"]) and "et_xml" in stored["setup"]
    checks = {one["text"]: one.get("check") for one in stored["assertions"]}
    assert checks["Closes the issue"]["value"] == CLOSES and checks["Commits"]["succeeded"] is True
    assert checks["Has history"] is None and checks["Is linted"] is None
    reasons = {one["text"]: one["reason"] for one in suite["dropped"]}
    assert "before any work" in reasons["Has history"] and "commit-linter" in reasons["Is linted"]
    assert outcomes(result)["Closes the issue"][1].endswith("Closes #7")
    asked = prompt_of(calls(server, "assertions")[0])
    assert (
        "git add a" in asked
        and "python with et_xmlfile" in asked
        and "cannot run commands" not in sent(server)
    )


def test_a_case_about_a_missing_image_gets_none(tmp_path):
    skill = write_skill(tmp_path, "If the image is missing, ask for it.")
    (tmp_path / "photo.png").write_bytes(PNG)
    helpers = scripted(
        claims=lambda *_: {"claims": [CLAIM]}, case=lambda *_: {"message": "Look", "no_image": True}
    )
    with Server(helpers) as server:
        audit(skill, server, "--image", tmp_path / "photo.png")
    assert calls(server, "trial") and "data:image" not in sent(server)


def test_an_image_address_is_fetched_once_or_replaced_and_a_failure_without_it_is_no_verdict(
    tmp_path, monkeypatch
):
    skill = write_skill(
        tmp_path, "Review it.", evals=[wants("contrast", prompt="See https://example.com/a.png.")]
    )
    (tmp_path / "photo.png").write_bytes(PNG)
    fetched = []

    async def download(address):
        fetched.append(address)
        if len(fetched) == 1:
            raise ImageError("it is gone")
        return Image("image/png", PNG)

    monkeypatch.setattr(addresses, "download_image", download)
    with Server(scripted()) as server:
        unseen = audit(skill, server)
        assert unseen.code == 3 and "not shown https://example.com/a.png" in unseen.evals[0]["reason"]
        for flags in (("--image", tmp_path / "photo.png"), ("--frozen",), ()):
            before = len(server.bodies)
            assert audit(skill, server, *flags).code == 1
            assert all("data:image/png" in json.dumps(body) for body in server.bodies[before:])
    assert fetched == ["https://example.com/a.png"] * 2


@needs_sandbox
def test_a_set_up_finds_the_repository_that_it_was_promised_though_there_are_no_files(tmp_path):
    skill = write_skill(tmp_path, "Close the open issue in every commit message.")
    helpers = scripted(
        claims=lambda *_: {"claims": [CLAIM], "input": "repository"},
        case=lambda *_: {"message": "Commit this.", "setup": "git log -1 main; touch a; git add a"},
        assertions=lambda *_: {"assertions": [propose("Closes the issue", "command", CLOSES)]},
    )
    with Server(acting(bash('git commit -qm "Closes #7"'), helpers=helpers)) as server:
        result = run_agent(skill, server)
    assert result.code == 0, result.out
    assert "not a git repository" not in sent(server) and "repository" in load_suite(skill)["evals"][0]
