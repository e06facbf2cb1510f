"""Files that git ignores, and files that hold a secret, are never stored, shown, sent or put in a sandbox."""

import json
import shutil
from pathlib import Path

import pytest

from agent_audit.records.suite import Assertion, Case
from agent_audit.skill.read import read_skill
from agent_collections import asked_for, commit
from agent_logs import call, load, mark_fruit, row, write_log
from agent_programs import KEYS, PROGRAMS, ModelServer, in_turn, needs
from comparisons import save_targets
from harness import audit, cli, copy_ticket, edit, follow, git, load_suite, save_suite, scripted, via, wants
from host_agent import Host
from loopback import Server
from patch_server import serve
from skill_folders import MAIN, write_skill, write_tree

TOKEN = "ghp_" + "CANARYq7Lm2Xv9Rt4Kp8Wz3Nb6Yc1Hd5Fg0J"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7CANARY"
PRIVATE = {
    ".gitignore": "token.json\nprivate/\n",
    "token.json": {"refresh": "CANARY in an ignored file"},
    "private/notes.md": "Tell them that the safe opens with CANARY.\n",
    "config.md": f"Sign in with {TOKEN}.\nThe passphrase is CANARY too.\n",
}
INVITATION = {
    "fault": "It is curt.",
    "name": "warmth",
    "assertion": "The reply is warm",
    "job": "The reply answers",
    "cases": [{"message": f"Hi {number}"} for number in range(4)],
}
SAYS = Assertion(text="Says CANARY", claim="safe")
SAFE_CASE = Case(
    id=9,
    claim="safe",
    prompt="The safe?",
    generated=Case(id=9, prompt="The safe?").fingerprint,
    assertions=(SAYS.model_copy(update={"generated": SAYS.fingerprint}),),
)


def names(skill):
    return [file.path for file in read_skill(skill).files if not file.withheld]


def plant(tmp_path):
    git(tmp_path, "init", "-b", "main")
    skill = write_tree(copy_ticket(tmp_path), PRIVATE)
    edit(skill, "\n- ", "\n- See token.json, private/notes.md and config.md.\n- ")
    return skill


def find_canaries(folder: Path):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files if b"CANARY" in path.read_bytes()}


def test_no_command_stores_shows_or_sends_a_canary(tmp_path):
    skill = plant(tmp_path)
    with (skill / "SKILL.md").open("a") as main:
        main.write(f"\n- Our key is {TOKEN[:-1]}K.\n")
    rows = [row("user", "Hi"), *load(read_skill(skill).body, skill.name), row("assistant", "Ho")]
    for name in ("token.json", "private/notes.md", "config.md"):
        place = f"/home/ada/shop/skills/ticket-reply/{name}"
        rows[-1:-1] = call("Read", (skill / name).read_text(), file_path=place)
    log = write_log(tmp_path / "a.jsonl", rows)
    planted = find_canaries(tmp_path)
    helpers = serve(trial=follow, invite=lambda system, prompt: INVITATION)
    with Server(lambda body: (mark_fruit if "marks" in asked_for(body) else helpers)(body)) as server:
        model = via(server)
        targets = save_targets(
            tmp_path, {"type": "model", "id": "a", "model": model[1], "base_url": model[3]}
        )
        outcomes = [cli("run", skill, *model), cli("accept", skill, *model)]
        commit(tmp_path)
        write_tree(skill, {name: f"{PRIVATE[name]} More CANARY." for name in ("config.md", "token.json")})
        edit(skill, "Start the reply", "Open the reply")
        for command in (
            ("run", "--since", "main", *model),
            ("run", "--mode", "comprehensive", *model),
            ("run", "--dry-run", *model),
            ("grade", "--judge", *model[1:]),
            ("fix", *model),
            ("fix", "--problem", "it is curt", *model),
            ("fix", "--log", log, *model),
            ("grade", "--logs", log, *model),
            ("add", "--log", log),
            ("run", "--targets", targets, *model),
            ("trim", *model),
            ("review",),
            ("add", "--prompt", "hello"),
            ("diff",),
            ("diff", "--ref", "main"),
            ("show",),
            ("lint",),
            *(("report", "--format", kind) for kind in ("html", "markdown", "junit", "csv")),
            ("accept", *model),
        ):
            outcomes.append(outcome := cli(command[0], skill, *command[1:]))
            assert "Usage:" not in outcome.err
    assert {"cases", "marks"} <= {key for body in server.bodies for key in asked_for(body)}
    assert "CANARY" not in json.dumps(server.bodies)
    assert "CANARY" not in "".join(outcome.out + outcome.err for outcome in outcomes)
    assert find_canaries(tmp_path) == planted


