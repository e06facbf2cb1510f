"""Say which changes the author's own words describe. It is asked after the reading, so it cannot colour that."""

from collections.abc import Sequence
from dataclasses import replace

from agent_audit.changes.subject import Subject
from agent_audit.changes.writer import ChangeWriter, Effect
from agent_audit.concurrency import map_ordered
from agent_audit.prompts.transcript import keep_ends
from agent_audit.text.phrases import find_quote, shorten
from agent_audit.text.words import split_words

EFFECTS_IN_A_CALL = 60
_MOST_CHARS = 24_000
_STEM_CHARS = 4


async def match_intent(writer: ChangeWriter, intent: str, subjects: Sequence[Subject]) -> list[Subject]:
    """Mark the changes that were meant. A risk that the intent describes is no side effect. Raises `CallError`."""
    intent = keep_ends(intent.strip(), _MOST_CHARS)
    asked = [(one, False) for one in subjects if one.read.kind != "wording"]
    asked += [(one, True) for one in subjects if one.read.risk]
    if not intent or not asked:
        return list(subjects)

    async def find_quotes(start: int) -> list[str | None]:
        effects = [
            one.risk if is_risk else one.effect for one, is_risk in asked[start : start + EFFECTS_IN_A_CALL]
        ]
        said = {
            one.n: one.quote
            for one in (await writer.find_mentions(intent, effects)).mentions
            if one.describes_it
        }
        return [_check_quote(intent, said.get(n, ""), effect) for n, effect in enumerate(effects, 1)]

    found = await map_ordered(find_quotes, range(0, len(asked), EFFECTS_IN_A_CALL))
    quotes = dict(zip(asked, (quote for some in found for quote in some), strict=True))

    def mark(one: Subject) -> Subject:
        quote, is_expected = quotes.get((one, False)), quotes.get((one, True))
        one = one.having(meant=True, meant_by=shorten(quote, 300)) if quote else one
        return replace(one, read=one.read.model_copy(update={"risk": ""})) if is_expected else one

    return list(map(mark, subjects))


def _check_quote(intent: str, quote: str, effect: Effect) -> str | None:
    """It must be in the intent, and have some word of the change. "All of this is intended" has none."""
    if not (found := find_quote(intent, quote)):
        return None
    edited = (
        text or "" for edit in effect.edits for text in (edit.was, edit.now, edit.file, edit.setting_was)
    )
    return (
        found if _stems(quote) & _stems(" ".join([effect.title, effect.was, effect.now, *edited])) else None
    )


def _stems(text: str) -> set[str]:
    """Short plain words are left out, since most of them say nothing."""
    words = (
        part
        for word in split_words(text)
        for part in "".join(c if c.isalnum() else " " for c in word).split()
    )
    telling = (word for word in words if len(word) >= _STEM_CHARS or not (word.isascii() and word.islower()))
    return {word.casefold()[:_STEM_CHARS] for word in telling}
