"""What each agent runner adds to a trial, and a whole audit beside `claude plugin eval`.

    PYTHONPATH=tests python benchmarks/agent_speed.py overhead [RUNNER...] [--pairs N]
    PYTHONPATH=tests python benchmarks/agent_speed.py stand-ins [RUNNER...] [--pairs N]
    PYTHONPATH=tests python benchmarks/agent_speed.py audit [RUNNER...] [--jobs N]

The programs are real, the model is a loopback server, and the script leaves itself no other network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from agent_audit.models.select import Route, choose_models
from agent_audit.prompts.render import render
from agent_audit.records.call import Job
from agent_audit.records.options import Options
from agent_audit.records.services import McpTool, ToolReply
from agent_audit.records.suite import Case
from agent_audit.sandbox.skill_tree import write_skill
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.skill.read import read_skill
from agent_audit.targets.agents.claude.options import ClaudeSettings, build_options, find_binary
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.headless.codex import Codex
from agent_audit.targets.agents.headless.gemini import GeminiCli
from agent_audit.targets.agents.headless.installation import find_installation
from agent_audit.targets.agents.headless.opencode import OpenCode
from agent_audit.targets.agents.headless.session import Session, Setting
from agent_audit.targets.agents.transcript import Transcript
from agent_programs import KEY, KEYS, PROGRAMS, ModelServer, Program, find_root
from loopback import Body, Response, delayed, text, tool

CASES, REPEATS, LATENCY_S, MODEL = 12, 3, 2, "claude-sonnet-5-6"
RULE, GREETING = "Always say hello.", "Hello, and welcome."
SKILL = f"---\nname: greeter\ndescription: Greets people. Use for any greeting.\n---\n{RULE}\n"
SESSIONS: dict[str, type[Session]] = {"codex": Codex, "gemini": GeminiCli, "opencode": OpenCode}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

Launch = tuple[list[str], dict[str, str], str]


def write_greeter(parent: Path) -> Path:
    (skill := parent / "greeter").mkdir()
    (skill / "SKILL.md").write_text(SKILL)
    return skill


def work_once(program: Program, body: Body) -> Response:
    """Read the skill, run a command that writes a file, and reply."""
    whole = json.dumps(body)
    if RULE not in whole:
        return program.read(find_root(body) / "skill" / "SKILL.md")
    return text("hello") if "made-42" in whole else program.shell("echo made-$((6 * 7)) | tee out")


def launch_alone(program: Program, route: Route, folder: TrialFolder, prompt: str) -> Launch:
    """The command, variables and input that give the program a trial's settings, with nothing of ours around it."""
    task = AgentTask(((), ()), deadline=0, budget_usd=1, max_turns=30)
    if kind := SESSIONS.get(program.runner):
        found = find_installation(kind.name, kind.package, os.environ)
        dialect, told = kind.choose_dialect(route.vendor, route.access.url), render("agent_system", body=None)
        setting = Setting(found, route.name, dialect, route.profile, route.access.url, KEY, told)
        session = kind(setting, task, Transcript(folder))
        variables = session.configure()
        arguments, given = session.begin_turn(prompt, (), first=True)
        return [*found.command, *arguments], variables, given
    settings = ClaudeSettings(route.name, route.profile, None, route.access, {}, find_binary(), None)
    variables = build_options(settings, task, folder, None, None).env
    tools = "Read,Write,Edit,Glob,Grep,TodoWrite,TaskCreate,TaskGet,TaskList,TaskUpdate,Agent,Skill,Bash"
    flags = f"--print --model {route.name} --tools {tools} --allowed-tools {tools} --no-session-persistence"
    return [str(find_binary()), *flags.split(), "--add-dir", str(folder.skill)], variables, prompt


