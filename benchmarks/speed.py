"""What the harness adds to a model's own time, beside its peers: python benchmarks/speed.py --help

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
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import click

LATENCY_S, CONCURRENCY = 0.2, 32
SKILL = "---\nname: speed\ndescription: Answers.\n---\n" + "Answer each question briefly, and say ok.\n" * 146
PROTOCOLS = ("openai", "claude")
CLAUDE = "claude-sonnet-4-5"
# Each row's number of cases, and whether it is run twice so as to time the cached run.
ROWS = {
    "help": (0, False),
    "5": (5, False),
    "200": (200, False),
    "2000": (2000, False),
    "cached": (200, True),
    "20000": (20_000, False),
}
OURS_ONLY = "20000"
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "OPENAI_API_KEY": "unused",
    "ANTHROPIC_API_KEY": "unused",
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


@dataclass(frozen=True)
class Job:
    protocol: str
    port: int
    cases: int
    cached: bool = False
    topic: str = "Question"

    @property
    def prompts(self) -> list[str]:
        return [f"{self.topic} number {number}?" for number in range(self.cases)]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}" + "/v1" * (self.protocol == "openai")


@dataclass(frozen=True)
class Tool:
    """`set_up` writes a job's files in a folder, and returns the program's arguments."""

    program: str
    set_up: Callable[[Path, Job], str]
    rounds: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    processor_s: float
    megabytes: float
    requests: int


def ours(folder: Path, job: Job) -> str:
    check = {"text": "Says ok", "check": {"kind": "contains", "value": "ok"}}
    (folder / "refs").mkdir()
    (folder / "refs/schemas.json").write_text(
        json.dumps({"evals": [{"prompt": p, "assertions": [check]} for p in job.prompts]})
    )
    # The server reports tokens, so a model with a list price needs a budget that covers them.
    model = "openai:slow" if job.protocol == "openai" else f"anthropic:{CLAUDE} --runner chat --budget 1000"
    flags = f"--base-url {job.url} --concurrency {CONCURRENCY} --no-baseline" + " --reuse" * job.cached
    return f"run . --model {model} {flags}"


def promptfoo(folder: Path, job: Job) -> str:
    chat = [{"role": "system", "content": SKILL}, {"role": "user", "content": "{{task}}"}]
    (folder / "prompt.json").write_text(json.dumps(chat))
    model = "openai:chat:slow" if job.protocol == "openai" else f"anthropic:messages:{CLAUDE}"
    check = {"type": "contains", "value": "ok"}
    config = {
        "prompts": ["file://prompt.json"],
        "providers": [{"id": model, "config": {"apiBaseUrl": job.url}}],
        "tests": [{"vars": {"task": p}, "assert": [check]} for p in job.prompts],
    }
    (folder / "config.json").write_text(json.dumps(config))
    return f"eval -c config.json -j {CONCURRENCY} -o report.html --no-table --no-progress-bar --no-share"


def inspect(folder: Path, job: Job) -> str:
    (folder / "cases.json").write_text(json.dumps([{"input": p, "target": "ok"} for p in job.prompts]))
    (folder / "task.py").write_text(_INSPECT_TASK.format(cache=job.cached))
    model = "openai/slow -M responses_api=false" if job.protocol == "openai" else f"anthropic/{CLAUDE}"
    flags = f"--model-base-url {job.url} --max-connections {CONCURRENCY} --display none"
    return f"eval task.py --model {model} {flags}"


def _time_in(home: Path, tool: Tool, job: Job) -> Timing:
    with tempfile.TemporaryDirectory() as work:
        (Path(work) / "SKILL.md").write_text(SKILL)
        arguments = tool.set_up(Path(work), job).split() if job.cases else ["--help"]
        environ = {"PATH": os.environ["PATH"], "HOME": str(home), **QUIET}
        for _ in range(1 + job.cached):
            _count_requests(job.port)
            began = time.perf_counter()
            child = subprocess.Popen(
                [tool.program, *arguments],
                cwd=work,
                env=environ,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            child.returncode = os.waitstatus_to_exitcode(status)
    requests = _count_requests(job.port)
    if child.returncode or (not job.cached and requests != job.cases):
        raise SystemExit(f"{tool.program}: exit {child.returncode} after {requests} of {job.cases} requests")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, requests)


def measure(tool: Tool, job: Job, homes: Path) -> Timing:
    """The median of the tool's rounds. Each starts from a home folder in which the tool has run once."""
    # A tool's very first start sets up its own files, which a person pays for once.
    if not (used := homes / f"{Path(tool.program).name}-{job.protocol}").exists():
        used.mkdir()
        _time_in(used, tool, replace(job, cases=1, cached=False, topic="Warm-up"))
    timings = []
    for _ in range(tool.rounds if job.cases < 2000 else 1):
        with tempfile.TemporaryDirectory() as folder:
            timings.append(_time_in(shutil.copytree(used, Path(folder, "home")), tool, job))
    return Timing(
        median(one.seconds for one in timings),
        median(one.processor_s for one in timings),
        median(one.megabytes for one in timings),
        max(one.requests for one in timings),
    )


