"""The agent runner: prepare a trial's folder, let a driver's program work in it, and collect the result."""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from agent_audit.errors import AuditError
from agent_audit.models.prices import ceiling_usd
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Job, Purse
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, Fault, ToolCall
from agent_audit.sandbox.bubblewrap import Sandbox, SandboxError, find_program, find_sandbox
from agent_audit.sandbox.end_state import collect_workspace
from agent_audit.sandbox.stand_ins.commands import serve_commands
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import SetupError, prepare_workspace
from agent_audit.sandbox.written import Snapshot
from agent_audit.skill.plugin import UNDECLARED
from agent_audit.targets.agents.caps import DEFAULT_MAX_TURNS, choose_trial_budget_usd
from agent_audit.targets.agents.driver import AgentTask, Driver
from agent_audit.targets.agents.gateway.account import Account
from agent_audit.targets.agents.skill_watch import ReadingWatch, TriggerWatch
from agent_audit.targets.agents.stage import Stage, set_stage
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.targets.dialogue import Dialogue

if TYPE_CHECKING:
    from agent_audit.targets.agents.gateway.upstream import Upstream

_UNREAD = (
    "The agent did not read the skill when told to, so the trial was rerun with the skill in its prompt."
)
_UNBILLED = "A request ended before its bill came. It is left out of the cost, and counts against the budget."
_DROPPED = (
    "The agent program sent `{}`, a field that agent-audit does not know and did not pass on, so the model may "
    "behave otherwise in real use. Upgrade agent-audit."
)
_OWN_SANDBOX = (
    "Setting AGENT_AUDIT_SANDBOX=claude gives it one in Claude Code's own sandbox, which promises less."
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
        max_turns: int = DEFAULT_MAX_TURNS,
        trial_budget_usd: float | None = None,
    ) -> None:
        if os.name != "posix":
            raise AuditError("The agent runner needs Linux or macOS. Use WSL, or --runner chat.")
        self._driver = driver
        self._access = driver.route.access
        self._search_path = environ.get("PATH", os.defpath)
        self._hidden = [*hidden, *([Path(environ["HOME"])] if environ.get("HOME") else [])]
        self._max_turns = max_turns
        self._budget_usd = trial_budget_usd or choose_trial_budget_usd(driver.profile)
        self._upstream: Upstream | None = None
        self._sandbox: Sandbox | None = None
        self.profile = own = driver.profile
        try:
            if not driver.has_own_sandbox:
                self._sandbox = find_sandbox(environ, self._hidden, driver.skill_variable)
            shell = {"abilities": (*own.abilities, "shell"), "own_sandbox": driver.has_own_sandbox}
            self.profile = own.model_copy(update=shell)
        except SandboxError as error:
            if driver.needs_sandbox:
                raise AuditError(f"--runner {own.runner} works only in a sandbox, and {error}.") from error
            note = f"The agent had no shell, because {error}. {_OWN_SANDBOX}"
            self.profile = own.model_copy(update={"notes": (*own.notes, note)})
        for name, package in driver.helpers.items():
            if find_program(name) is None:
                raise AuditError(
                    f"--runner {own.runner} needs `{name}` among the system's programs, which are all that its "
                    f"sandbox has. Install it, as with `sudo apt install {package}`."
                )

    async def start(self) -> None:
        await self._driver.start()
        if self._driver.dialect is not None and self._upstream is None:
            # The import is slow, and would stall every other task.
            await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.gateway.server")
            from agent_audit.targets.agents.gateway.upstream import Upstream

            self._upstream = Upstream(self._driver.route, self.profile, self._driver.dialect)

    async def close(self) -> None:
        if self._upstream is not None:
            await self._upstream.close()

    def bound_usd(self, job: Job) -> float | None:
        """The cap is checked between requests, so the last may pass it by as much as one request can cost.

        This is reserved only where there is no gateway, which reserves for each request instead.
        """
        own = self.profile
        last = ceiling_usd(own.price, input_tokens=own.context_tokens, output_tokens=own.output_tokens)
        return last and self._budget_usd + last

    async def run(self, job: Job) -> Answer:
        deadline = anyio.current_time() + job.timeout_s
        answer, saw_skill = await self._attempt(job, deadline, self._budget_usd, inline=False)
        if answer.fault is None and not saw_skill:
            # Grading this reply would blame the skill for words that the model never saw.
            spent = answer.usage
            left_usd = max(self._budget_usd - (spent.cost_usd or 0), 1e-6)
            try:
                answer, _ = await self._attempt(job, deadline, left_usd, inline=True)
            except CallError as error:
                error.usage = error.usage and error.usage + spent
                raise
            return answer.model_copy(
                update={"usage": answer.usage + spent, "notes": (*answer.notes, _UNREAD)}
            )
        return answer

    async def watch_triggers(
        self,
        query: str,
        wanted: str,
        skills: Sequence[Skill],
        timeout_s: float,
        budget: Purse | None = None,
        plugin: str = UNDECLARED,
    ) -> Answer:
        """Install the skills as that plugin, send the query, and watch until the `wanted` one loads or the turn ends.

        `tool_calls` names the skills used, in order. A miss has no fault. It raises and costs as `run` does.
        """
        if agent := next((skill for skill in skills if skill.kind != "skill"), None):
            message = f"{agent.name} is an agent file, and only a skill can be triggered"
            return Answer(fault=Fault(kind="setup", message=message))
        deadline = anyio.current_time() + timeout_s
        watch = TriggerWatch(skills, wanted)
        with TrialFolder() as folder:
            try:
                installed = self._driver.install_skills(
                    watch.marked if self._upstream else skills, plugin, folder
                )
            except SetupError as error:
                return Answer(fault=Fault(kind="setup", message=str(error)))
            transcript = Transcript(folder)

            def has_loaded() -> bool:
                answered = all(call.result is not None for call in transcript.calls.values())
                return answered and wanted in self._driver.list_used_skills(transcript, installed)

            caps = deadline, self._budget_usd, self._max_turns
            task = AgentTask(
                ([query], ()),
                *caps,
                installed=installed,
                loaded=watch.used,
                is_done=has_loaded,
                hidden=self._hidden,
            )
            ended = await self._converse(task, transcript, budget, watch.see)
            used = dict.fromkeys([*watch.used, *self._driver.list_used_skills(transcript, installed)])
            calls = tuple(ToolCall(name="Skill", input={"skill": name}) for name in used)
            ended = ended.model_copy(
                update={"tool_calls": calls, "fault": None if wanted in used else ended.fault}
            )
            reply = None if ended.fault else self._access.clean(transcript.reply)
            return ended.model_copy(update={"output": reply})

    async def _attempt(
        self, job: Job, deadline: float, budget_usd: float, *, inline: bool
    ) -> tuple[Answer, bool]:
        """The answer, and whether the model had the skill's text before it."""
        with TrialFolder() as folder:
            if isinstance(prepared := await self._prepare(folder, job, deadline), Fault):
                return Answer(fault=prepared), False
            before, stage = prepared
            agent = stage.skill if stage.skill and stage.skill.kind == "agent" else None
            skill = None if agent else stage.skill
            inline = inline or not stage.conduct.allows("Read")
            opening = [job.case.prompt]
            if skill is not None:
                main, text = folder.skill / skill.main.path, skill.main.text if inline else None
                # Codex has no tool of that name.
                how = "" if self.profile.runner == "codex" else " with the Read tool"
                opening.insert(0, render("agent_skill", main=main, folder=folder.skill, text=text, how=how))
            transcript = Transcript(folder, skill, skill_read=skill is None or inline)
            watch = ReadingWatch(skill.body if skill and self._upstream and not inline else "")

            def saw_skill() -> bool:
                return transcript.skill_read and watch.complete

            dialogue = Dialogue(job)

            async def ask_user(questions: int) -> Sequence[str]:
                # If the skill went unread, the trial is rerun, so its later turns would be wasted.
                said = transcript.list_said(self._access.clean)
                return await dialogue.answer(said, questions) if saw_skill() else ()

            caps, system = (deadline, budget_usd, self._max_turns), agent.body if agent else None
            task = AgentTask(
                (opening, job.images),
                *caps,
                system,
                stage.responder,
                conduct=stage.conduct,
                plugin=job.provisions.plugin,
                hidden=self._hidden,
                answer=ask_user,
                is_done=lambda: dialogue.is_cut_off,
            )
            async with serve_commands(folder, self._sandbox, stage.responder):
                ended = await self._converse(task, transcript, job.budget, watch.see)
            answer = transcript.fill(dialogue.conclude(ended), self._access.clean)
            answer = stage.remark_on(answer, job, self._driver)
            if answer.fault is None and not saw_skill() and not folder.read_broken_limit():
                return answer, False
            return await collect_workspace(answer, folder, before, job, self._sandbox), True

    async def _converse(
        self,
        task: AgentTask,
        transcript: Transcript,
        budget: Purse | None,
        watch: Callable[[str], bool | None],
    ) -> Answer:
        """An answer with only the usage, the fault and notes. If `watch` returns True, the trial ends."""
        if self._upstream is None:
            usage, fault = await self._driver.converse(task, transcript, self._sandbox, None)
            return Answer(usage=usage, fault=fault)
        from agent_audit.targets.agents.gateway.server import Gateway, StoppedError

        account = Account(task.budget_usd, budget)
        gateway = Gateway(self._upstream, account, transcript.folder, task.responder)
        gateway.watchers.append(lambda request: watch(request.text))
        try:
            async with gateway.serve(confined=self._sandbox is not None):
                _, fault = await self._driver.converse(task, transcript, self._sandbox, gateway)
        except CallError as error:
            error.usage = account.usage
            raise
        except StoppedError as stop:
            fault = stop.fault
        notes = [_UNBILLED] if account.unbilled else []
        notes += [_DROPPED.format(name) for name in sorted(gateway.dropped)]
        return Answer(usage=account.usage, fault=fault, notes=tuple(notes))

    async def _prepare(
        self, folder: TrialFolder, job: Job, deadline: float
    ) -> tuple[Snapshot, Stage] | Fault:
        around_all = self._sandbox if self._upstream else None
        with anyio.CancelScope(deadline=deadline):
            try:
                before = await prepare_workspace(folder, job, self._sandbox, self._search_path)
                return before, await set_stage(job, folder, self._driver, around_all)
            except SetupError as error:
                return Fault(kind="setup", message=self._access.excerpt(folder.shorten(str(error))))
        return Fault(kind="timeout", message="the case's set-up did not finish in time. Raise --timeout.")
