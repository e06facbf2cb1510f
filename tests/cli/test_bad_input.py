"""Bad input stops the run before any call, says where and why, and changes nothing."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_audit.errors import AuditError
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.store.paths import SkillPaths
from agent_audit.store.suite import parse_suite, read_suite
from agent_audit.store.suite_draft import edit_suite
from harness import audit, cli, copy_ticket, via, wants, write_skill
from loopback import Server, text


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def with_check(**check):
    return json.dumps({"evals": [{"id": 1, "prompt": "hi", "assertions": [{"text": "x", "check": check}]}]})


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ('{\n "evals": [\n  {"id": 1,,}]}', "schemas.json:3"),
        ("", "schemas.json"),
        ("[]", "top level"),
        ('{"evals": {}}', "evals: Input should be a valid list"),
        ('{"evals": [{"id": 1, "prompt": 5}]}', "evals[0].prompt"),
        ('{"evals": [{"id": 1, "promt": "hi"}]}', 'Did you mean "prompt"'),
        ('{"evals": [{"id": 1, "prompt": "hi", "asertions": []}]}', 'Did you mean "assertions"'),
        ('{"tests": [{"prompt": "hi"}]}', 'Rename that key to "evals"'),
        ('{"evals": [{"id": 1, "prompt": "a"}, {"id": "1", "prompt": "b"}]}', "used twice"),
        ('{"evals": [{"id": 1, "prompt": "a", "inputs": {"../x": ""}}]}', "stays inside"),
        ('{"format": 2, "evals": []}', "Upgrade"),
        (with_check(kind="contain", value="x"), "evals[0].assertions[0].check.kind"),
        (with_check(kind="contains", vaule="x"), 'did you mean "value"'),
        (with_check(kind="contains", value=""), "non-empty"),
        (with_check(kind="matches", value="("), "does not compile"),
        (with_check(kind="matches", value="((a{999}){999}){999}"), "over the limit"),
        (with_check(kind="word_count"), '"min" or "max"'),
        (with_check(kind="json_schema", value={"type": 3}), "not a valid JSON Schema"),
    ],
)
def test_a_malformed_suite(tmp_path, content, mentions):
    skill = copy_ticket(tmp_path)
    (skill / "refs").mkdir()
    (skill / "refs" / "schemas.json").write_text(content)
    before = snapshot(tmp_path)
    with Server(text("unused")) as server:
        result = audit(skill, server)
    assert (result.code, result.out, server.requests) == (2, "", [])
    assert mentions in result.err and "schemas.json" in result.err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "mentions"),
    [
        ((), "three ways in"),
        (("--model", "gpt"), "is not a model"),
        (("--model", ""), "is empty"),
        (("--model", "anthropic:x"), "ANTHROPIC_API_KEY"),
        (("--model", "openai:x"), "OPENAI_API_KEY"),
        (("--model", "local:absent.gguf"), "no such file"),
        (("--model", "openai:x", "--base-url", "http://models.invalid/v1"), "Use https"),
        (("--model", "openai:x", "--base-url", "https://me:secret@models.invalid"), "credentials"),
        (("--mock", "--runner", "agent"), "needs --model anthropic:MODEL"),
        (("--mock", "--frozen"), "--frozen forbids"),
        (("--mock", "--case", "9"), "no such case"),
        (("--mock", "--repeat", "0"), "at least 1"),
        (("--mock", "--budget", "nan"), "--budget"),
        (("--mock", "--image", "absent.png"), "absent.png"),
    ],
)
def test_bad_flags(tmp_path, flags, mentions):
    skill = copy_ticket(tmp_path)
    before = snapshot(tmp_path)
    result = cli("run", skill, *flags)
    assert (result.code, snapshot(tmp_path)) == (2, before)
    assert mentions in result.err and "secret" not in result.err


def test_a_missing_skill_file(tmp_path):
    result = cli("run", tmp_path, "--mock")
    assert (result.code, list(tmp_path.iterdir())) == (2, [])
    assert "SKILL.md" in result.err


def test_a_budget_needs_a_price(tmp_path):
    with Server(text("unused")) as server:
        result = audit(copy_ticket(tmp_path), server, "--budget", 1)
    assert (result.code, server.requests) == (2, [])
    assert "--price" in result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-8"])
def test_a_suite_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "schemas.json"
    content = json.dumps({"evals": [wants("café")]}, indent=1, ensure_ascii=False)
    path.write_bytes(content.replace("\n", "\r\n").encode(encoding))
    assert read_suite(path).suite.evals[0].assertions[0].check.value == "café"


def test_text_from_a_model_cannot_drive_the_terminal_or_a_ci_log(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("zzz")])
    with Server(text("\x1b]0;title\x07 [bold]x[/] ##[error]boom\n::error::boom")) as server:
        shown = cli("run", skill, *via(server)).out
    assert "\x1b" not in shown and "##[" not in shown and "\n::" not in shown
    assert "\\x1b]0;title" in shown and "[bold]x[/]" in shown


def test_a_read_only_skill_and_an_agent_file_keep_their_files_elsewhere(tmp_path, monkeypatch):
    skill, agent, here = copy_ticket(tmp_path), tmp_path / "repo" / "agents" / "helper.md", tmp_path / "here"
    (tmp_path / "repo" / ".git").mkdir(parents=True)
    agent.parent.mkdir()
    agent.write_text((skill / "SKILL.md").read_text())
    skill.chmod(0o555)
    here.mkdir()
    monkeypatch.chdir(here)
    assert [cli("run", path, "--mock").code for path in (skill, agent)] == [0, 0]
    assert [path.name for path in skill.iterdir()] == ["SKILL.md"]
    assert len(list(here.glob(".agent-audit/ticket-reply-*/schemas.json"))) == 1
    assert (tmp_path / "repo/.agent-audit/agents/helper.md/schemas.json").exists()
    assert (tmp_path / "repo/runs/agents/helper.md/run-1/summary.json").exists()


SCALARS = st.none() | st.booleans() | st.integers(-5, 99) | st.text(max_size=6)
KEYS = st.sampled_from(
    ["evals", "claims", "id", "prompt", "assertions", "check", "kind", "value", "image", "text"]
)
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)
)
EXTRAS = st.dictionaries(st.text("xyz_é", min_size=1, max_size=5), JSON, max_size=3)


@settings(max_examples=300)
@given(st.fixed_dictionaries({"evals": st.lists(st.dictionaries(KEYS, JSON), max_size=2)}) | JSON)
def test_no_json_ends_in_a_traceback(raw):
    with suppress(AuditError):
        assert len(parse_suite(raw, "schemas.json").suite.evals) == len(raw.get("evals") or [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(EXTRAS, EXTRAS, EXTRAS, EXTRAS)
def test_saving_keeps_every_key_a_person_added(tmp_path, top, in_claim, in_case, in_assertion):
    home = SkillPaths(tmp_path / "schemas.json", tmp_path / "run")
    claim, assertion = {"id": "a", "quote": "q", **in_claim}, {"text": "mine", **in_assertion}
    case = {"id": 1, "prompt": "hi", **in_case}
    home.suite.write_text(
        json.dumps({**top, "claims": [claim], "evals": [{**case, "assertions": [assertion]}]})
    )
    with edit_suite(home, "notes") as draft:
        stored = draft.suite.evals[0]
        draft.set_assertions(stored, [Assertion(text="new"), *stored.assertions])
        draft.add_claims([Claim(id="b", quote="r")])
        draft.add_cases([Case(id=0, prompt="more")])
    saved = json.loads(home.suite.read_text(encoding="utf-8"))
    assert (
        saved | top == saved and saved["claims"][0] == claim and saved["evals"][0] | case == saved["evals"][0]
    )
    assert (saved["evals"][0]["assertions"][1], saved["evals"][1]["id"]) == (assertion, 2)


def test_a_case_left_without_a_prompt_is_named(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("mock"), wants("mock", 2, prompt="<to do>")])
    summary = cli("run", skill, "--mock", "--json").summary
    assert summary["cases"]["total"] == 1 and summary["not_run"][0]["what"] == "case 2"


def test_a_claim_is_found_whatever_form_its_accents_have_and_a_wrong_id_is_named(tmp_path):
    claims = [{"id": "a", "quote": "Say cafe\u0301."}]
    skill = write_skill(tmp_path, "Say caf\u00e9.", claims=claims, evals=[wants("mock", claim="b")])
    summary = cli("run", skill, "--mock", "--json").summary
    assert not summary["claims"][0]["stale"] and "no rule has the id 'b'" in summary["notes"][0]
