"""How much of an estimate falls to the host, and in how many rounds."""

from collections import Counter

from agent_audit.audit.services import Services

_JUDGING = {"judge", "scores"}
_OF_THE_SUITE = {"claims", "case", "tasks", "assertions", "trial", "user", "user_review", *_JUDGING}
# About how many more times trials are asked for, to test a change or prove a patch, and to try mutants.
_FURTHER_LOOKS, _MUTANT_LOOKS = 3, 5
_USUAL_TURNS = 3


def foresee_rounds(calls: Counter[str], services: Services) -> dict[str, int]:
    """Empty unless the host has a part. Each kind of call waits for the kind before it, and so takes a round."""
    backends, options = services.backends, services.options

    def is_hosted(purpose: str) -> bool:
        model = backends.judge if purpose in _JUDGING else backends.writer
        return (backends.target if purpose == "trial" else model).profile.in_rounds

    hosted = Counter({purpose: count for purpose, count in calls.items() if count and is_hosted(purpose)})
    if not hosted:
        return {}
    looks = 1 + _FURTHER_LOOKS * bool(calls.keys() - _OF_THE_SUITE)
    if (options.mutants or ("none" if options.mode == "flash" else "all")) != "none":
        looks += _MUTANT_LOOKS
    rounds = {purpose: looks if purpose in ("trial", *_JUDGING) else 1 for purpose in hosted}
    for purpose in rounds.keys() & {"trial", "user", "user_review"} if "user" in calls else ():
        rounds[purpose] = looks * (1 if purpose == "user_review" else _USUAL_TURNS)
    subagents = sum(hosted[purpose] if purpose == "trial" else count for purpose, count in rounds.items())
    return {"rounds": sum(rounds.values()), "requests": hosted.total(), "subagents": subagents}
