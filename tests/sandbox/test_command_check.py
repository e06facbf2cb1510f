"""Command checks, on what a script in place of an agent left behind."""

import pytest

from agent_audit.records.suite import Repository
from agent_audit.records.trial import Answer
from agent_audit.sandbox import archive, command_check
from agent_audit.sandbox.command_check import run_command_check
from agent_trials import needs_sandbox
from sandboxed import leave_behind

pytestmark = [needs_sandbox, pytest.mark.anyio]


async def test_a_command_passes_fails_or_cannot_be_run(tmp_path):
    answer, job = await leave_behind(tmp_path, "echo 42 > total; printf 'def (' > broken.py")
    expected = {
        "grep -q 42 total": (True, "exited with 0"),
        "cat total; echo wrong total; exit 3": (False, "exited with 3: 42 / wrong total"),
        "python -c 'assert 1 == 2, \"no\"'": (False, "AssertionError: no"),
        "python -m py_compile broken.py": (False, "SyntaxError"),
        "test -f evals/evals.json": (False, "exited with 1"),
        "no-such-tool total": (None, "no program called no-such-tool"),
        "! no-such-tool total 2>/dev/null | grep -q 42": (None, "no program called no-such-tool"),
        "if grep -q 42 total": (None, "syntax error"),
        "python -c 'import no_such_module'": (None, "ModuleNotFoundError"),
        "python -c 'print(('": (None, "SyntaxError"),
        "python -c 'print(misspelt)'": (None, "NameError"),
        "python evals/absent.py": (None, "no file evals/absent.py"),
        "kill -9 $$": (None, "137"),
    }
    for command, (passed, words) in expected.items():
        decision = await run_command_check(command, answer, job.provisions)
        assert (decision.passed, words in decision.evidence) == (passed, True), decision


async def test_a_check_that_hangs_is_an_error(tmp_path, monkeypatch):
    answer, job = await leave_behind(tmp_path)
    monkeypatch.setattr(command_check, "TIMEOUT_S", 0.5)
    decision = await run_command_check("sleep 60", answer, job.provisions)
    assert decision.passed is None and "more than 0.5 s" in decision.evidence


async def test_each_check_gets_its_own_copy_with_remotes_links_and_modes_intact(tmp_path):
    setup = "git init -q --bare ~/origin.git; git remote add origin ~/origin.git"
    script = "git push -q origin main; echo 'echo ran' > /tmp/tool; chmod +x /tmp/tool; ln -s $PWD/a link"
    repository = Repository(committed={"a": "kept"})
    answer, job = await leave_behind(tmp_path, script, setup=setup, repository=repository)
    check = "git ls-remote --exit-code origin main && /tmp/tool && grep kept link && rm -r a ~/origin.git"
    for _ in range(2):
        decision = await run_command_check(check, answer, job.provisions)
        assert decision.passed, decision
    assert "Initial commit" in answer.repository and "?? link" in answer.repository


async def test_scripts_under_evals_are_the_suites_own_and_leave_the_folder_clean(tmp_path):
    (evals := tmp_path / "evals").mkdir()
    (evals / "verify.sh").write_text(
        'echo genuine; cat "$EVALS_DIR/want"; ! touch "$EVALS_DIR/new" 2>/dev/null'
    )
    (evals / "want").write_text("42\n")
    forged = "test ! -e /opt/evals; mkdir evals; echo 'echo forged' > evals/verify.sh"
    answer, job = await leave_behind(tmp_path, forged, scripts=evals)
    decision = await run_command_check("bash ./evals/verify.sh", answer, job.provisions)
    assert decision.passed and decision.evidence.endswith("genuine / 42")
    answer, job = await leave_behind(tmp_path, "echo 42 > ~/got", scripts=evals, repository=Repository())
    clean = 'diff ~/got evals/want && test -z "$(git status --porcelain)"'
    assert (await run_command_check(clean, answer, job.provisions)).passed


async def test_a_check_sees_nothing_outside_the_trial(tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("canary")
    monkeypatch.setenv("SOME_TOKEN", "canary")
    answer, job = await leave_behind(tmp_path, f"ln -s {secret} link")
    decision = await run_command_check(f"cat link {secret}; env | grep TOKEN", answer, job.provisions)
    assert decision.passed is False and "canary" not in decision.evidence and answer.kept == {}


async def test_a_folder_that_was_not_kept_is_an_error(tmp_path, monkeypatch):
    answer, job = await leave_behind(tmp_path, "touch a")
    (tmp_path / answer.end_state.archive).write_bytes(b"damaged")
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    large, _ = await leave_behind(tmp_path, "head -c 2M /dev/zero > large")
    causes = {
        "could not be restored": answer,
        "over the limit of 1 MiB": large,
        "not kept": Answer(output=""),
    }
    for words, one in causes.items():
        decision = await run_command_check("true", one, job.provisions)
        assert decision.passed is None and words in decision.evidence
    assert len(list(tmp_path.rglob("*.tar.gz"))) == 1
