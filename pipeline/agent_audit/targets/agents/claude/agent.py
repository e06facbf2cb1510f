"""The agent runner: one isolated Claude Code process, with tools, for each trial."""

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from agent_audit.errors import AuditError
from agent_audit.models.anthropic.access import CONTEXT_TOKENS, encode_content, find_access
from agent_audit.models.prices import ceiling_usd, find_price
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Job, Price, Profile
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, Fault
from agent_audit.sandbox.bubblewrap import Sandbox, SandboxError, find_sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import SetupError, collect_files, prepare_workspace, stamp_files
from agent_audit.targets.agents.claude.plugin import install, list_uses
from agent_audit.targets.agents.claude.transcript import Transcript
from agent_audit.text.markdown import INLINE_SHELL

if TYPE_CHECKING:
    from agent_audit.targets.agents.claude.options import Setting

OUTPUT_TOKENS = 32_000
# What Claude Code charges against its spending cap for a model that it does not know.
_GUESSED_PRICE = Price(input_usd=4, output_usd=20)
_UNREAD = (
    "The agent did not read the skill when told to, so the trial was rerun with the skill in its prompt."
)


class ClaudeAgent:
    """A `Target`. docs/agent-runner.md says what a trial can and cannot reach.

    A trial sees no part of the disk but its own folders and the system's programs. `hidden` paths are kept
    from it even when they lie among those programs.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None,
        environ: Mapping[str, str],
        hidden: Sequence[Path] = (),
        price: Price | None = None,
        max_turns: int = 30,
        trial_budget_usd: float = 0.5,
    ) -> None:
        if os.name != "posix":
            raise AuditError("The agent runner needs Linux or macOS. Use WSL, or --runner chat.")
        if max_turns < 1 or not trial_budget_usd > 0:
            raise AuditError("The caps on a trial's turns and spend must be above zero.")
        self._name = name
        self._access, endpoint = find_access(name, base_url, environ)
        self._environ = dict(environ)
        self._max_turns = max_turns
        self._budget_usd = trial_budget_usd
        self._list_price = find_price("anthropic", name)
        self._setting: Setting | None = None
        self._sandbox: Sandbox | None = None
        notes: tuple[str, ...] = ()
        try:
            home = [Path(environ["HOME"])] if environ.get("HOME") else []
            self._sandbox = find_sandbox(environ, [*hidden, *home])
        except SandboxError as error:
            notes = (f"The agent had no shell, because {error}. A shell needs a working bubblewrap sandbox.",)
        self.profile = Profile(
            model=f"anthropic:{name}",
            runner="agent",
            endpoint=endpoint,
            abilities=("tools", "vision", "shell") if self._sandbox else ("tools", "vision"),
            price=price or self._list_price,
            context_tokens=CONTEXT_TOKENS,
            output_tokens=OUTPUT_TOKENS,
            notes=notes,
        )

    async def start(self) -> None:
        # The import takes most of a second, which would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "claude_agent_sdk")
        from agent_audit.targets.agents.claude.options import Setting, find_binary

        self._setting = Setting(
            model=self._name,
            price=self.profile.price,
            access=self._access,
            environ=self._environ,
            sandbox=self._sandbox,
            binary=find_binary(),
            max_turns=self._max_turns,
            output_tokens=OUTPUT_TOKENS,
            own_price=self.profile.price != self._list_price,
        )

    async def close(self) -> None:
        """Nothing outlives a trial, so there is nothing to release."""

    def bound_usd(self, job: Job) -> float | None:
        """The cap is checked between requests, so the last may pass it by as much as one request can cost."""
        last = ceiling_usd(self.profile.price, input_tokens=CONTEXT_TOKENS, output_tokens=OUTPUT_TOKENS)
        return last and self._budget_usd + last

    async def run(self, job: Job) -> Answer:
        deadline = anyio.current_time() + job.timeout_s
        answer, saw_skill = await self._attempt(job, deadline, self._budget_usd, inline=False)
        notes = _note_switched_off(job.skill)
        if answer.fault is None and not saw_skill:
            # Grading this reply would blame the skill for words that the model never saw.
            spent = answer.usage
            left_usd = max(self._budget_usd - (spent.cost_usd or 0), 1e-6)
            try:
                answer, _ = await self._attempt(job, deadline, left_usd, inline=True)
            except CallError as error:
                error.usage = error.usage and error.usage + spent
                raise
            answer = answer.model_copy(update={"usage": answer.usage + spent})
            notes.append(_UNREAD)
        return answer.model_copy(update={"notes": (*notes, *answer.notes)})

    async def watch_triggers(self, query: str, skills: Sequence[Skill], timeout_s: float) -> Answer:
        """Install the skills, send the query, and stop at the first that the agent chooses.

        `tool_calls` names the skills used. A miss has none and no fault. It raises and costs as `run` does.
        """
        from agent_audit.targets.agents.claude.conversation import Conversation
        from agent_audit.targets.agents.claude.options import Role

        deadline = anyio.current_time() + timeout_s
        with TrialFolder() as folder:
            plugin = folder.private / "plugin"
            try:
                installed = install(skills, plugin)
            except SetupError as error:
                return Answer(fault=Fault(kind="setup", message=str(error)))
            transcript = Transcript(folder)

            def has_loaded() -> bool:
                answered = all(call.result is not None for call in transcript.calls.values())
                return answered and bool(list_uses(transcript, installed))

            role = Role(plugin=plugin, installed=tuple(installed))
            session = Conversation(self._ready(), role, transcript, self._scale(self._budget_usd), has_loaded)
            await session.converse([encode_content([query], ())], deadline, lambda: True)
            uses = list_uses(transcript, installed)
            if session.fault and not uses:
                return Answer(usage=session.usage, fault=session.fault)
            return Answer(
                output=self._access.clean(transcript.replies[-1]), tool_calls=uses, usage=session.usage
            )

    async def _attempt(
        self, job: Job, deadline: float, budget_usd: float, *, inline: bool
    ) -> tuple[Answer, bool]:
        """The answer, and whether the model had the skill's text before it."""
        from agent_audit.targets.agents.claude.conversation import Conversation
        from agent_audit.targets.agents.claude.options import Role

        agent = job.skill if job.skill and job.skill.kind == "agent" else None
        skill = None if agent else job.skill
        with TrialFolder() as folder:
            if fault := await self._furnish(folder, job, deadline):
                return Answer(fault=fault), False
            before = await anyio.to_thread.run_sync(stamp_files, folder.work)
            opening = [job.case.prompt]
            if skill is not None:
                main, text = folder.skill / skill.main.path, skill.main.text if inline else None
                opening.insert(0, render("agent_skill", main=main, folder=folder.skill, text=text))
            turns = [encode_content(opening, job.images), *(encode_content([t], ()) for t in job.case.turns)]
            transcript = Transcript(folder, skill, skill_read=skill is None or inline)
            role = Role(system=agent.body if agent else None, mcp=job.case.mcp)
            session = Conversation(self._ready(), role, transcript, self._scale(budget_usd))
            await session.converse(turns, deadline, lambda: transcript.skill_read)

            *earlier, reply = [self._access.clean(text) for text in transcript.replies or [""]]
            files: dict[str, str | None] = {}
            notes: list[str] = []
            if session.fault is None:
                files, notes = await anyio.to_thread.run_sync(collect_files, folder.work, before)
            answer = Answer(
                output=None if session.fault else reply,
                earlier=tuple(earlier),
                partial=(reply or None) if session.fault else None,
                tool_calls=transcript.list_calls(self._access.clean),
                files=files,
                usage=session.usage,
                fault=session.fault,
                notes=tuple(notes),
            )
            return answer, transcript.skill_read

    async def _furnish(self, folder: TrialFolder, job: Job, deadline: float) -> Fault | None:
        with anyio.CancelScope(deadline=deadline):
            try:
                await prepare_workspace(folder, job, self._sandbox, self._environ.get("PATH", os.defpath))
            except SetupError as error:
                return Fault(kind="setup", message=self._access.excerpt(folder.shorten(str(error))))
            return None
        return Fault(kind="timeout", message="the case's set-up did not finish in time. Raise --timeout.")

    def _ready(self) -> "Setting":
        assert self._setting is not None, "start() comes first"
        return self._setting

    def _scale(self, budget_usd: float) -> float | None:
        """A cap at our price, in the dollars in which Claude Code counts. A free model needs none."""
        ours, theirs = self.profile.price, self._list_price or _GUESSED_PRICE
        if ours is None:
            return budget_usd
        ratio = max(ours.input_usd / theirs.input_usd, ours.output_usd / theirs.output_usd)
        return budget_usd / ratio if ratio else None


def _note_switched_off(skill: Skill | None) -> list[str]:
    if skill is None:
        return []
    found = {"hooks were": skill.header.get("hooks"), "inline shell was": INLINE_SHELL.search(skill.body)}
    return [
        f"The skill's {feature} switched off, so it may behave otherwise when installed."
        for feature, present in found.items()
        if present
    ]