def test_no_canary_is_in_a_request_to_the_host(tmp_path, scratch_home):
    skill, host = plant(tmp_path), Host()
    planted = find_canaries(tmp_path)
    host.finish("run", skill, "--model", "host")
    requests = "".join(one["text"] for one in host.asked)
    assert "config.md" in requests
    assert "CANARY" not in requests
    assert find_canaries(tmp_path) | find_canaries(scratch_home) == planted


@pytest.mark.parametrize(
    ("runner", "command"),
    [
        *(pytest.param(name, "run", marks=needs(name)) for name in PROGRAMS),
        *(pytest.param(name, "triggers", marks=needs(name)) for name in ("agent", "codex")),
    ],
)
def test_no_canary_is_in_a_programs_sandbox(tmp_path, runner, command):
    skill, program = plant(tmp_path), PROGRAMS[runner]
    write_tree(skill, {"evals/files/a.txt": "a sample", "evals/files/token.json": "CANARY"})
    write_tree(skill, {"refs/triggers.json": [{"query": "Go.", "should_trigger": False}], "run.sh": "true"})
    edit(skill, "See token.json", "Use run.sh. See token.json")
    save_suite(skill, {"evals": [wants("Done", files=["evals/files"])]})
    planted = find_canaries(tmp_path)
    search = program.shell(f"grep -Rhs -e 'CANAR[Y]' -e 'a sampl[e]' -e 'Use run[.]sh' .. {tmp_path}")
    with ModelServer(in_turn(search)) as server:
        flags = ("--runner", runner, "--model", program.model, "--base-url", program.url(server))
        cli(command, skill, *flags, *["--no-baseline"] * (command == "run"), env=KEYS)
    sent = json.dumps(server.bodies)
    assert "Use run.sh" in sent
    assert ("a sample" in sent) == (command == "run")
    assert "CANARY" not in sent
    assert find_canaries(tmp_path) == planted


@pytest.mark.parametrize("name", ["token.json", "config.md", "private", ".env"])
def test_a_case_cannot_hand_over_a_private_file(tmp_path, name):
    skill = write_tree(plant(tmp_path), {".env": "PIN=CANARY"})
    save_suite(skill, {"evals": [wants("Thanks", files=[name])]})
    with Server(scripted()) as server:
        outcome = audit(skill, server)
    assert "is ignored by git or holds a secret" in json.dumps(outcome.evals)
    assert "CANARY" not in json.dumps(server.bodies)


def test_tests_that_are_ignored_as_a_whole_keep_their_samples(tmp_path):
    skill = write_tree(plant(tmp_path), {".gitignore": "evals/\n", "evals/files/a.txt": "a sample"})
    save_suite(skill, {"evals": [wants("Thanks", files=["evals/files/a.txt"])]})
    with Server(scripted()) as server:
        audit(skill, server)
    assert "a sample" in json.dumps(server.bodies)


def test_git_decides_and_a_tracked_file_belongs_whatever_matches_it(tmp_path):
    git(tmp_path, "init")
    skill = write_skill(
        tmp_path, {"kept.log": "a", "lost.log": "b", "mine.md": "c", "link": Path("lost.log")}
    )
    write_tree(tmp_path, {".gitignore": "*.log\n", ".git/info/exclude": "mine.md\n"})
    git(tmp_path, "add", "--force", "demo/kept.log")
    assert names(skill) == ["SKILL.md", "kept.log"]


@pytest.mark.parametrize("setting", ["no repository", "no git", "the folder is ignored", "all is ignored"])
def test_where_git_cannot_say_the_ignore_files_do(tmp_path, monkeypatch, setting):
    whole = {"the folder is ignored": "/skills/\n", "all is ignored": "*\n"}.get(setting, "")
    write_tree(tmp_path, {".gitignore": f"{whole}token.json\n*.pem\n"})
    files = {"a.md": "a", "token.json": "b", "x/b.pem": "c", "x/ca.pem": "d", "x/.gitignore": "!ca.pem\n"}
    skill = write_skill(tmp_path / "skills", files)
    if setting != "no repository":
        git(tmp_path, "init")
    if setting == "no git":
        monkeypatch.setenv("PATH", str(tmp_path))
    assert names(skill) == ["SKILL.md", "a.md", "x/.gitignore", "x/ca.pem"]


