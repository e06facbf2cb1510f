"""With a small writer, code proposes the edits."""

import json

import anyio
import pytest

import simulate_patches
from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.commands.fix import Wish, prepare_search, seek_patch
from agent_audit.models.mock import MockModel
from agent_audit.records.call import FREE, Profile, Reply
from agent_audit.records.options import Options
from agent_audit.records.trial import Usage
from harness import ROOT


class Small(simulate_patches.World):
    """It keeps a rule only once that is stressed."""

    profile = Profile(model="small", price=FREE, small=True)

    async def complete(self, request):
        if request.purpose == "vet":
            return Reply('{"rule_applies": true, "assertion_fair": true}', Usage())
        if request.purpose == "unseen":
            messages = [f"{request.facts['message']} ({n})" for n in range(3)]
            return Reply(json.dumps({"messages": messages}), Usage())
        if request.purpose != "trial":
            return await MockModel().complete(request)
        stressed = request.system.partition("IMPORTANT")[2]
        return Reply("TIP: Fernhill. Happy reading" if stressed else "Hello", Usage())


@pytest.mark.parametrize("name", ["library-desk", "it-helpdesk", "plant-care"])
def test_a_rule_is_restated_in_its_own_words_with_one_call_for_each_failing_case(tmp_path, name):
    options = Options(run_dir=tmp_path, frozen=True)
    skill, world = ROOT / "benchmarks" / "patch_skills" / name, Small(None, "")

    async def mend():
        await audit_skill(world.open_services(options), load_skill(skill, options))
        return await seek_patch(world.open_services(options), prepare_search(skill, options, Wish("fix")))

    result = anyio.run(mend)
    assert result.diff.endswith(f"before all others: {result.items[0].rule}")
    assert result.calls == {"unseen": 2, "trial": 6 + 16 + 6}
