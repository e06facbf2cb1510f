"""What each kind of audit sends to a remote model: python benchmarks/calls.py [SKILL]

The mock answers after a fixed wait. Tokens are bytes / 4. A prefix is a system prompt with the schema of the
answer, since a change of either misses the cache. It is cacheable if several calls send it and it is long
enough, and it is read from the cache by all of them but the first.
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.call import Reply, Request
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.summary import Summary
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends
from planted_skills import Planted

_SKILL_BYTES = 10_000
_LEAST_CACHED_TOKENS = 1024


class Counting(MockModel):
    """`depth` is the longest chain of calls in which each began after the one before had ended."""

    def __init__(self, wait_s: float) -> None:
        self.tokens = self.depth = 0
        self._wait_s = wait_s
        self._prefixes = Counter[tuple[str, str]]()

    async def complete(self, request: Request) -> Reply:
        self.tokens += sum(map(estimate_tokens, [request.system, *(one.text for one in request.messages)]))
        self._prefixes[request.system, json.dumps(request.schema)] += 1
        depth = self.depth + 1
        await anyio.sleep(self._wait_s)
        self.depth = max(self.depth, depth)
        return await super().complete(request)

    def share_cached(self, *, with_first: bool) -> float:
        sent = [(estimate_tokens(system), calls) for (system, _), calls in self._prefixes.items()]
        shared = [(size, calls) for size, calls in sent if size >= _LEAST_CACHED_TOKENS and calls > 1]
        return sum(size * (calls - 1 + with_first) for size, calls in shared) / self.tokens


def write_skill(folder: Path) -> None:
    """21 rules in three files, with background that brings the skill to 10 KB."""
    Planted.read(Path(__file__).parent / "skills" / "hotel-desk.toml").write(folder)
    room = _SKILL_BYTES - sum(file.stat().st_size for file in folder.rglob("*.md"))
    sentence = "The house was a mill, then a school, and later stood empty through several long winters"
    with (folder / "SKILL.md").open("a", encoding="utf-8") as main:
        main.write("\n## Background\n\n" + f"{sentence}.\n\n" * (room // (len(sentence) + 3)))


async def audit(skill: Path, options: Options, model: Counting) -> Summary:
    scheduler = Scheduler(options.concurrency, Budget(None))
    services = Services(options, Backends(ChatRunner(model), model, model), scheduler, Silent())
    return (await audit_skill(services, load_skill(skill, options))).summary


async def main(source: Path | None) -> None:
    print(
        "| Audit | Claims tested | Calls | Input tokens | Cacheable | Read from the cache | Latencies end to end |"
    )
    print("|---" * 7 + "|")
    audits = {
        "First flash": Options(),
        "Rerun": Options(),
        "Then `--cover all`": Options(cover="all"),
        "First comprehensive": Options(mode="comprehensive"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, options in audits.items():
            skill, model = Path(folder, options.mode), Counting(0.5)
            if source is not None and not skill.exists():
                shutil.copytree(source, skill, ignore=shutil.ignore_patterns("refs", "run"))
            elif not skill.exists():
                write_skill(skill)
            summary = await audit(skill, options, model)
            kinds = ", ".join(f"{number} {purpose}" for purpose, number in summary.calls.items())
            cells = [
                name,
                f"{summary.coverage.claims_tested} of {summary.coverage.claims_found}",
                f"{sum(summary.calls.values())} ({kinds})",
                f"{model.tokens:,}",
                *(f"{model.share_cached(with_first=first):.0%}" for first in (True, False)),
                str(model.depth),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    anyio.run(main, Path(sys.argv[1]) if len(sys.argv) > 1 else None)
