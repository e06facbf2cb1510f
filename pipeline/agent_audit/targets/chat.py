"""The chat runner: the skill goes in the system prompt, and the model has no tools."""

from dataclasses import dataclass, replace

from agent_audit.models.prices import bound_usd, ceiling_usd
from agent_audit.models.reasoning import strip_reasoning
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import opening_message
from agent_audit.records.call import Job, Message, Model, Reply, Request
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, Fault
from agent_audit.skill.conduct import Conduct, note_unapplied, read_conduct
from agent_audit.skill.excerpt import choose_excerpt
from agent_audit.skill.placeholders import count_positions, fill_variables, name_variables, take_arguments
from agent_audit.text.markdown import INLINE_SHELL
from agent_audit.text.phrases import shows_nothing

# At zero, the retries that confirm a failure would only repeat the same reply.
TEMPERATURE = 0.6
_NO_SHELL = "the skill's inline shell did not run, since this runner has no shell"
_NO_SKILLS = "the skills that the agent starts with were not loaded, since only an agent runner has them"


@dataclass(frozen=True)
class _Prompt:
    """A skill as a system prompt, in which only the arguments differ from case to case."""

    body: str
    rest: str
    conduct: Conduct
    notes: tuple[str, ...]
    withheld: tuple[str, ...]


class ChatRunner:
    """`unseen_tokens` is what the model or its server adds to each turn's prompt."""

    def __init__(self, model: Model, unseen_tokens: int = 0) -> None:
        self.profile = model.profile
        self.start, self.close = model.start, model.close
        self._model = model
        self._unseen_tokens = unseen_tokens
        self._prompts: dict[str, _Prompt] = {}

    def bound_usd(self, job: Job) -> float | None:
        unseen = ceiling_usd(self.profile.price, input_tokens=self._unseen_tokens, output_tokens=0) or 0.0
        bound = bound_usd(self.profile.price, self._request(job))
        return None if bound is None else bound + unseen

    async def run(self, job: Job) -> Answer:
        request = self._request(job)
        reply = await self._model.complete(request)
        asked = (message.text for message in request.messages if message.role == "user")
        reply = replace(reply, text=strip_reasoning(reply.text, request.system, *asked))
        if fault := _find_fault(reply, request.max_tokens):
            return Answer(partial=reply.text or None, usage=reply.usage, fault=fault)
        if job.skill is None:
            return Answer(output=reply.text, usage=reply.usage)
        prompt = self._prompt(job.skill)
        return Answer(output=reply.text, usage=reply.usage, notes=prompt.notes, withheld=prompt.withheld)

    def _request(self, job: Job) -> Request:
        opening = Message("user", opening_message(job.case, job.inputs), job.images)
        return Request(
            purpose="trial",
            system="" if job.skill is None else self._system(job.skill, job.case.prompt),
            messages=(opening, *(Message(one.by, one.text) for one in job.history)),
            max_tokens=job.output_tokens or self.profile.output_tokens,
            temperature=TEMPERATURE,
            facts={"job": job},
        )

    def _system(self, skill: Skill, message: str) -> str:
        prompt = self._prompt(skill)
        return take_arguments(skill, prompt.conduct.header, message)(prompt.body) + prompt.rest

    def _prompt(self, skill: Skill) -> _Prompt:
        if skill.digest not in self._prompts:
            excerpt, conduct = choose_excerpt(skill, self.profile), read_conduct(skill)
            # The files are named from the skill's folder.
            variables = name_variables(
                skill=".", project=".", plugin=skill.plugin, data=".", effort=conduct.effort
            )
            body = fill_variables(skill.body.strip() or skill.description, variables)
            rest = render(
                "chat_skill",
                references={path: skill.texts[path] for path in excerpt.references},
                left_out=excerpt.left_out[:20],
                has_positions=skill.kind == "skill" and count_positions(body, conduct.header),
            )
            unapplied = {
                "effort": conduct.effort,
                "hooks": conduct.hooks,
                "inline shell": skill.kind == "skill" and INLINE_SHELL.search(body),
            }
            notes = note_unapplied([*conduct.ignored, *(name for name, there in unapplied.items() if there)])
            lacks = {
                _NO_SHELL: unapplied["inline shell"],
                _NO_SKILLS: skill.kind == "agent" and conduct.header.get("skills"),
            }
            withheld = tuple(filter(lacks.get, lacks))
            self._prompts[skill.digest] = _Prompt(body, rest and f"\n\n{rest}", conduct, notes, withheld)
        return self._prompts[skill.digest]


def _find_fault(reply: Reply, limit: int) -> Fault | None:
    if reply.truncated:
        return Fault(
            kind="truncated",
            message=f"the reply was cut at the limit of {limit:,} tokens. Raise --max-tokens.",
        )
    return Fault(kind="empty", message="the reply was empty") if shows_nothing(reply.text) else None
