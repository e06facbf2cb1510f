"""Logs as they really are: torn, large, odd and private."""

import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_audit.errors import AuditError
from agent_audit.logs.conversation import read_conversation
from agent_audit.logs.privacy import scrub, scrub_json
from agent_audit.skill.read import read_skill
from agent_logs import call, load, row, use, write_log
from patch_server import write_fruit

SECRET = "q7Zt4Kp9Xw2Lm8Vb3Nc6Rd1Fg5Hj0Ys4Ue7Ia2Oq"


@pytest.fixture
def skill(tmp_path):
    return read_skill(write_fruit(tmp_path))


def codex(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_torn_lines_and_unknown_rows_are_passed_over(tmp_path, skill, encoding):
    rows = [
        {"type": "new-kind"},
        [1],
        *use("Äpfel \ud83d"),
        row("user", "a subagent's task", isSidechain=True),
    ]
    log = write_log(tmp_path / "a.jsonl", rows, end='\n{"type": "assist')
    log.write_text(log.read_text(), encoding=encoding, newline="\r\n")
    found = read_conversation(log, skill)
    assert (found.loaded, found.torn, found.steps[-1].text) == (True, 1, "Äpfel ?")


def test_rows_that_share_a_line_are_all_read(tmp_path, skill):
    log = write_log(tmp_path / "a.jsonl", [], end="".join(map(json.dumps, use("Apples"))))
    found = read_conversation(log, skill)
    assert (found.torn, found.steps[-1].text) == (0, "Apples")


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


ATTACHED = {
    "type": "attachment",
    "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "No pears"},
}


@pytest.mark.parametrize(
    ("rows", "heard"),
    [
        ([queue("enqueue", "No pears"), queue("remove")], True),
        ([ATTACHED], True),
        ([queue("enqueue", "No pears"), queue("remove"), ATTACHED], True),
        ([queue("enqueue", "No pears"), queue("popAll"), queue("enqueue", "/model"), queue("remove")], False),
        ([queue("enqueue", "<task-notification>"), queue("remove"), queue("enqueue", "No pears")], False),
    ],
)
def test_what_the_user_types_during_a_turn_is_read_once_if_the_agent_got_it(tmp_path, skill, rows, heard):
    request, *rest = use("Apples")
    asked, answered = call("Bash", "3 trees", command="count")
    found = read_conversation(
        write_log(tmp_path / "a.jsonl", [request, asked, *rows, answered, *rest]), skill
    )
    said = [step.text for step in found.steps if step.kind == "user"]
    assert said == ["Write a note on my orchard", *["No pears"] * heard]
    assert "3 trees" in found.show()


@pytest.mark.parametrize(
    "data", [b"", b"\x89PNG\0\xff" * 9, b"Dear diary\n", b'{"type": "user"}\n', b"[" * 9999]
)
def test_a_file_that_is_no_log_is_named(tmp_path, skill, data):
    (log := tmp_path / "a.jsonl").write_bytes(data)
    with pytest.raises(AuditError, match=r"a\.jsonl holds no conversation"):
        read_conversation(log, skill)


_KEYS = "type message content payload role id name input text tool_use_id call_id arguments output cmd isMeta"
_WORDS = (
    "user assistant tool_use tool_result response_item message function_call function_call_output Skill shell"
)
_VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(_WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS.split()), inner),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(value=_VALUES, key=st.sampled_from(_KEYS.split()), word=st.sampled_from(_WORDS.split()))
def test_no_shape_of_row_is_a_crash(tmp_path, skill, value, key, word):
    block = {"type": word, "name": "shell", key: value}
    for rows in (
        [value, row("assistant", [block]), row("user", [block])],
        [codex(word) | {"payload": block}],
    ):
        with suppress(AuditError):
            assert not read_conversation(write_log(tmp_path / "a.jsonl", rows), skill, whole=True).loaded


def test_a_large_log_keeps_its_start_and_end_in_little_memory(tmp_path, skill):
    rows = [*use("First."), *call("Bash", "line\n" * 4000, command="ls") * 1000, row("assistant", "Last.")]
    log = write_log(tmp_path / "a.jsonl", rows)
    tracemalloc.start()
    found = read_conversation(log, skill)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < log.stat().st_size / 3 and found.cut > 700
    assert found.work.count("First.") == found.work.count("Last.") == 1


@pytest.mark.parametrize(
    ("command", "later", "loaded"),
    [
        (["bash", "-lc", "cat .agents/skills/notes/SKILL.md"], "", True),
        ("git diff notes/SKILL.md", "", False),
        ("cat other-notes/SKILL.md", "", False),
        ("cat notes/SKILL.md", "*** Begin Patch\n*** Update File: notes/SKILL.md\n", False),
    ],
)
def test_codex_loads_a_skill_by_reading_it(tmp_path, skill, command, later, loaded):
    rows = [
        codex("function_call", name="shell", call_id="1", arguments=json.dumps({"command": command})),
        codex("function_call_output", call_id="1", output='{"output": "text", "metadata": {"exit_code": 0}}'),
        codex("custom_tool_call", name="apply_patch", call_id="2", input=later),
    ]
    assert read_conversation(write_log(tmp_path / "a.jsonl", rows), skill).loaded == loaded


def test_only_a_load_counts_as_one(tmp_path, skill):
    rows = [
        row("user", "Base directory for this skill: /skills/notes"),
        *call("Read", "Write notes.", file_path="/skills/notes/SKILL.md"),
        *call("Skill", "Unknown skill", failed=True, skill="notes"),
        *load(name="footnotes"),
    ]
    assert not read_conversation(write_log(tmp_path / "a.jsonl", rows), skill).loaded


@pytest.mark.parametrize(
    "form",
    [
        "sk-ant-api03-{}",
        "ghp_{}",
        "export STRIPE_KEY={}",
        "DB_PASS='{}'",
        '{{"password": "{}"}}',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "my password is {}",
        "aws_secret_access_key = {}",
        "curl -H 'Authorization: Basic {}'",
        "curl -u ada:{} example.org",
        "postgres://ada.l:{}@db/shop",
        "https://example.org/?access_token={}&page=2",
        "tool --password {}",
        "\n[cut]\nMIIB\n{}\n-----END PRIVATE KEY-----",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIB\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_hidden(form):
    for secret in (SECRET, SECRET[:18]):
        assert secret[-8:] not in scrub(f"before {form.format(secret)} after")


def test_home_folders_go_and_plain_words_stay():
    paths = r"/home/ada/a /Users/ada.l/b C:\Users\Ada L\c /root/d file:///home/ada/e /p/-Users-ada-f"
    assert scrub(paths) == r"~/a ~/b ~\c ~/d file://~/e /p/-home-f"
    assert scrub("../../../Users/ada/g ../home/page") == "../../..~/g ../home/page"
    plain = "The token is valid. See example.org/home/page, key: value, and max_tokens=4096."
    assert scrub(plain) == plain
    assert scrub_json({"auth": [{"api_key": "abc"}], "n": 1}) == {"auth": [{"api_key": "[hidden]"}], "n": 1}
