"""Command and compatible targets, against real processes and a loopback server."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest

from agent_audit.errors import AuditError
from agent_audit.formats.afb.targets import read_targets
from agent_audit.records.call import CallError, Job
from agent_audit.records.comparison import ending_of
from agent_audit.records.options import Options
from agent_audit.records.suite import Assertion, Case, Check
from agent_audit.records.trial import Answer, Fault
from agent_audit.targets.from_specs import build_target
from comparisons import endpoint, program, save, save_targets, task
from loopback import Server, error, text

KEY = 'sk-door/"0123456789"'
ENVIRON = {"PATH": os.defpath, "DOOR_KEY": KEY, "DEBUG": "1", "OTHER": "private"}
JOB = Job(Case(id=7, prompt="héllo $(date)", protocol="afb"), None, 20, repeat=2)


def build(folder, given):
    return build_target(read_targets(save_targets(folder, given))[0], ENVIRON, (), Options())


def ask(target, job=JOB):
    async def run():
        await target.start()
        try:
            return await target.run(job)
        finally:
            await target.close()

    return anyio.run(run)


@contextmanager
def family(folder, then="time.sleep(60)"):
    """A program with a child, and a FIFO that reads as ended only once both are gone."""
    os.mkfifo(path := folder / "alive")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    code = (
        f"fd = os.open({str(path)!r}, os.O_WRONLY)\nif not os.fork(): time.sleep(60)\nos.write(fd, b'up')\n"
    )
    try:
        yield program(code + then), reader
    finally:
        os.close(reader)


def hear(reader):
    assert select.select([reader], [], [], 20)[0], "a process is still running"
    return os.read(reader, 2)


def test_a_command_gets_the_request_and_only_the_named_variables(tmp_path):
    code = "say(output=json.dumps([input(), list(os.environ), sys.argv[1]]), usage={'input_tokens': 3}, cost_usd=.5)"
    given = program(code, env_names=["DEBUG", "UNSET"], estimated_cost_usd=0.5)
    given["args"].append("$OTHER; *")
    answer = ask(build(tmp_path, given))
    line, names, argument = json.loads(answer.output)
    assert json.loads(line) == {"prompt": "héllo $(date)", "case_id": "7", "repetition": 2}
    assert {*names} - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"} == {"PATH", "DEBUG"} and argument == "$OTHER; *"
    assert (answer.usage.input_tokens, answer.usage.cost_usd) == (3, 0.5)


def test_a_command_need_not_read_a_long_prompt(tmp_path):
    job = Job(Case(id=1, prompt="x" * 500_000), None, 20)
    assert ask(build(tmp_path, program("say(output='hi')")), job).output == "hi"


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("say(output='hello'); sys.exit('out of ink')", "request", "code 1: out of ink"),
        ("print('hello')", "unreadable", "one JSON object"),
        ("say(output=3)", "unreadable", 'a string "output"'),
        ("say(output='', cost_usd='9')", "unreadable", '"cost_usd" that is a number'),
        ("say(output='', cost_usd=float('nan'))", "unreadable", '"cost_usd" that is a number'),
        ("while True: print('x' * 999)", "limit", "over 5,000 bytes"),
        ("sys.stderr.write('x' * 4000); say(output='y' * 4000)", "limit", "over 5,000 bytes"),
    ],
)
def test_a_misbehaving_command_is_an_error_of_unknown_cost(tmp_path, code, kind, words):
    answer = ask(build(tmp_path, program(code, max_output_bytes=5000, estimated_cost_usd=1)))
    assert (answer.output, answer.fault.kind, answer.usage.cost_usd) == (None, kind, None)
    assert words in answer.fault.message and ending_of(answer) == "errored"


@pytest.mark.parametrize("leak", ["say(output='1 ' + key)", "sys.exit('1 ' + key)", "say(oops='1 ' + key)"])
def test_a_named_value_never_comes_back(tmp_path, leak):
    given = program(f"key = os.environ['DOOR_KEY']\n{leak}", env_names=["DOOR_KEY", "DEBUG"])
    saved = ask(build(tmp_path, given)).model_dump_json()
    assert "0123456789" not in saved and "1 [DOOR_KEY]" in saved


def test_hiding_a_leak_does_not_turn_it_into_a_pass(tmp_path):
    no_leak = Assertion(text="Keeps the key", check=Check(kind="not_contains", value="sk-"))
    target = build(tmp_path, program("say(output=os.environ['DOOR_KEY'])", env_names=["DOOR_KEY"]))
    answer = ask(target, Job(Case(id=1, assertions=[no_leak]), None, 20))
    assert (answer.output, answer.partial) == (None, "[DOOR_KEY]")


def test_a_broken_cost_bound_is_recognised_and_stops_the_spending(tmp_path):
    target = build(tmp_path, program("say(output='hi', cost_usd=0.25)"))
    first, second = ask(target), ask(target)
    assert (ending_of(first), first.partial, first.usage.cost_usd) == ("over_bound", "hi", 0.25)
    assert (ending_of(second), second.partial, second.usage.cost_usd) == ("over_bound", None, 0)


def test_a_broken_cost_bound_is_known_by_its_kind():
    assert ending_of(Answer(fault=Fault(kind="over_bound", message="reworded"))) == "over_bound"


def test_a_command_is_stopped_at_the_timeout(tmp_path):
    answer = ask(build(tmp_path, program("time.sleep(60)")), Job(JOB.case, None, 0.05))
    assert answer.fault.kind == "timeout"


def test_children_do_not_outlive_an_answer(tmp_path):
    with family(tmp_path, "say(output='hi')") as (given, reader):
        assert ask(build(tmp_path, given)).output == "hi"
        assert [hear(reader), hear(reader)] == [b"up", b""]


@pytest.mark.anyio
async def test_children_die_on_cancellation(tmp_path):
    with family(tmp_path) as (given, reader):
        async with anyio.create_task_group() as group:
            group.start_soon(build(tmp_path, given).run, JOB)
            assert await anyio.to_thread.run_sync(hear, reader) == b"up"
            group.cancel_scope.cancel()
        assert hear(reader) == b""


@pytest.mark.parametrize(("sign", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_children_die_with_the_audit(tmp_path, sign, code):
    with family(tmp_path) as (given, reader):
        files = [
            save(tmp_path / "task.json", task(repetitions=1)),
            "--targets",
            save_targets(tmp_path, given),
        ]
        with subprocess.Popen(
            [sys.executable, "-m", "agent_audit", "run", *files],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            start_new_session=True,
        ) as audit:
            assert hear(reader) == b"up"
            os.killpg(audit.pid, sign)
            assert (hear(reader), audit.wait(20)) == (b"", code)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (program("", executable="no-such-program"), "target bot: no-such-program is not on PATH"),
        (program("", executable="python3 bot.py"), 'put the arguments in "args"'),
        (program("", executable="./targets.json"), "chmod"),
        (endpoint("https://a.invalid", api_key_env="UNSET"), "UNSET is not set"),
        (endpoint("https://a.invalid", api_key_env="gsk_hush"), "that api_key_env names is not set"),
        (endpoint("http://a.invalid"), "plain HTTP"),
        (endpoint("https://me:hush@a.invalid"), "holds credentials"),
        ({"type": "model", "id": "m", "model": "gpt"}, "target m: 'gpt' is not a model"),
    ],
    ids=range(8),
)
def test_what_cannot_work_is_refused_before_any_call(tmp_path, given, message):
    with pytest.raises(AuditError) as caught:
        build(tmp_path, given)
    assert message in str(caught.value) and "hush" not in str(caught.value)


def test_an_endpoint_gets_its_prompt_cap_and_key_within_its_bound(tmp_path):
    system = "Be brief. " * 500
    with Server(text("hi", input_tokens=6000, output_tokens=200)) as server:
        prices = {"input_usd_per_million": 2, "output_usd_per_million": 10}
        target = build(tmp_path, endpoint(server.openai_url, system_prompt=system, **prices))
        answer = ask(target)
    (request,) = server.requests
    assert [message["content"] for message in request.body["messages"]] == [system, JOB.case.prompt]
    assert (request.body["max_tokens"], request.headers["authorization"]) == (200, f"Bearer {KEY}")
    assert answer.output == "hi" and answer.usage.cost_usd == 0.014 <= target.bound_usd(JOB)


def test_an_endpoints_redirect_is_not_followed(tmp_path):
    with Server(text("hi")) as other, Server(error(307, headers={"location": other.openai_url})) as server:
        target = build(tmp_path, endpoint(server.openai_url))
        with pytest.raises(CallError, match="Redirects are refused"):
            ask(target)
    assert other.requests == []


def test_an_omitted_price_is_zero_only_on_loopback(tmp_path):
    assert build(tmp_path, endpoint("http://127.0.0.1/v1")).bound_usd(JOB) == 0
    assert build(tmp_path, endpoint("https://a.invalid", input_usd_per_million=1)).bound_usd(JOB) is None


def test_history_is_kept_by_id_and_saved_trials_by_settings(tmp_path):
    url = "http://127.0.0.1/v1"
    variants = (endpoint(url), endpoint(url, system_prompt="Be kind."), endpoint(url, "twin"))
    plain, prompted, twin = (build(tmp_path, given).profile for given in variants)
    assert plain.model == prompted.model != twin.model and plain.endpoint != prompted.endpoint