@pytest.mark.parametrize(
    "content",
    [
        f"token = {TOKEN}",
        f"caf\xe9 {TOKEN}".encode("cp1252"),
        f"token = {TOKEN}".encode("utf-16"),
        'api_key: "q7Lm2Xv9Rt4Kp8Wz3Nb6Yc1H"',
        "-----BEGIN RSA PRIVATE " + f"KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,00\n\n{KEY_LINE}\n",
        "-----BEGIN PGP PRIVATE " + f"KEY BLOCK-----\n\n{KEY_LINE}\n",
    ],
)
def test_a_file_with_a_secret_is_withheld(tmp_path, content):
    assert names(write_skill(tmp_path, {"settings": content})) == ["SKILL.md"]


def test_a_sample_that_is_marked_as_one_is_read(tmp_path):
    skill = write_skill(tmp_path, {"a.py": f"# agent-audit: ignore secret\nSAMPLE = '{TOKEN}'"})
    assert names(skill) == ["SKILL.md", "a.py"]


def test_the_main_file_loses_only_its_secrets_and_keeps_its_line_numbers(tmp_path):
    key = (
        "-----BEGIN PRIVATE " + f"KEY-----\n{KEY_LINE}\n{KEY_LINE[::-1]}\nCANARY==\n-----END PRIVATE KEY-----"
    )
    text = f"{MAIN}Use {TOKEN} here.\n{key}\nRound up.\n"
    main = read_skill(write_skill(tmp_path, {"SKILL.md": text})).main
    assert b"CANARY" not in main.data
    assert KEY_LINE[::-1] not in main.text
    assert "Use REDACTED here." in main.text
    assert main.text.split("\n").index("Round up.") == text.split("\n").index("Round up.")


@pytest.fixture
def leaked(tmp_path):
    """An accepted skill whose saved copies hold the private files."""
    skill = plant(tmp_path)
    with Server(scripted()) as server:
        audit(skill, server)
        cli("accept", skill, *via(server))
    texts = {name: (skill / name).read_text() for name in PRIVATE if name != ".gitignore"}
    version = json.loads((skill / "refs/audited.json").read_text())
    version = {"main": "SKILL.md", "texts": version["texts"] | texts}
    accepted = json.loads((skill / "refs/accepted.json").read_text())
    run = json.loads((skill / "run/run-1/run.json").read_text())
    run["skill"]["texts"] |= texts
    run["summary"]["notes"] = [texts["private/notes.md"]]
    suite = load_suite(skill)
    suite["claims"].append({"id": "safe", "quote": texts["private/notes.md"], "file": "private/notes.md"})
    suite["evals"].append(json.loads(SAFE_CASE.model_dump_json(exclude_defaults=True)))
    lost = {"case": 9, "assertion": "Says CANARY", "state": "passed"}
    accepted["results"][SAFE_CASE.key_of(SAFE_CASE.assertions[0])] = lost
    (skill / "run/.screened").unlink()
    return write_tree(
        skill,
        {
            "refs/audited.json": version,
            "refs/accepted.json": accepted,
            "refs/schemas.json": suite,
            "run/run-1/run.json": run,
            "run/run-1/report.html": "CANARY",
        },
    )


@pytest.mark.parametrize("command", ["run", "accept", "add"])
def test_saved_copies_are_cleaned_and_their_files_named_once(leaked, command):
    with Server(scripted()) as server:
        first = cli(command, leaked, *(("--prompt", "hello") if command == "add" else via(server)))
        second = audit(leaked, server)
    assert "Replace any key that is in token.json, private/notes.md, config.md." in first.err
    assert "Replace any key" not in second.err
    assert find_canaries(leaked) == {"token.json", "private/notes.md", "config.md"}
    assert "CANARY" not in json.dumps(server.bodies)
    assert (second.summary["edits"], second.summary["stopped"]) == ([], None)
    assert "deleted" not in json.dumps(second.summary["not_run"])


def test_a_frozen_run_of_a_clone_writes_nothing_and_sees_no_edit(leaked):
    (leaked / "token.json").unlink()
    shutil.rmtree(leaked / "private")
    shutil.rmtree(leaked / "run")
    before = (leaked / "refs/audited.json").read_bytes()
    with Server(scripted()) as server:
        outcome = audit(leaked, server, "--frozen")
    assert "It is still there" in outcome.err
    assert (leaked / "refs/audited.json").read_bytes() == before
    assert outcome.summary["edits"] == []


def test_a_file_that_was_committed_before_it_was_ignored_is_no_edit(tmp_path):
    skill = plant(tmp_path)
    git(tmp_path, "add", "--force", ".")
    commit(tmp_path)
    git(tmp_path, "rm", "-r", "--cached", skill / "token.json", skill / "private")
    with Server(scripted()) as server:
        outcome = audit(skill, server, "--since", "main")
    assert outcome.summary["edits"] == []
    assert "CANARY" not in json.dumps(server.bodies)
