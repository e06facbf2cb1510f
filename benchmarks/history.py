"""What does the review of a real commit cost? python benchmarks/history.py COMMITS.json CLONES

COMMITS.json lists objects with `repo`, `commit` and `skill`. CLONES is the path of each repository's clone, with
{owner} and {name} in it. Each skill is audited by the mock at the commit's parent. The commit is then priced for the
default model, which calls nothing, and reviewed by the mock, whose findings say nothing about the skill.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from agent_audit.records.options import DEFAULT_BUDGET_USD, DEFAULT_MODEL
from agent_audit.results.statistics import percentile


@dataclass(frozen=True)
class Replay:
    code: int
    edits: int
    changes: int
    cents: int
    foreseen: int
    calls: int
    lines: int
    seconds: float


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    # A dry run asks for a key, and sends nothing.
    environ = {**os.environ, "ANTHROPIC_API_KEY": "unused"}
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True, check=False)


def replay(entry: Mapping[str, str], clones: str, folder: Path) -> Replay:
    owner, name = entry["repo"].split("/")
    parent, audit = f"{entry['commit']}^", (sys.executable, "-m", "agent_audit", "run", entry["skill"])
    for arguments in (
        ("clone", "--shared", "--no-checkout", clones.format(owner=owner, name=name), "."),
        ("sparse-checkout", "set", entry["skill"].rpartition("/")[0] or entry["skill"]),
        ("checkout", parent),
    ):
        _run(folder, "git", *arguments).check_returncode()
    _run(folder, *audit, "--mock")
    _run(folder, "git", "checkout", entry["commit"]).check_returncode()
    priced, foreseen = (
        json.loads(_run(folder, *audit, "--since", parent, "--model", model, "--dry-run", "--json").stdout)
        for model in (DEFAULT_MODEL, "mock")
    )
    start = time.perf_counter()
    done = _run(folder, *audit, "--since", parent, "--mock")
    seconds = time.perf_counter() - start
    last = max((folder / entry["skill"]).rglob("summary.json"), key=lambda path: path.stat().st_mtime)
    summary = json.loads(last.read_bytes())
    return Replay(
        done.returncode,
        len(summary["edits"]),
        len(summary["changes"]),
        round(100 * priced["cost_usd"]),
        sum(foreseen["calls"].values()),
        sum(summary["calls"].values()),
        len(done.stdout.splitlines()),
        round(seconds, 1),
    )


def main(commits: str, clones: str) -> None:
    replays = []
    for entry in json.loads(Path(commits).read_bytes()):
        with tempfile.TemporaryDirectory() as folder:
            replays.append(replay(entry, clones, Path(folder)))
        print(entry["repo"], entry["commit"][:8], replays[-1], flush=True)
    cents = sorted(one.cents for one in replays)
    print(
        f"Estimate: median ${median(cents) / 100:.2f}, 90th percentile ${(percentile(cents, 90) or 0) / 100:.2f}"
    )
    print(
        f"Most ${cents[-1] / 100:.2f}; {sum(one > 100 * DEFAULT_BUDGET_USD for one in cents)} over the budget"
    )
    print(
        f"Mock: at most {max(one.seconds for one in replays)} s and {max(one.lines for one in replays)} lines"
    )
    excess = max(one.calls / one.foreseen for one in replays)
    print(f"Calls: at most {max(one.calls for one in replays)}, and {excess:.2f} x the estimate")


if __name__ == "__main__":
    main(*sys.argv[1:])
