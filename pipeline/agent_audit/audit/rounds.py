"""How much of an estimate falls to the host, and in how many rounds."""

from collections import Counter

from agent_audit.audit.services import Services

_JUDGING = {"judge", "scores", "marks"}
_OF_THE_SUITE = {"claims", "case", "tasks", "assertions", "trial", "user", "user_review", *_JUDGING}
# About how many more times trials are asked for, to test a change or prove a patch, and to try mutants.
_FURTHER_LOOKS, _MUTANT_LOOKS = 3, 5
_USUAL_TURNS = 3


def name_role(purpose: str) -> str:
    """The field of `Backends` whose model takes a call of this purpose."""
    return "target" if purpose in ("trial", "trigger") else "judge" if purpose in _JUDGING else "writer"


def foresee_rounds(calls: Counter[str], services: Services) -> dict[str, int]:
    """Empty unless the host has a part. Each kind of call waits for the kind before it, and so takes a round."""
    backends, options = services.backends, services.options

    def is_hosted(purpose: str) -> bool:
        models = {"target": backends.target, "judge": backends.judge, "writer": backends.writer}
        return models[name_role(purpose)].profile.in_rounds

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
