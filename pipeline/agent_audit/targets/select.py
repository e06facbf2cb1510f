"""Choose what answers a case. An agent program's module is imported only once it is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.models.select import choose_models
from agent_audit.records.call import Model, Target
from agent_audit.records.options import Options
from agent_audit.targets.chat import ChatRunner


@dataclass(frozen=True)
class Backends:
    target: Target
    writer: Model
    judge: Model

    async def close(self) -> None:
        for backend in (self.target, self.writer, self.judge):
            await backend.close()


def choose_backends(options: Options, environ: Mapping[str, str], hidden: Sequence[Path] = ()) -> Backends:
    """`hidden` lists what an agent's trials must not be able to see."""
    models = choose_models(options, environ)
    route = models.route
    target: Target = ChatRunner(models.tested)
    is_claude = route is not None and route.vendor == "anthropic"
    if not options.batch and (options.runner or ("agent" if is_claude else "chat")) == "agent":
        if route is None or not is_claude:
            spec = options.model
            raise AuditError(f"The agent runner needs an anthropic: model, not {spec}. Use --runner chat.")
        from agent_audit.targets.agents.claude.driver import ClaudeDriver
        from agent_audit.targets.agents.runner import AgentRunner

        url, price = route.profile.endpoint, route.profile.price
        target = AgentRunner(
            ClaudeDriver(route.name, base_url=url, environ=environ, price=price), environ, hidden
        )
    return Backends(target, models.writer, models.judge)
