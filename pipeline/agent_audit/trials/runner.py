"""Run one trial, or take it from the journal or the cache."""

import secrets
from dataclasses import dataclass, replace
from functools import partial

from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.models.structured import StructuredModel
from agent_audit.records.call import CallError, Job, Target
from agent_audit.records.record import digest
from agent_audit.records.trial import Answer, Said, Trial, Usage
from agent_audit.replay import CURRENT
from agent_audit.store.cache import Cache
from agent_audit.store.kept_files import adopt_files
from agent_audit.store.runs import RunFolder
from agent_audit.targets.dialogue import Dialogue
from agent_audit.trials.user import SimulatedUser

# An agent's --timeout is for a whole trial, and one with a simulated user has many turns.
_TIMEOUTS_PER_DIALOGUE = 3


@dataclass(frozen=True)
class TrialRunner:
    target: Target
    scheduler: Scheduler
    meter: Meter
    cache: Cache
    folder: RunFolder
    reuse: bool
    user_model: StructuredModel

    async def run(self, job: Job, arm: str, *, cached: bool = False) -> Trial:
        """A failed call becomes a trial with a fault."""
        key = self._key(job)
        if (saved := self.folder.saved.get(key)) and self._is_final(saved, job):
            self.meter.usage += Usage() if saved.reused else saved.answer.usage
            return saved
        trial = self._recall(key, arm) if self.reuse or cached or job.skill is None else None
        if trial is None or not self._is_final(trial, job):
            trial = await self._call(job, arm, key)
        text = trial.model_dump_json(exclude_defaults=True)
        self.folder.append(text)
        if not trial.reused and self._is_final(trial, job):
            self.cache.put(key, text)
        return trial

    def _is_final(self, trial: Trial, job: Job) -> bool:
        """A baseline cut at a fixed cap is kept, since a rerun would cost the most and be cut again."""
        fault, fixed = trial.answer.fault, self.target.profile.least_output_tokens is None
        return fault is None or (fault.kind == "truncated" and job.skill is None and fixed)

    def _key(self, job: Job) -> str:
        profile = self.target.profile
        limit = job.output_tokens or profile.least_output_tokens or profile.output_tokens
        target = (profile.model, profile.runner, profile.endpoint, profile.abilities, limit)
        given = (job.case.id, job.case.stimulus, dict(job.inputs), [image.data for image in job.images])
        return digest(
            target,
            given,
            job.skill and job.skill.digest,
            job.allowed_tools,
            job.repeat,
            *job.provisions.packages,
            *job.provisions.marks,
            *filter(None, [profile.program]),
            *[self.user_model.profile.model] * (job.case.user is not None),
            # Older cached trials of these kinds lack the order of their steps, so they must not match.
            *["in order"] * (job.case.most_turns > 1 or "tools" in profile.abilities),
        )

    def _recall(self, key: str, arm: str) -> Trial | None:
        stored = self.cache.get(key, Trial)
        # If its files went with a deleted run, the trial is run again, since a check may need them.
        if stored is not None and not adopt_files(stored.answer, self.folder.path):
            return None
        return stored and stored.model_copy(update={"reused": True, "arm": arm})

    async def _send(self, job: Job, cap: int) -> tuple[Answer, int]:
        profile = self.target.profile
        if profile.least_output_tokens is not None:
            job = replace(job, output_tokens=cap)
        if profile.metered:
            job = replace(job, budget=self.scheduler.purse(self.meter))
        prefix = "" if job.skill is None else job.skill.digest
        spec = CallSpec(
            "trial", prefix, self.target.bound_usd(job), job.timeout_s + profile.grace_s, self.meter
        )
        return await self.scheduler.call(self.target, spec, lambda: self.target.run(job))

    async def _try(self, job: Job) -> tuple[Answer, int]:
        profile = self.target.profile
        cap = job.output_tokens or profile.output_tokens
        try:
            return await self.scheduler.within_means(profile, cap, partial(self._send, job))
        except CallError as error:
            return Answer(fault=error.fault, usage=error.usage or Usage(cost_usd=None)), 0

    async def _converse(self, job: Job) -> tuple[Answer, int]:
        """An agent stays up while its user answers. Any other target is called anew for each turn."""
        profile, case = self.target.profile, job.case
        if "tools" in profile.abilities and case.user is not None:
            model = replace(self.user_model, scheduler=self.scheduler.inside(profile))
            job = replace(job, timeout_s=job.timeout_s * _TIMEOUTS_PER_DIALOGUE)
            return await self._try(replace(job, player=SimulatedUser(model, job)))
        if "tools" in profile.abilities or not (case.turns or case.user):
            return await self._try(job)
        dialogue = Dialogue(replace(job, player=SimulatedUser(self.user_model, job)) if case.user else job)
        said: list[Said] = []
        usage, total_ms = Usage(), 0
        while True:
            answer, duration_ms = await self._try(replace(job, history=tuple(said)))
            usage, total_ms = usage + answer.usage, total_ms + duration_ms
            said += [Said(by="assistant", text=text) for text in answer.replies if text]
            if answer.fault or not (message := await dialogue.answer(said)):
                ended = dialogue.conclude(answer.model_copy(update={"usage": usage}))
                return ended.with_steps(said), total_ms
            said.append(Said(by="user", text=message[0]))

    async def _call(self, job: Job, arm: str, key: str) -> Trial:
        profile = self.target.profile
        answer, duration_ms = await self._converse(job)
        if answer.fault is not None and answer.fault.kind == "user":
            # Otherwise one slip of the user's, in any of its conversations, would leave a whole run incomplete.
            wasted = answer.usage
            answer, duration_ms = await self._converse(job)
            answer = answer.model_copy(update={"usage": answer.usage + wasted})
        replay = CURRENT.get()
        return Trial(
            # A killed replay may leave a suite that names the trial, which must then keep its id.
            id=replay.name(key, arm) if replay else secrets.token_hex(6),
            key=key,
            case_id=job.case.id,
            arm=arm,
            repeat=job.repeat,
            duration_ms=0 if profile.in_rounds else duration_ms,
            answer=answer,
        )