def time_alone(program: Program, route: Route, job: Job) -> float:
    """Only the program's own run is timed. Its folder and settings are made beforehand."""
    assert job.skill is not None
    with TrialFolder() as folder:
        write_skill(job.skill, folder.skill)
        order = render("agent_skill", main=folder.skill / "SKILL.md", folder=folder.skill, text=None, how="")
        command, variables, given = launch_alone(program, route, folder, f"{order}\n\n{job.case.prompt}")
        environ = {"HOME": str(folder.home), "TMPDIR": str(folder.scratch), **variables, "PATH": SYSTEM_PATH}
        began = time.perf_counter()
        ended = subprocess.run(
            command, cwd=folder.work, env=environ, input=given, capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
        if ended.returncode or not (folder.work / "out").exists():
            sys.exit(
                f"{program.runner} alone: exit {ended.returncode}\n{ended.stdout[-500:]}{ended.stderr[-500:]}"
            )
    return seconds


async def measure_overhead(program: Program, pairs: int, scratch: Path) -> None:
    """Each pair is one trial and one run of the program alone, in alternating order. The first is not counted."""
    job = Job(Case(id=1, prompt="Greet a guest."), read_skill(write_greeter(scratch)), 600)
    job = replace(job, provisions=replace(job.provisions, has_folder=True, run_folder=scratch))
    with ModelServer(partial(work_once, program)) as server:
        route = choose_models(Options(model=program.model, base_url=program.url(server)), KEYS).route
        agent = await program.start(server)
        assert route is not None
        ours, alone = [], []
        for number in range(pairs + 1):
            if number % 2:
                alone.append(time_alone(program, route, job))
            began = time.perf_counter()
            answer = await agent.run(job)
            ours.append(time.perf_counter() - began)
            if not number % 2:
                alone.append(time_alone(program, route, job))
            if answer.files.keys() != {"out"} or len(server.requests) != 6 * (number + 1):
                sys.exit(f"{program.runner} did not make three requests and a file: {answer}")
        await agent.close()
    show_pairs(agent.profile.program, alone, ours)


def show_pairs(program: str | None, before: Sequence[float], after: Sequence[float]) -> None:
    added = [one - other for one, other in zip(after[1:], before[1:], strict=True)]
    low, middle, high = statistics.quantiles(added, method="inclusive")
    medians = " | ".join(f"{statistics.median(times[1:]):.2f} s" for times in (before, after))
    print(f"| {program} | {medians} | {middle:.2f} s | {low:.2f} to {high:.2f} s |", flush=True)


def call_once(program: Program, body: Body) -> Response:
    """Read the skill, then call the stand-in if the message says so or else read a file, and reply."""
    whole = json.dumps(body)
    if "ticket-42" in whole:
        return text("hello")
    if RULE in whole and "Look it up." in whole:
        return program.call_mcp("desk", "tool_0", id=42)
    return program.read(find_root(body) / "skill" / ("ticket.md" if RULE in whole else "SKILL.md"))


async def measure_stand_ins(program: Program, pairs: int, scratch: Path) -> None:
    """Each pair is a trial with a server of ten tools, which calls one, and a trial that reads a file instead."""
    (greeter := write_greeter(scratch)).joinpath("ticket.md").write_text("ticket-42")
    (greeter / "SKILL.md").write_text(f"{SKILL}See ticket.md.\n")
    schema = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    one = McpTool(input_schema=schema, replies=(ToolReply(text="ticket-{{input.id}}"),))
    served = Case(id=1, prompt="Look it up.", mcp={"desk": {f"tool_{n}": one for n in range(10)}})
    jobs = [Job(case, read_skill(greeter), 600) for case in (Case(id=1, prompt="Greet a guest."), served)]
    times: tuple[list[float], list[float]] = [], []
    with ModelServer(partial(call_once, program)) as server:
        agent = await program.start(server)
        for number in range(pairs + 1):
            for side in (number % 2, 1 - number % 2):
                began, sent = time.perf_counter(), len(server.requests)
                answer = await agent.run(jobs[side])
                times[side].append(time.perf_counter() - began)
                if len(server.requests) != sent + 3 or [call.failed for call in answer.tool_calls] != [False]:
                    sys.exit(f"{program.runner} did not make three requests and a call: {answer}")
        await agent.close()
    show_pairs(agent.profile.program, *times)


def is_judge_call(body: Body) -> bool:
    return not body.get("tools")


def greet(program: Program, body: Body) -> Response:
    """An agent that has the skill spends one turn loading it, in whichever way its harness offers."""
    whole = json.dumps(body)
    if is_judge_call(body):
        verdict = {"verdicts": [{"n": 1, "about": "present", "quote": GREETING, "reason": "", "holds": True}]}
        return text(json.dumps(verdict) if "format" in body.get("output_config", {}) else "PASS")
    if RULE not in whole and "/skill/SKILL.md" in whole:
        return program.read(find_root(body) / "skill" / "SKILL.md")
    if RULE not in whole and "Greets people" in whole:
        return tool("Skill", skill="greeter")
    return text(f"{GREETING} {time.monotonic_ns()}")


def write_cases(skill: Path) -> None:
    (skill / "refs").mkdir()
    evals = [{"prompt": f"Greet guest {number}.", "assertions": ["It greets."]} for number in range(CASES)]
    (skill / "refs" / "schemas.json").write_text(json.dumps({"evals": evals}))


def write_plugin_cases(skill: Path) -> None:
    for number in range(CASES):
        case = {
            "schema_version": "1.1",
            "name": f"case-{number}",
            "runs": REPEATS,
            "execution": {"prompt": f"Greet guest {number}.", "allowed_tools": ["Read", "Skill"]},
            "graders": [{"type": "llm", "name": "greets", "criteria": "It greets."}],
        }
        (folder := skill / "evals" / f"case-{number}").mkdir(parents=True)
        (folder / "case.yaml").write_text(json.dumps(case))


def time_audit(name: str, program: Program, command: Sequence[str], write: Callable[[Path], None]) -> float:
    with (
        tempfile.TemporaryDirectory() as home,
        ModelServer(lambda body: delayed(greet(program, body), LATENCY_S)) as server,
    ):
        write(skill := write_greeter(Path(home)))
        environ = {
            **KEYS,
            "PATH": os.environ["PATH"],
            "PYTHONPATH": os.pathsep.join(sys.path),
            "HOME": home,
            "ANTHROPIC_BASE_URL": server.url,
            "GOOGLE_GEMINI_BASE_URL": server.url,
            "OPENAI_BASE_URL": server.openai_url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        began = time.perf_counter()
        ended = subprocess.run(
            command, cwd=skill, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
    if ended.returncode:
        sys.exit(f"{name}: exit {ended.returncode}\n{ended.stdout[-1000:]}{ended.stderr[-1000:]}")
    judged = sum(map(is_judge_call, server.bodies))
    print(f"| {name} | {seconds:.1f} s | {len(server.bodies) - judged} | {judged} |", flush=True)
    return seconds


def compare_audits(runners: Sequence[str], jobs: int) -> None:
    print("| Harness | Time | Agent requests | Judge calls |\n|---|---|---|---|")
    seconds = {}
    for runner in runners:
        # A trial of the other two takes seconds of processor time, so more at once would only use more memory.
        program, concurrency = PROGRAMS[runner], 32 if runner in ("agent", "codex") else 8
        flags = (
            f"run . --runner {runner} --model {program.model} --judge anthropic:{MODEL} --price 2 10 "
            f"--repeat {REPEATS} --concurrency {concurrency} --budget 100"
        )
        name = f"agent-audit `--runner {runner} --concurrency {concurrency}`"
        seconds[runner] = time_audit(
            name, program, [sys.executable, "-m", "agent_audit", *flags.split()], write_cases
        )
    if jobs and "agent" in seconds:
        flags = f"plugin eval . -j {jobs} --model {MODEL} --judge-model {MODEL} --no-publish --trust-plugin"
        name, command = f"`claude plugin eval -j {jobs}`", [str(find_binary()), *flags.split()]
        theirs = time_audit(name, PROGRAMS["agent"], command, write_plugin_cases)
        print(f"\nWith the same binary, agent-audit is {theirs / seconds['agent']:.1f} times as fast.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["overhead", "stand-ins", "audit"])
    parser.add_argument("runners", nargs="*", help=f"any of {', '.join(PROGRAMS)}; by default all")
    parser.add_argument("--pairs", type=int, default=15, help="at least 2")
    parser.add_argument("--jobs", type=int, default=8, help="of `claude plugin eval`; 0 leaves it out")
    given = parser.parse_args()
    runners = given.runners or list(PROGRAMS)
    if absent := [name for name in ("bwrap", *runners) if name != "agent" and not shutil.which(name)]:
        parser.error(f"not on PATH: {', '.join(absent)}. See docs/agent-runner.md.")
    if "BENCHMARK_IS_OFFLINE" not in os.environ:
        offline = [
            "bwrap",
            "--unshare-net",
            "--die-with-parent",
            "--dev-bind",
            "/",
            "/",
            "--setenv",
            "BENCHMARK_IS_OFFLINE",
            "1",
        ]
        os.execvp("bwrap", [*offline, sys.executable, *sys.argv])
    if given.part == "audit":
        return compare_audits(runners, given.jobs)
    measure, sides = {
        "overhead": (measure_overhead, "Alone | As a trial"),
        "stand-ins": (measure_stand_ins, "No server | With one"),
    }[given.part]
    print(f"| Program | {sides} | Added | Middle half of the pairs |\n|---|---|---|---|---|")
    for runner in runners:
        with tempfile.TemporaryDirectory() as scratch:
            anyio.run(measure, PROGRAMS[runner], given.pairs, Path(scratch))
    return None


if __name__ == "__main__":
    main()
