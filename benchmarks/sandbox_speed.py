"""What cached packages, the kept end state and a command check add to a trial.

    python benchmarks/sandbox_speed.py [PACKAGE...]

The packages, by default openpyxl, are installed from the package index if they are not cached.
"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import anyio

from agent_audit.records.call import Job, Provisions
from agent_audit.records.suite import Case
from agent_audit.records.trial import Answer
from agent_audit.sandbox.bubblewrap import find_sandbox
from agent_audit.sandbox.command_check import run_command_check
from agent_audit.sandbox.end_state import collect_workspace
from agent_audit.sandbox.packages import install_packages, locate_packages
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import prepare_workspace

ROUNDS = 20


async def measure(packages: tuple[str, ...], run: Path) -> None:
    if not locate_packages(packages).exists():
        await install_packages(packages)
    sandbox, seconds = find_sandbox(os.environ, (), "SKILL_DIR"), defaultdict[str, list[float]](list)
    for _ in range(ROUNDS):
        for label, given in (("without packages", ()), ("with packages", packages)):
            job = Job(Case(id=1), None, 60, provisions=Provisions(True, given, run))
            start = time.perf_counter()
            with TrialFolder() as folder:
                before = await prepare_workspace(folder, job, sandbox, os.defpath)
                await sandbox.run(folder, ["python", "-c", "open('out', 'w')"], 100)
                worked = time.perf_counter()
                answer = await collect_workspace(Answer(output=""), folder, before, job, sandbox)
            kept = time.perf_counter()
            decision = await run_command_check("test -f out", answer, job.provisions)
            if not decision.passed:
                sys.exit(decision.evidence)
            seconds[f"Prepare and start Python, {label}"].append(worked - start)
            seconds["Keep the end state"].append(kept - worked)
            seconds["One command check"].append(time.perf_counter() - kept)
    for label, times in seconds.items():
        print(f"{label}: {statistics.median(times):.3f} s (median of {len(times)})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(measure, tuple(sys.argv[1:]) or ("openpyxl",), Path(scratch))
