"""What each kind of audit sends to a remote model: python benchmarks/calls.py

The mock answers after a fixed wait. Tokens are bytes / 4. A prefix is a system prompt that was sent before.
"""

import shutil
import tempfile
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
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends

EXAMPLE = Path(__file__).parent.parent / "skills" / "examples" / "library-desk"


class Counting(MockModel):
    """`depth` is the longest chain of calls in which each began after the one before had ended."""

    def __init__(self) -> None:
        self.tokens = self.prefix_tokens = self.depth = 0
        self._systems: set[str] = set()

    async def complete(self, request: Request) -> Reply:
        system = estimate_tokens(request.system)
        self.tokens += system + sum(estimate_tokens(message.text) for message in request.messages)
        self.prefix_tokens += system * (request.system in self._systems)
        self._systems.add(request.system)
        depth = self.depth + 1
        await anyio.sleep(0.5)
        self.depth = max(self.depth, depth)
        return await super().complete(request)


async def main() -> None:
    print(
        "| Audit | Calls | Input tokens | In a repeated prefix | Latencies end to end |\n|---|---|---|---|---|"
    )
    audits = {
        "First flash": Options(),
        "Rerun": Options(),
        "First comprehensive": Options(mode="comprehensive"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, options in audits.items():
            skill, model = Path(folder, options.mode), Counting()
            if not skill.exists():
                shutil.copytree(EXAMPLE, skill, ignore=shutil.ignore_patterns("refs", "run"))
            scheduler = Scheduler(options.concurrency, Budget(None))
            services = Services(options, Backends(ChatRunner(model), model, model), scheduler, Silent())
            calls = (await audit_skill(services, load_skill(skill, options))).summary.calls
            kinds = ", ".join(f"{number} {purpose}" for purpose, number in calls.items())
            share = model.prefix_tokens / model.tokens
            print(
                f"| {name} | {sum(calls.values())} ({kinds}) | {model.tokens:,} | {share:.0%} | {model.depth} |"
            )


if __name__ == "__main__":
    anyio.run(main)
