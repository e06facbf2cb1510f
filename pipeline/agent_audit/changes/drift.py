"""Compare the two versions' replies to the stored cases in code: their language, length, tools and cost."""

from collections.abc import Callable, Iterator, Sequence
from statistics import mean, median

from agent_audit.changes.blame import Drop
from agent_audit.changes.lab import Lab
from agent_audit.changes.stored import BEFORE
from agent_audit.checks.decide import run_check
from agent_audit.checks.language import name_language
from agent_audit.concurrency import map_ordered
from agent_audit.records.change import Change
from agent_audit.records.result import SKILL, CaseResult
from agent_audit.records.suite import Assertion, Check
from agent_audit.records.trial import Answer
from agent_audit.text.phrases import count_of
from agent_audit.text.words import split_words
from agent_audit.variants.compare import compare, for_side_effects
from agent_audit.variants.compare_arms import Site

# A measure has drifted if it is this many times what it was, or less, in most of at least three cases.
_FACTOR, _MOST, _LEAST_CASES = 1.5, 0.75, 3
_MEASURES: dict[str, tuple[str, Callable[[Answer], float | None]]] = {
    "length": ("Replies are {} as long", lambda answer: len(split_words(" ".join(answer.replies)))),
    "cost": ("Trials cost {} as much", lambda answer: answer.usage.cost_usd),
}


def _list_answers(result: CaseResult, arm: str) -> list[Answer]:
    return [trial.answer for trial in result.trials if trial.arm == arm and trial.answer.output is not None]


def list_paired(results: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases that both versions answered."""
    return [one for one in results if _list_answers(one, BEFORE) and _list_answers(one, SKILL)]


async def find_language_drops(lab: Lab, paired: Sequence[CaseResult]) -> list[Drop]:
    """A reply in another language is a suspicion, which the usual comparison then settles."""

    async def settle(result: CaseResult) -> Drop | None:
        old, new = (_list_answers(result, arm) for arm in (BEFORE, SKILL))
        if all(answer.output == old[0].output for answer in new) or not (
            code := name_language(old[0].output or "")
        ):
            return None
        check = Check(kind="language", value=code)
        if all(run_check(check, answer).passed for answer in new):
            return None
        assertion = Assertion(text=f"The reply is in the same language as before ({code})", check=check)
        site = Site(result.case, lab.open_trials(result.case, result.trials), (assertion,))
        found = await compare(lab.judge, [site], lab.old, lab.new, for_side_effects(len(paired)))
        return Drop(result, assertion, found.each[0][1]) if found.outcome == "worse" else None

    return list(filter(None, await map_ordered(settle, paired)))


def find_drifts(paired: Sequence[CaseResult]) -> Iterator[Change]:
    """These never block: a reviewer must say whether longer is worse."""
    for name, title, reason in (*_compare_measures(paired), *_compare_tools(paired)):
        yield Change(id=name, title=title, kind="altered", finding="drift", reason=reason)


def _compare_measures(paired: Sequence[CaseResult]) -> Iterator[tuple[str, str, str]]:
    for name, (title, measure) in _MEASURES.items():
        sides = (
            [[measure(a) or 0 for a in _list_answers(one, arm)] for arm in (BEFORE, SKILL)] for one in paired
        )
        ratios = [mean(new) / mean(old) for old, new in sides if all(old) and all(new)]
        moved = max(sum(one >= _FACTOR for one in ratios), sum(one <= 1 / _FACTOR for one in ratios))
        if moved >= max(_LEAST_CASES, _MOST * len(ratios)):
            reason = (
                f"That is the median, and {moved} of {count_of(len(ratios), 'stored case')} moved that way."
            )
            yield f"reply-{name}", title.format(f"{median(ratios):.2g} times"), reason


def _compare_tools(paired: Sequence[CaseResult]) -> Iterator[tuple[str, str, str]]:
    def name_tools(result: CaseResult, arm: str) -> list[set[str]]:
        return [{call.name for call in answer.tool_calls} for answer in _list_answers(result, arm)]

    for verb, having, lacking in (("No longer uses", BEFORE, SKILL), ("Now uses", SKILL, BEFORE)):
        only = [
            set.intersection(*name_tools(one, having)).difference(*name_tools(one, lacking)) for one in paired
        ]
        ever = {name for one in paired for names in name_tools(one, lacking) for name in names}
        for tool in sorted(set().union(*only) - ever):
            if (cases := sum(tool in names for names in only)) > 1:
                reason = f"One version always called it in {count_of(cases, 'stored case')}, and the other never did."
                yield f"tool-{tool}", f"{verb} the tool {tool}", reason
