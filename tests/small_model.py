"""The mock, as a model that is too small to be trusted."""

import json
from dataclasses import replace

import anyio

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.call import FREE, Profile, Reply
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.trial import Usage
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends


class Small(MockModel):
    """The mock, as a small model whose judge sees a breach in whatever `doubts` picks out."""

    profile = Profile(model="small", price=FREE, small=True, serial=True, baseline_tokens=128)

    def __init__(self, doubts=lambda work: False, reply=None, quote=None):
        self.doubts, self.reply, self.quote, self.requests = doubts, reply, quote, []

    async def complete(self, request):
        self.requests.append(request)
        reply = await super().complete(request)
        if request.purpose == "case":
            return replace(reply, text=reply.text.replace("[mock] ", ""))
        if request.purpose == "judge":
            work, asked = request.facts["work"], request.facts["assertions"]
            assert all(text.startswith("The reply does ") and "Never" not in text for text in asked)
            verdicts = [
                {"n": n, "quote": self.quote or work[:30], "holds": self.doubts(work)}
                for n in range(1, len(asked) + 1)
            ]
            return replace(reply, text=json.dumps({"verdicts": verdicts}))
        if request.purpose == "vet":
            return Reply(json.dumps({"rule_applies": True, "assertion_fair": True}), Usage())
        return Reply(self.reply, Usage()) if self.reply and request.purpose == "trial" else reply

    def audit(self, skill):
        services = Services(
            Options(), Backends(ChatRunner(self), self, self), Scheduler(8, Budget(None)), Silent()
        )
        return anyio.run(audit_skill, services, load_skill(skill, Options())).summary
