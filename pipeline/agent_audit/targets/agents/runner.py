"""The agent runner: prepare a trial's folder, let a driver's program work in it, and collect the result."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path

import anyio
import anyio.to_thread

from agent_audit.errors import AuditError
from agent_audit.models.prices import ceiling_usd
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Job
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, Fault, ToolCall
from agent_audit.sandbox.bubblewrap import Sandbox, SandboxError, find_sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import SetupError, Snapshot, collect_files, prepare_workspace
from agent_audit.targets.agents.driver import AgentTask, Driver
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.markdown import INLINE_SHELL

_UNREAD = (
    "The agent did not read the skill when told to, so the trial was rerun with the skill in its prompt."
)


class AgentRunner:
    """A `Target`. docs/agent-runner.md says what a trial can and cannot reach.

    A trial sees no part of the disk but its own folders and the system's programs. `hidden` paths are kept
    from it even when they lie among those programs.
    """

    def __init__(
        self,
        driver: Driver,
        environ: Mapping[str, str],
        hidden: Sequence[Path] = (),
        *,
        max_turns: int = 30,
        trial_budget_usd: float = 0.5,
    ) -> None:
        if os.name != "posix":
            raise AuditError("The agent runner needs Linux or macOS. Use WSL, or --runner chat.")
        if max_turns < 1 or not trial_budget_usd > 0:
            raise AuditError("The caps on a trial's turns and spend must be above zero.")
        self._driver = driver
        self.start = driver.start
        self._search_path = environ.get("PATH", os.defpath)
        self._max_turns = max_turns
        self._budget_usd = trial_budget_usd
        self._sandbox: Sandbox | None = None
        own = driver.profile
        try:
            home = [Path(environ["HOME"])] if environ.get("HOME") else []
            self._sandbox = find_sandbox(environ, [*hidden, *home], driver.skill_variable)
            self.profile = own.model_copy(update={"abilities": (*own.abilities, "shell")})
        except SandboxError as error:
            note = f"The agent had no shell, because {error}. A shell needs a working bubblewrap sandbox."
            self.profile = own.model_copy(update={"notes": (*own.notes, note)})

    async def close(self) -> None:
        """Nothing outlives a trial, so there is nothing to release."""

    def bound_usd(self, job: Job) -> float | None:
        """The cap is checked between requests, so the last may pass it by as much as one request can cost."""
        own = self.profile
        last = ceiling_usd(own.price, input_tokens=own.context_tokens, output_tokens=own.output_tokens)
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
        if agent := next((skill for skill in skills if skill.kind != "skill"), None):
            message = f"{agent.name} is an agent file, and only a skill can be triggered"
            return Answer(fault=Fault(kind="setup", message=message))
        deadline = anyio.current_time() + timeout_s
        with TrialFolder() as folder:
            try:
                installed = self._driver.install_skills(skills, folder)
            except SetupError as error:
                return Answer(fault=Fault(kind="setup", message=str(error)))
            transcript = Transcript(folder)

            def has_loaded() -> bool:
                answered = all(call.result is not None for call in transcript.calls.values())
                return answered and bool(self._driver.list_used_skills(transcript, installed))

            caps = deadline, self._budget_usd, self._max_turns
            task = AgentTask([([query], ())], *caps, installed=installed, is_done=has_loaded)
            usage, fault = await self._driver.converse(task, transcript, self._sandbox)
            used = self._driver.list_used_skills(transcript, installed)
            if fault and not used:
                return Answer(usage=usage, fault=fault)
            calls = tuple(ToolCall(name="Skill", input={"skill": name}) for name in used)
            reply = self._driver.access.clean(transcript.replies[-1])
            return Answer(output=reply, tool_calls=calls, usage=usage)

    async def _attempt(
        self, job: Job, deadline: float, budget_usd: float, *, inline: bool
    ) -> tuple[Answer, bool]:
        """The answer, and whether the model had the skill's text before it."""
        agent = job.skill if job.skill and job.skill.kind == "agent" else None
        skill = None if agent else job.skill
        with TrialFolder() as folder:
            before = await self._prepare(folder, job, deadline)
            if isinstance(before, Fault):
                return Answer(fault=before), False
            opening = [job.case.prompt]
            if skill is not None:
                main, text = folder.skill / skill.main.path, skill.main.text if inline else None
                opening.insert(0, render("agent_skill", main=main, folder=folder.skill, text=text))
            transcript = Transcript(folder, skill, skill_read=skill is None or inline)
            # If the skill went unread, the trial is rerun, so its follow-ups would be wasted.
            follow_ups = takewhile(lambda _: transcript.skill_read, [([text], ()) for text in job.case.turns])
            turns = chain([(opening, job.images)], follow_ups)
            system = agent.body if agent else None
            task = AgentTask(turns, deadline, budget_usd, self._max_turns, system, job.case.mcp)
            usage, fault = await self._driver.converse(task, transcript, self._sandbox)

            clean = self._driver.access.clean
            *earlier, reply = map(clean, transcript.replies or [""])
            files, notes = (
                ({}, []) if fault else await anyio.to_thread.run_sync(collect_files, folder.work, before)
            )
            answer = Answer(
                output=None if fault else reply,
                earlier=tuple(earlier),
                final=None if fault or clean(transcript.final) == reply else clean(transcript.final),
                thinking=tuple(clean(folder.shorten(text)) for text in transcript.thinking),
                partial=(reply or None) if fault else None,
                tool_calls=transcript.list_calls(clean),
                files=files,
                edited=tuple(name for name in files if name in before),
                usage=usage,
                fault=fault,
                notes=tuple(notes),
            )
            return answer, transcript.skill_read

    async def _prepare(self, folder: TrialFolder, job: Job, deadline: float) -> Snapshot | Fault:
        with anyio.CancelScope(deadline=deadline):
            try:
                return await prepare_workspace(folder, job, self._sandbox, self._search_path)
            except SetupError as error:
                return Fault(kind="setup", message=self._driver.access.excerpt(folder.shorten(str(error))))
        return Fault(kind="timeout", message="the case's set-up did not finish in time. Raise --timeout.")


def _note_switched_off(skill: Skill | None) -> list[str]:
    if skill is None:
        return []
    found = {"hooks were": skill.header.get("hooks"), "inline shell was": INLINE_SHELL.search(skill.body)}
    return [
        f"The skill's {feature} switched off, so it may behave otherwise when installed."
        for feature, present in found.items()
        if present
    ]