def _count_requests(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/count") as response:
        return int(response.read())


def _describe(timing: Timing, job: Job) -> str:
    parts = [f"{timing.seconds:.2f} s"]
    if job.cached:
        parts.append(f"{timing.requests} requests")
    elif job.cases > CONCURRENCY:
        ideal_s = math.ceil(job.cases / CONCURRENCY) * LATENCY_S
        parts += [f"{timing.seconds / ideal_s:.2f} x ideal", f"{timing.megabytes:.0f} MB"]
    return ", ".join([*parts, f"CPU {timing.processor_s:.2f} s"])


def _compare(own: Timing, peers: list[Timing], tenth: Timing | None) -> str:
    if peers:
        return f"{min(peer.seconds for peer in peers) / own.seconds:.1f} x as fast as the faster peer"
    if tenth:
        time_ratio, memory_ratio = own.seconds / tenth.seconds, own.megabytes / tenth.megabytes
        return f"{time_ratio:.1f} x the time and {memory_ratio:.2f} x the memory of 2000"
    return ""


def print_table(
    tools: list[Tool], protocols: tuple[str, ...], rows: tuple[str, ...], port: int, homes: Path
) -> None:
    print("| Protocol | Cases | " + " | ".join(Path(tool.program).name for tool in tools) + " | Ratio |")
    print("|---" * (len(tools) + 3) + "|")
    for protocol in protocols:
        earlier: dict[str, Timing] = {}
        for row in rows:
            job, alone = Job(protocol, port, *ROWS[row]), row == OURS_ONLY
            own, *peers = (measure(tool, job, homes) for tool in tools[: 1 if alone else None])
            cells = [_describe(one, job) for one in (own, *peers)] + [""] * (len(tools) - 1 - len(peers))
            ratio = _compare(own, peers, earlier.get("2000") if alone else None)
            print(f"| {protocol} | {row} | {' | '.join(cells)} | {ratio} |", flush=True)
            earlier[row] = own


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--protocol", "protocols", multiple=True, type=click.Choice(PROTOCOLS), default=PROTOCOLS)
@click.option("--rounds", default=5, help="Runs of agent-audit in a row of fewer than 2000 cases.")
@click.option("--peer-rounds", default=3, help="The same, for each peer.")
def main(rows: tuple[str, ...], protocols: tuple[str, ...], rounds: int, peer_rounds: int) -> None:
    """Time the ROWS, or all of them."""
    tools = [Tool(str(Path(sys.executable).with_name("agent-audit")), ours, rounds)]
    tools += [
        Tool(path, peer, peer_rounds)
        for peer in (promptfoo, inspect)
        if (path := shutil.which(peer.__name__))
    ]
    command = [sys.executable, str(Path(__file__).with_name("slow_server.py")), str(LATENCY_S)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, tempfile.TemporaryDirectory() as homes:
        try:
            assert server.stdout is not None
            print_table(tools, protocols, rows or tuple(ROWS), int(server.stdout.readline()), Path(homes))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
