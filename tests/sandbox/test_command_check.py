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


async def test_a_crash_is_an_error_whatever_hides_it(tmp_path):
    scripts = {
        "absent.py": "#!/usr/bin/env python3\nimport not_installed\n",
        "key.py": "print({}['total'])\n",
        "outer.sh": 'set -eu\n! python3 "$EVALS_DIR/absent.py" 2>/dev/null\n',
        "typo.sh": "if true; then\n",
        "finds.py": "assert 'TODO' in open('total').read()\n",
    }
    (evals := tmp_path / "evals").mkdir()
    for name, code in scripts.items():
        (evals / name).write_text(code)
    (evals / "absent.py").chmod(0o755)
    made = "echo 42 > total; echo 'int(\"x\")' > app.py; echo 'ModuleNotFoundError: x' > log"
    answer, job = await leave_behind(tmp_path, made, scripts=evals)
    expected = {
        "! python3 evals/absent.py": None,
        "! evals/absent.py 2>/dev/null": None,
        "python3 evals/absent.py 2>&1 | wc -l": None,
        'test -z "$(python3 evals/key.py 2>/dev/null)"': None,
        "python3 evals/key.py || true": None,
        "bash evals/outer.sh": None,
        "! bash evals/typo.sh >/dev/null 2>&1": None,
        "! evals/key.py 2>/dev/null": None,
        "! ./absent 2>/dev/null | cat": None,
        "! python3 -m no_such_module": None,
        "! python3 no_such_file.py": None,
        "! grep -qE 'a(' total 2>/dev/null": None,
        "! sh -c 'kill -SEGV $$'": None,
        "! grep -q TODO absent": None,
        "! grep -qs TODO absent": None,
        "! grep -r TODO absent/ 2>/dev/null": None,
        "! grep -q TODO < absent": None,
        "! cat absent | grep -q TODO": None,
        'test -z "$(sed -n /TODO/p absent)"': None,
        "! grep -q TODO absent || grep -q 4 total": None,
        "! env A=1 python3 evals/key.py 2>/dev/null": None,
        "! /usr/bin/python3 evals/key.py 2>/dev/null": None,
        "! cut -f1 absent | grep -q TODO": None,
        "! diff absent total": None,
        "! find . -nme x | grep -q .": None,
        "! [ abc -gt 3 ]": None,
        "! ls absent": True,
        "grep -q TODO absent": False,
        "test -f absent && ! grep -q TODO absent": False,
        "test ! -e absent || ! grep -q TODO absent": True,
        "grep -q . absent || grep -q . total": True,
        "python3 evals/key.py": False,
        "grep -q 42 total && false": False,
        "! python3 evals/finds.py": True,
        "! python3 app.py": True,
        "! grep -q TODO total": True,
        "grep Module log": True,
        "yes | head -1": True,
        "false | true; test ${PIPESTATUS[0]} = 1": True,
        "echo 'print(1)' | python3 - | grep -q 1": True,
        "sleep 9 & kill $!; wait $!; true": True,
    }
    for command, passed in expected.items():
        decision = await run_command_check(command, answer, job.provisions)
        assert decision.passed is passed, decision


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
