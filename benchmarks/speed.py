"""What the harness adds to a model's own time, beside its peers: python benchmarks/speed.py [ROUNDS] [ROW...]

It times the agent-audit that is installed beside this Python.
promptfoo and Inspect AI are measured if `promptfoo` and `inspect` are on PATH. docs/benchmarks.md has the method.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.request import urlopen

LATENCY_S, CONCURRENCY = 0.2, 32
SKILL = "---\nname: speed\ndescription: Answers.\n---\n" + "Answer each question briefly, and say ok.\n" * 146
# Each row's number of cases, and whether it is run twice so as to time the cached run.
ROWS = {
    "help": (0, False),
    "5": (5, False),
    "200": (200, False),
    "2000": (2000, False),
    "cached": (200, True),
}
OURS_ONLY = {"20000": (20_000, False)}
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "OPENAI_API_KEY": "unused",
}
_INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message

@task
def speed():
    solver = [system_message("SKILL.md"), generate(cache={cache})]
    return Task(dataset=json_dataset("cases.json"), solver=solver, scorer=includes())
"""
Setup = Callable[[Path, list[str], str, bool], list[str]]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    requests: int


def ours(folder: Path, prompts: list[str], url: str, cached: bool) -> list[str]:
    check = {"text": "Says ok", "check": {"kind": "contains", "value": "ok"}}
    (folder / "refs").mkdir()
    (folder / "refs/schemas.json").write_text(
        json.dumps({"evals": [{"prompt": p, "assertions": [check]} for p in prompts]})
    )
    flags = f"run . --model openai:slow --base-url {url} --concurrency {CONCURRENCY} --no-baseline"
    return flags.split() + ["--reuse"] * cached


def promptfoo(folder: Path, prompts: list[str], url: str, cached: bool) -> list[str]:
    chat = [{"role": "system", "content": SKILL}, {"role": "user", "content": "{{task}}"}]
    (folder / "prompt.json").write_text(json.dumps(chat))
    config = {
        "prompts": ["file://prompt.json"],
        "providers": [{"id": "openai:chat:slow", "config": {"apiBaseUrl": url}}],
        "tests": [{"vars": {"task": p}, "assert": [{"type": "contains", "value": "ok"}]} for p in prompts],
    }
    (folder / "config.json").write_text(json.dumps(config))
    return (
        f"eval -c config.json -j {CONCURRENCY} -o report.html --no-table --no-progress-bar --no-share".split()
    )


def inspect(folder: Path, prompts: list[str], url: str, cached: bool) -> list[str]:
    (folder / "cases.json").write_text(json.dumps([{"input": prompt, "target": "ok"} for prompt in prompts]))
    (folder / "task.py").write_text(_INSPECT_TASK.format(cache=cached))
    flags = (
        f"--model openai/slow -M responses_api=false --model-base-url {url} --max-connections {CONCURRENCY}"
    )
    return f"eval task.py {flags} --display none".split()


def time_once(program: str, setup: Setup, cases: int, cached: bool, port: int) -> Timing:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as work:
        (Path(work) / "SKILL.md").write_text(SKILL)
        prompts = [f"Question number {number}?" for number in range(cases)]
        flags = setup(Path(work), prompts, f"http://127.0.0.1:{port}/v1", cached) if cases else ["--help"]
        environ = {"PATH": os.environ["PATH"], "HOME": home, **QUIET}
        # A tool's very first start sets up its own files, which a person pays for once.
        warm_up = [flags] if cached else []
        if cases and not cached:
            (scratch := Path(home, "warm")).mkdir()
            (scratch / "SKILL.md").write_text(SKILL)
            first = setup(scratch, ["Warm?"], f"http://127.0.0.1:{port}/v1", False)
            subprocess.run([program, *first], cwd=scratch, env=environ, capture_output=True, check=True)
        for arguments in [*warm_up, flags]:
            _count_requests(port)
            began = time.perf_counter()
            child = subprocess.Popen(
                [program, *arguments],
                cwd=work,
                env=environ,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        timing = Timing(time.perf_counter() - began, usage.ru_maxrss / 1024, _count_requests(port))
    if child.returncode or (not cached and timing.requests != cases):
        raise SystemExit(f"{program}: exit {child.returncode} after {timing.requests} of {cases} requests")
    return timing


def _count_requests(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/count") as response:
        return int(response.read())


def _find_middle(timings: list[Timing]) -> Timing:
    seconds, megabytes = median(t.seconds for t in timings), median(t.megabytes for t in timings)
    return Timing(seconds, megabytes, max(t.requests for t in timings))


def _describe(timing: Timing, cases: int, cached: bool) -> str:
    if cached:
        return f"{timing.seconds:.2f} s, {timing.requests} requests"
    ideal_s = math.ceil(cases / CONCURRENCY) * LATENCY_S
    return f"{timing.seconds:.2f} s" + (
        f", {timing.seconds / ideal_s:.2f} x ideal, {timing.megabytes:.0f} MB" if cases > CONCURRENCY else ""
    )


def _compare(row: str, timings: list[Timing], earlier: dict[str, Timing]) -> str:
    own, *peers = timings
    if peers:
        return f"{min(peer.seconds for peer in peers) / own.seconds:.1f} x as fast as the faster peer"
    if row in OURS_ONLY and (tenth := earlier.get("2000")):
        time_ratio, memory_ratio = own.seconds / tenth.seconds, own.megabytes / tenth.megabytes
        return f"{time_ratio:.1f} x the time and {memory_ratio:.2f} x the memory of 2000"
    return ""


def main(rounds: int, rows: list[str]) -> None:
    peers = {path: setup for setup in (promptfoo, inspect) if (path := shutil.which(setup.__name__))}
    tools: dict[str, Setup] = {str(Path(sys.executable).with_name("agent-audit")): ours, **peers}
    command = [sys.executable, str(Path(__file__).with_name("slow_server.py")), str(LATENCY_S)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            port = int(server.stdout.readline())
            print("| Cases | " + " | ".join(Path(path).name for path in tools) + " | Ratio |")
            print("|---" * (len(tools) + 2) + "|")
            earlier: dict[str, Timing] = {}
            for row in rows:
                cases, cached = (ROWS | OURS_ONLY)[row]
                entrants = list(tools.items())[: 1 if row in OURS_ONLY else None]
                timings = []
                for program, setup in entrants:
                    is_slow = row in OURS_ONLY or (cases >= 2000 and setup is not ours)
                    runs = range(1 if is_slow else rounds)
                    timings.append(
                        _find_middle([time_once(program, setup, cases, cached, port) for _ in runs])
                    )
                cells = [_describe(one, cases, cached) for one in timings] + [""] * (
                    len(tools) - len(timings)
                )
                print(f"| {row} | {' | '.join(cells)} | {_compare(row, timings, earlier)} |", flush=True)
                earlier[row] = timings[0]
        finally:
            server.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3, sys.argv[2:] or [*ROWS, *OURS_ONLY])
