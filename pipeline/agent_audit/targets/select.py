"""Choose what answers a case. An agent program's module is imported only once it is chosen."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agent_audit.errors import AuditError
from agent_audit.models.absent import AbsentModel
from agent_audit.models.select import Route, choose_models
from agent_audit.records.call import Model, Profile, Target
from agent_audit.records.options import Options
from agent_audit.targets.chat import ChatRunner

if TYPE_CHECKING:
    from agent_audit.targets.agents.driver import Driver

# The vendors whose models each agent runner takes.
_VENDORS = {
    "agent": ("anthropic",),
    "codex": ("openai",),
    "gemini": ("gemini",),
    "opencode": ("openai", "anthropic", "gemini"),
}
_SESSIONS = {"codex": "Codex", "gemini": "GeminiCli", "opencode": "OpenCode"}


@dataclass(frozen=True)
class Backends:
    target: Target
    writer: Model
    judge: Model

    async def close(self) -> None:
        for backend in (self.target, self.writer, self.judge):
            await backend.close()


def choose_no_backends(profile: Profile) -> Backends:
    """For a command that calls no model, and so needs no key. Its results go under the `profile`."""
    absent = AbsentModel(profile)
    return Backends(ChatRunner(absent), absent, absent)


def choose_backends(options: Options, environ: Mapping[str, str], hidden: Sequence[Path] = ()) -> Backends:
    """`hidden` lists what an agent's trials must not be able to see."""
    models = choose_models(options, environ)
    route = models.route
    runner = options.runner or ("agent" if route and route.vendor == "anthropic" else "chat")
    if options.batch or runner == "chat":
        return Backends(ChatRunner(models.tested), models.writer, models.judge)
    if route is None or route.vendor not in _VENDORS[runner]:
        fitting = [name for name, vendors in _VENDORS.items() if route and route.vendor in vendors]
        needed = " or ".join(f"{vendor}:MODEL" for vendor in _VENDORS[runner])
        raise AuditError(
            f"--runner {runner} needs --model {needed}, not {models.tested.profile.model}. "
            f"For that model, use --runner {' or '.join([*fitting, 'chat'])}."
        )
    from agent_audit.targets.agents.caps import DEFAULT_MAX_TURNS, choose_trial_budget_usd
    from agent_audit.targets.agents.runner import AgentRunner

    driver = choose_driver(runner, route, environ)
    target = AgentRunner(
        driver,
        environ,
        hidden,
        max_turns=options.max_turns or DEFAULT_MAX_TURNS,
        trial_budget_usd=options.trial_budget_usd
        or choose_trial_budget_usd(driver.profile, options.budget_usd),
    )
    return Backends(target, models.writer, models.judge)


def choose_driver(runner: str, route: Route, environ: Mapping[str, str]) -> "Driver":
    if runner == "agent":
        from agent_audit.targets.agents.claude.driver import ClaudeDriver

        return ClaudeDriver(route, environ)
    from agent_audit.targets.agents.headless.driver import HeadlessDriver

    module = importlib.import_module(f"agent_audit.targets.agents.headless.{runner}")
    return HeadlessDriver(getattr(module, _SESSIONS[runner]), route, environ)
