"""Name the tests that a suite once had and has no longer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from agent_audit.records.last_results import LastResults
from agent_audit.records.not_run import NotRun
from agent_audit.records.suite import Case
from agent_audit.text.phrases import name_cases, shorten

_MOST_QUOTED = 3


class _CaseAssertion(NamedTuple):
    case: str
    text: str


def list_deleted_tests(
    cases: Sequence[Case], accepted: LastResults | None, at_base: Sequence[Case], base_label: str
) -> Iterator[NotRun]:
    """What is missing from today's `cases`: first of those at the base, and then of those that were accepted."""
    based = {
        case.key_of(one): _CaseAssertion(str(case.id), one.text)
        for case in at_base
        for one in case.real_assertions
    }
    kept = (
        {key: _CaseAssertion(str(one.case), one.assertion) for key, one in accepted.results.items()}
        if accepted
        else {}
    )
    named = _find_missing(based, cases) if based else []
    yield from _describe(named, cases, base_label)
    if kept:
        said = {test.text for test in named}
        yield from _describe(
            [t for t in _find_missing(kept, cases) if t.text not in said], cases, "the last accept"
        )


def _find_missing(old: Mapping[str, _CaseAssertion], cases: Sequence[Case]) -> list[_CaseAssertion]:
    """A test that only has another case's id is not missing, and nor is one that `accept` has rewritten."""
    now = {case.key_of(one): (str(case.id), one) for case in cases for one in case.real_assertions}
    holders, rewritten = defaultdict[str, list[str]](list), Counter[str]()
    for case, one in (test for key, test in now.items() if key not in old):
        holders[one.text].append(case)
        rewritten[case] += one.untouched
    missing = []
    for test in (test for key, test in old.items() if key not in now):
        if other := next((case for case in holders[test.text] if case != test.case), None):
            holders[test.text].remove(other)
        elif rewritten[test.case] > 0:
            rewritten[test.case] -= 1
        else:
            missing.append(test)
    return missing


def _describe(missing: Sequence[_CaseAssertion], cases: Iterable[Case], label: str) -> Iterator[NotRun]:
    # An imported case's id may have its source's name in front.
    left = {name for case in cases for name in (str(case.id), str(case.id).rpartition(":")[2])}
    if ids := list(dict.fromkeys(test.case for test in missing if test.case not in left)):
        reason = f"deleted since {label}, with {_quote([test for test in missing if test.case not in left])}."
        yield NotRun(kind="deleted", what=name_cases(ids), reason=reason, count=len(ids), blocks=False)
    if tests := [test for test in missing if test.case in left]:
        yield NotRun(
            kind="deleted",
            what=name_cases(list(dict.fromkeys(test.case for test in tests))),
            reason=f"deleted or changed since {label}: {_quote(tests)}.",
            unit="assertion",
            count=len(tests),
            blocks=False,
        )


def _quote(tests: Sequence[_CaseAssertion]) -> str:
    texts = list(dict.fromkeys(test.text for test in tests))
    more = f" and {len(texts) - _MOST_QUOTED} more" if len(texts) > _MOST_QUOTED else ""
    return ", ".join(f'"{shorten(text, 80)}"' for text in texts[:_MOST_QUOTED]) + more
