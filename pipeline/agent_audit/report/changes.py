"""What each change did, in the words that every report shares."""

import re
from collections import Counter
from collections.abc import Iterator

from agent_audit.records.change import Change
from agent_audit.records.not_run import WITHOUT_MAIN_JOB
from agent_audit.records.summary import Summary
from agent_audit.report.contrast import list_clues, set_side_by_side
from agent_audit.report.status import spell_counts
from agent_audit.text.phrases import count_of, name_cases, shorten

_WIDTH = 130
_LONG_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{30,}\b")


def describe_review(summary: Summary) -> str | None:
    """Whether to merge, and what became of the changes."""
    if not (changes := summary.changes):
        return None
    words = (
        "with no rule altered" if one.status == "not run" and one.finding != "not-tried" else one.status
        for one in changes
    )
    counts = spell_counts(Counter(words).items())
    since = shorten(_LONG_HASH.sub(r"\1", summary.edits_since or "the earlier version"), 60)
    return f"{_advise_merge(summary)} {count_of(len(changes), 'change')} since {since}: {counts}."


def _advise_merge(summary: Summary) -> str:
    if summary.verdict == "failed":
        return "Do not merge yet."
    if summary.verdict == "incomplete":
        return "Do not merge yet: too much is left open."
    if looks := sum(change.needs_look for change in summary.changes):
        return f"Nothing blocks a merge, but look at {count_of(looks, 'change')} first."
    if untried := sum(change.finding == "not-tried" for change in summary.changes):
        return f"Nothing blocks a merge, but no test tried {count_of(untried, 'change')}."
    if WITHOUT_MAIN_JOB in summary.labels:
        return "Nothing blocks a merge, but the main job was not run."
    return "Nothing blocks a merge."


def explain_change(change: Change) -> str:
    """Why it has its status."""
    others = [name for name in change.broke_claims if name not in change.claims]
    saves = change.tokens_saved > 0 and change.kind in ("removed", "moved")
    parts = [
        "Meant"
        if change.meant
        else "Not mentioned in the intent" * (change.finding in ("lost", "kept-anyway")),
        shorten(change.reason, 400),
        f"The {'rules' if others[1:] else 'rule'} made worse: {shorten(', '.join(others), 80)}"
        * bool(others),
        f"It saves {count_of(change.tokens_saved, 'token')}" * saves,
    ]
    return " ".join(part + "." * (not part.endswith(".")) for part in parts if part)


def find_clues(change: Change) -> set[str]:
    """Words that may show where two replies differ because of it.

    Beside a reply that has a quote, only the other version's own words tell anything.
    """
    was, now, tried = change.was or "", change.now or "", change.tried
    if tried and (tried.before_quote or tried.after_quote):
        return list_clues(was, now) - list_clues(was if tried.before_quote else now, "")
    wanted = re.findall(r'["`“]([^"`”]+)["`”]', change.assertion or "")
    return {*wanted, *list_clues(was, now)}


def detail_change(change: Change) -> Iterator[str]:
    """The words, and then what was tried."""
    yield from set_side_by_side(("was", "now"), change.was if change.was != change.now else None, change.now)
    if change.prompt:
        yield f"{name_cases(change.cases) if change.cases else 'tried with'}: {shorten(change.prompt, _WIDTH)}"
    if change.assertion:
        yield f"  wanted: {shorten(change.assertion, _WIDTH)}"
    if tried := change.tried:
        replies = set_side_by_side(
            ("before", "after"),
            tried.before_reply,
            tried.after_reply,
            find_clues(change),
            (tried.before_quote, tried.after_quote),
        )
        yield from (f"  {line}" for line in replies)
        # A step that was left out shows at no place in the reply.
        if tried.after_reason:
            yield f"  judge:  {shorten(tried.after_reason, _WIDTH)}"
