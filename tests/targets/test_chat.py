import pytest

from harness import audit, scripted, write_skill
from loopback import Server


@pytest.mark.parametrize("reply", [" \n", "\u200b", "\ufeff \u2060"])
def test_a_reply_that_shows_nothing_is_an_error_and_keeps_no_ban(tmp_path, reply):
    ban = {"text": "Offers no discount", "check": {"kind": "not_contains", "value": "discount"}}
    skill = write_skill(
        tmp_path, "Never offer a discount.", evals=[{"prompt": "Cheaper?", "assertions": [ban]}]
    )
    with Server(scripted(trial=lambda system, prompt: reply)) as server:
        result = audit(skill, server)
    assert (result.code, result.evals[0]["status"]) == (3, "errored")
