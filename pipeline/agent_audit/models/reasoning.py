"""Take a model's reasoning off the front of its reply, where some servers leave it."""

import re
from typing import NamedTuple


class _Marks(NamedTuple):
    """With `implied`, a chat template may write the opening mark into the prompt, so the reply lacks it."""

    opening: re.Pattern[str]
    closing: re.Pattern[str]
    implied: bool


def _marks(opening: str, closing: str, *, implied: bool = False) -> _Marks:
    return _Marks(re.compile(re.escape(opening), re.I), re.compile(re.escape(closing), re.I), implied)


_MARKS = (
    *(_marks(f"<{tag}>", f"</{tag}>", implied=True) for tag in ("think", "thinking", "seed:think")),
    *(_marks(f"<{tag}>", f"</{tag}>") for tag in ("thought", "reasoning")),
    _marks("[THINK]", "[/THINK]", implied=True),
    _marks("◁think▷", "◁/think▷", implied=True),
    _marks("<|channel|>analysis<|message|>", "<|channel|>final<|message|>", implied=True),
    _marks("<|channel>thought", "<channel|>", implied=True),
)
_SPACE = re.compile(r"[\s\ufeff]*")
_FENCE = re.compile(r"(?m)^ {0,3}(?:```|~~~)")
_QUOTES = "`\"'"


def strip_reasoning(text: str, *asked: str) -> str:
    """The reply alone, which is empty if the reasoning never ended. A reply with none is returned as it is.

    Marks that the prompts in `asked` mention are kept, since a skill may order a reply to use them.
    """
    present = [
        marks
        for marks in _MARKS
        if _mentions(text, marks) and not any(_mentions(prompt, marks) for prompt in asked)
    ]
    start = 0
    while present and (end := _skip_block(text, start, present)) is not None:
        start = _skip_space(text, end)
    return text[start:]


def _mentions(text: str, marks: _Marks) -> bool:
    return bool(marks.opening.search(text) or marks.closing.search(text))


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _skip_block(text: str, start: int, present: list[_Marks]) -> int | None:
    """Where the reasoning that begins at `start` ends, or None if none begins there."""
    for marks in present:
        if opened := marks.opening.match(text, _skip_space(text, start)):
            ends = (one for one in marks.closing.finditer(text, opened.end()) if not _is_quoted(one))
            return next((one.end() for one in ends), len(text))
    for marks in present if start == 0 else ():
        ends = (one for one in marks.closing.finditer(text) if not _is_quoted(one) and not _is_in_prose(one))
        end = next(ends, None) if marks.implied else None
        if end and not _is_opened(marks, end) and not _is_fenced(end):
            return end.end()
    return None


def _neighbours(mark: re.Match[str]) -> tuple[str, str]:
    return mark.string[max(mark.start() - 1, 0) : mark.start()], mark.string[mark.end() : mark.end() + 1]


def _is_quoted(mark: re.Match[str]) -> bool:
    before, after = _neighbours(mark)
    return before == after != "" and before in _QUOTES


def _is_in_prose(mark: re.Match[str]) -> bool:
    """A sentence that speaks of the mark goes on after it."""
    before, after = _neighbours(mark)
    rest = mark.string[mark.end() : mark.end() + 2]
    return before == " " and (after in (".", ",", ";", ")") or (after == " " and rest[1:].islower()))


def _is_opened(marks: _Marks, closing: re.Match[str]) -> bool:
    return any(not _is_quoted(one) for one in marks.opening.finditer(closing.string, 0, closing.start()))


def _is_fenced(mark: re.Match[str]) -> bool:
    before, after = _FENCE.findall(mark.string, 0, mark.start()), _FENCE.findall(mark.string, mark.end())
    return len(before) % 2 == len(after) % 2 == 1
