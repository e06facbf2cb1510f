"""Take a model's reasoning out of its reply, where some servers leave it."""

import re
from typing import NamedTuple


class _Delimiters(NamedTuple):
    """A prompt that has the bare `word` may be ordering the marks."""

    opening: re.Pattern[str]
    closing: re.Pattern[str]
    word: str = ""


def _marks(opening: str, closing: str) -> _Delimiters:
    return _Delimiters(re.compile(re.escape(opening), re.I), re.compile(re.escape(closing), re.I))


def _element(name: str) -> _Delimiters:
    """However a model family dresses the tag: `<think>`, `<seed:think>`, `<|think|>` or `<|START_THINKING|>`."""
    maker = r"(?!end_)(?:[a-z]{1,12}[:_]){0,2}"
    return _Delimiters(
        re.compile(rf"<\|?{maker}{name}\|?(?:\s[^<>]{{0,100}})?>", re.I),
        re.compile(rf"<\|?(?:/{maker}|end_(?:of_)?){name}\|?\s?>", re.I),
    )


_MARKS = (
    *map(_element, ("think", "thinking", "thoughts?", "reasoning")),
    *(_element(name)._replace(word=name) for name in ("reflection", "scratchpad")),
    _marks("[THINK]", "[/THINK]"),
    _marks("◁think▷", "◁/think▷"),
    _marks("<|inner_prefix|>", "<|inner_suffix|>"),
    _marks("<|channel>thought", "<channel|>"),
    _Delimiters(
        re.compile(r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>"),
        # The second is what is left of the first when a server drops special tokens.
        re.compile(r"<\|channel\|>final<\|message\|>|assistantfinal"),
    ),
)
# What some model families put around the reply that follows their reasoning.
_ENVELOPES = tuple(map(_element, ("answer", "response", "solution")))
_LAST_TOKEN = re.compile(r"<\|\w{1,30}\|>\s*\Z")
_SPACE = re.compile(r"[\s\ufeff\u200b]*")
_FENCE = re.compile(r"(?m)^ {0,3}(?:```|~~~)")
_FENCE_OR_MARK = re.compile(rf"{_FENCE.pattern}|^(?P<mark>[<\[◁])")
_QUOTES = "`\"'"


def strip_reasoning(text: str, *asked: str) -> str:
    """The reply alone, which is empty if the reasoning never ended. A reply with none is returned as it is.

    Marks that the prompts in `asked` mention are kept, since a skill may order a reply to use them.
    """

    def list_unasked(kinds: tuple[_Delimiters, ...]) -> list[_Delimiters]:
        found = (marks for marks in kinds if _mentions(text, marks))
        return [marks for marks in found if not any(_orders(prompt, marks) for prompt in asked)]

    present, start = list_unasked(_MARKS), 0
    while present and (end := _skip_block(text, start, present)) is not None:
        start = _skip_space(text, end)
    reply = _unwrap(_drop_later_blocks(text[start:], present), list_unasked(_ENVELOPES)) if start else text
    # A server that misses the model's stop token leaves it as the last word.
    if reply.count("<|") == 1 and not any("<|" in prompt for prompt in asked):
        return _LAST_TOKEN.sub("", reply)
    return reply


def _drop_later_blocks(text: str, present: list[_Delimiters]) -> str:
    """A model that began with reasoning may go back to it, as an agent does after each tool call."""
    kept, start, fenced = [], 0, False
    for found in _FENCE_OR_MARK.finditer(text):
        if found.start() < start:
            continue
        if not found["mark"]:
            fenced = not fenced
        elif not fenced and found.start() and (end := _skip_block(text, found.start(), present)):
            if not any(marks.closing.search(text, found.start(), end) for marks in present):
                break
            kept.append(text[start : found.start()])
            start = _skip_space(text, end)
    return "".join([*kept, text[start:]])


def _unwrap(text: str, envelopes: list[_Delimiters]) -> str:
    for marks in envelopes:
        opening, closing = marks.opening.match(text), marks.closing.search(text)
        if opening and closing and not text[closing.end() :].strip():
            return text[opening.end() : closing.start()].strip()
    return text


def _mentions(text: str, marks: _Delimiters) -> bool:
    return bool(marks.opening.search(text) or marks.closing.search(text))


def _orders(prompt: str, marks: _Delimiters) -> bool:
    return _mentions(prompt, marks) or bool(marks.word and marks.word in prompt.lower())


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _skip_block(text: str, start: int, present: list[_Delimiters]) -> int | None:
    """Where the reasoning that begins at `start` ends, or None if none begins there."""
    for marks in present:
        if opened := marks.opening.match(text, _skip_space(text, start)):
            ends = (one for one in marks.closing.finditer(text, opened.end()) if not _is_quoted(one))
            return next((one.end() for one in ends), len(text))
    # A chat template may write the opening mark into the prompt, so that the reply lacks it.
    for marks in present if start == 0 else ():
        ends = (one for one in marks.closing.finditer(text) if not _is_quoted(one) and not _is_in_prose(one))
        end = next(ends, None)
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


def _is_opened(marks: _Delimiters, closing: re.Match[str]) -> bool:
    return any(not _is_quoted(one) for one in marks.opening.finditer(closing.string, 0, closing.start()))


def _is_fenced(mark: re.Match[str]) -> bool:
    before, after = _FENCE.findall(mark.string, 0, mark.start()), _FENCE.findall(mark.string, mark.end())
    return len(before) % 2 == len(after) % 2 == 1
