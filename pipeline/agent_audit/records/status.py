"""Every status word that people read, with its one meaning. The values in saved files are another matter."""

from typing import Literal

Status = Literal[
    "failed",
    "errored",
    "incomplete",
    "flaky",
    "unchecked",
    "undecided",
    "accepted",
    "not run",
    "redundant",
    "fixed",
    "passed",
    "guarded",
]

# Worst first.
MEANINGS: dict[Status, str] = {
    "failed": "The skill did not do what it should, and more trials confirmed that.",
    "errored": "Something other than the skill went wrong, so there is no result.",
    "incomplete": "Nothing failed, but the run left too much open to pass.",
    "flaky": "It passed in some trials and failed in others.",
    "unchecked": "Its tests pass even with the rule reversed, so they prove nothing.",
    "undecided": "The evidence does not settle it, or it waits for a person.",
    "accepted": "It does not fail the run: a person accepted or meant it, or it is older than the commit.",
    "not run": "No test tried it.",
    "redundant": "This model does the same with and without these words.",
    "fixed": "It failed before, and passes now.",
    "passed": "The skill did what it should.",
    "guarded": "Its tests pass, and fail when the rule is deleted.",
}
STATUSES_WORST_FIRST = tuple(MEANINGS)
