"""The `Driver` for a program that runs whole in the sandbox, takes one turn, and prints its events as JSON lines."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from agent_audit.errors import AuditError
from agent_audit.models.reasoning import strip_reasoning
from agent_audit.models.select import Route
from agent_audit.prompts.render import render
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, FaultKind, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.skill_tree import link_skills
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.driver import ENDINGS, AgentTask, Turn, describe_agent, place_skills
from agent_audit.targets.agents.gateway.dialects import CHAT, Dialect
from agent_audit.targets.agents.headless.installation import find_installation
from agent_audit.targets.agents.headless.session import Session, Setting
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.phrases import shows_nothing

if TYPE_CHECKING:
    from agent_audit.targets.agents.gateway.server import Gateway

_MAX_EVENT_BYTES = 64 * 2**20
_STDERR_BYTES = 250


class HeadlessDriver:
    skill_variable = "CLAUDE_SKILL_DIR"
    needs_sandbox = True
    has_own_sandbox = is_claude_code = False
    dialect: Dialect | None

    def __init__(self, kind: type[Session], route: Route, environ: Mapping[str, str]) -> None:
        if route.access.cloud:
            raise AuditError(f"{kind.title} cannot sign in through {route.access.cloud}. Use --runner agent.")
        self._kind = kind
        self._installation = find_installation(kind.name, kind.package, environ)
        self.route, self.helpers = route, kind.helpers
        self.dialect = self._dialect = kind.choose_dialect(route.vendor, route.access.url)
        program = f"{kind.title} {self._installation.version}"
        # Their events leave out what a subagent does, so subagents are switched off.
        absent = ("Agent", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "AskUserQuestion")
        self.profile = describe_agent(route, kind.name, program, absent)

    async def start(self) -> None:
        """The program is started afresh for each turn, so there is nothing to prepare."""

    def list_unapplied(self, conduct: Conduct) -> list[str]:
        return self._kind.list_unapplied(conduct)

    def install_skills(self, skills: Sequence[Skill], plugin: str, folder: TrialFolder) -> dict[str, Skill]:
        return place_skills(skills, folder.agent / self._kind.skills_folder)

    def list_used_skills(self, transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
        """None: these programs can load a skill with no event, or fail to after one, so the gateway is asked."""
        return []

    async def converse(
        self, task: AgentTask, transcript: Transcript, sandbox: Sandbox | None, gateway: "Gateway | None"
    ) -> tuple[Usage, Fault | None]:
        assert sandbox is not None and gateway is not None
        folder, found = transcript.folder, self._installation
        instructions = render("agent_system", body=task.system)
        setting = Setting(
            found, self.route.name, self._dialect, self.profile, gateway.url, gateway.key, instructions
        )
        link_skills(
            task.plugin.skills if task.plugin else {}, folder, folder.agent / self._kind.skills_folder
        )
        session = self._kind(setting, task, transcript)
        variables = session.configure()
        gateway.amend = session.amend_request
        gateway.watchers.append(lambda request: session.observe_request(request.body))
        try:
            with anyio.CancelScope(deadline=task.deadline):
                turn: Turn | None = task.opening
                while turn is not None:
                    (texts, images), number = turn, transcript.turn - 1
                    shown = folder.private / f"images-{number}"
                    shown.mkdir()
                    files = [
                        shown / f"{n}.{one.media_type.partition('/')[2]}" for n, one in enumerate(images)
                    ]
                    for file, image in zip(files, images, strict=True):
                        file.write_bytes(image.data)
                    arguments, prompt = session.begin_turn("\n\n".join(texts), files, first=number == 0)
                    read, write = [*found.needed, *files], [folder.agent]
                    command = [*found.command, *arguments]
                    command = gateway.confine(sandbox, command, read=read, write=write, variables=variables)
                    gateway.allow(task.max_turns)
                    complaint = await _run_turn(session, command, prompt)
                    if fault := self._find_fault(session, gateway, complaint):
                        return Usage(), fault
                    turn = await task.next_turn(transcript)
                return Usage(), None
        finally:
            folder.end_processes()
        return Usage(), ENDINGS["timeout"]

    def _find_fault(self, session: Session, gateway: "Gateway", complaint: str | None) -> Fault | None:
        transcript = session.transcript

        def fail(kind: FaultKind, message: str) -> Fault:
            return Fault(kind=kind, message=self.route.access.excerpt(transcript.folder.shorten(message)))

        if gateway.failure is not None:
            raise gateway.failure
        if gateway.ending in ENDINGS:
            return ENDINGS[gateway.ending]
        if gateway.ending == "done" and shows_nothing(transcript.reply) and not transcript.calls:
            return ENDINGS["empty"]
        if cause := session.error or complaint:
            return fail("setup", f"{session.title} stopped: {cause}")
        names = {skill.name for skill in session.task.installed.values()}.difference(session.task.loaded)
        for call in transcript.calls.values():
            if call.name == "Skill" and str(call.input.get("skill")) in names:
                return fail("setup", f"{session.title} chose the skill and could not load it: {call.result}")
        if self._dialect is CHAT:
            asked = [
                session.setting.instructions,
                *(transcript.skill.texts.values() if transcript.skill else ()),
            ]
            for message in transcript.latest:
                message.text = strip_reasoning(message.text, *asked)
        return ENDINGS["empty"] if shows_nothing(transcript.reply) else None


async def _run_turn(session: Session, command: Sequence[str], prompt: str) -> str | None:
    """Returns the program's last words on standard error, if it failed."""
    private: Path = session.transcript.folder.private
    with tempfile.TemporaryFile(dir=private) as given, tempfile.TemporaryFile(dir=private) as log:
        given.write(prompt.encode(errors="replace"))
        given.seek(0)
        process = await anyio.open_process(command, stdin=given, stdout=subprocess.PIPE, stderr=log)
        try:
            assert process.stdout is not None
            lines = BufferedByteReceiveStream(process.stdout)
            with suppress(anyio.IncompleteRead):
                while True:
                    line = await lines.receive_until(b"\n", _MAX_EVENT_BYTES)
                    if line.startswith(b"{"):
                        session.observe(json.loads(line))
            code = await process.wait()
        except (anyio.DelimiterNotFound, ValueError, LookupError, TypeError, AttributeError) as error:
            return f"its output is not of a form that this version of agent-audit reads ({error!r})"
        finally:
            session.transcript.folder.end_processes()
            with anyio.CancelScope(shield=True):
                await process.aclose()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _STDERR_BYTES))
        return f"exit code {code}. {log.read().decode(errors='replace')}" if code else None
