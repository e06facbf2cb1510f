"""The checks that a rule's own words spell out: quoted text, figures and length limits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent_audit.records.suite import Check, CheckKind
from agent_audit.text.phrases import is_negative, key_words, split_condition, without_quotations

_REPLY = r"(?:reply|replies|responses?|answers?|messages?|output)"
_WHOLE_REPLY = (
    rf"(?i)^\W*(?:always |then |and )?(?:{{0}})(?: (?:the|your|every|each|all))?(?: {_REPLY})? with\b"
)
_STARTS = re.compile(_WHOLE_REPLY.format("start|begin|open"))
_ENDS = re.compile(_WHOLE_REPLY.format("end|finish|close|sign off"))
_ORDERS_SAYING = re.compile(r"(?i)\b(?:tell|say|state|mention|inform|remind|warn|include|add|quote|give)\b")
_OFFERS_CHOICE = re.compile(
    r"(?i)\b(?:e\.g|for example|for instance|such as|like|or|one of|optional\w*|may|"
    r"instead|rather|replace|remove|at least|at most|up to|more than|fewer than|less than|between|under|over)\b"
)
_QUOTED = re.compile(r'`([^`\n]+)`|"([^"\n]+)"|“([^”\n]+)”')
_PLACEHOLDER = re.compile(r"<[^>]*>|\{[^}]*\}|\[[^\]]*[a-z][^\]]*\]|\.{3}|…")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:md|txt|json|ya?ml|py|sh|js|ts)|[\w.-]+/")
_WORD_LIMIT = re.compile(
    r"(?i)\b(under|below|fewer than|less than|at most|no more than|no longer than|up to|within|maximum of)"
    r" (\d+) words\b|\b(\d+) words or (?:fewer|less)\b"
)
_PART_OF_REPLY = re.compile(
    r"(?i)\b(?:each|per|every (?!reply|response|answer)|titles?|head\w+|subject|sentences?|bullets?|"
    r"paragraphs?|sections?|lines?|summary|description)\b"
)
_FIGURE = re.compile(r"(?<![\w.#/-])([$£€]?\d+(?:[ .,:/-]\d+)*%?)((?: [^\W\d_]+){0,2})")
_TEMPLATE_LABEL = re.compile(r"(?m)^\s*(#{1,6} [\w ]+$|[A-Z][\w ]{2,24}:(?= *[\[<{]))")
_CODE_FENCE = re.compile(r"```(?!markdown|md|text|txt)\w")
_SHAPE_UNITS = re.compile(r"(?i) (?:words?|sentences?|lines?|bullets?|char\w*|paragraphs?|items?|steps?)\b")


@dataclass(frozen=True)
class Literal:
    """Checks for one thing a rule spells out, strictest first.

    `ordered` means that the rule plainly orders the first of them, so a reply that fails all of them
    breaks the rule. Otherwise a failure only shows that we misread it.
    """

    checks: tuple[Check, ...]
    ordered: bool


def find_literals(rule: str) -> list[Literal]:
    _, order = split_condition(" ".join(rule.split()))
    literals = list(_length_limits(order))
    plain = _WORD_LIMIT.sub("", order)
    if template := _template(rule):
        return [template]
    if "```" not in order and not is_negative(plain) and not _OFFERS_CHOICE.search(without_quotations(plain)):
        literals += [*_quotations(plain), *_figures(plain)]
    return literals


def phrase_check(kind: CheckKind, value: str) -> Check:
    return Check(kind=kind, value=value, loose=True)


def _template(rule: str) -> Literal | None:
    """The labels or headings of a fill-in-the-blanks layout. Without blanks it may be only a sample."""
    labels = tuple(label.strip() for label in _TEMPLATE_LABEL.findall(rule))
    if len(labels) < 2 or _CODE_FENCE.search(rule):
        return None
    lead = rule.partition("```")[0] if "```" in rule else ""
    doubtful = is_negative(lead) or re.search(r"(?i)\b(?:examples?|optional\w*|omit)\b", rule)
    ordered = bool(_PLACEHOLDER.search(rule)) and not doubtful and not _OFFERS_CHOICE.search(lead)
    return Literal((Check(kind="order", value=labels, loose=True),), ordered)


def _length_limits(order: str) -> Iterator[Literal]:
    if (match := _WORD_LIMIT.search(order)) and not _PART_OF_REPLY.search(order):
        strict = (match[1] or "").lower() in ("under", "below", "fewer than", "less than")
        most = int(match[2] or match[3]) - strict
        if most > 0:
            yield Literal((Check(kind="word_count", max=most),), ordered=bool(re.search(_REPLY, order, re.I)))


def _quotations(order: str) -> Iterator[Literal]:
    for index, match in enumerate(_QUOTED.finditer(order)):
        quoted, lead = match[1] or match[2] or match[3], order[: match.start()]
        pieces = [piece.strip() for piece in _PLACEHOLDER.split(quoted)]
        value = max(pieces, key=len)
        if len(value) < 3 or not re.search(r"\w", value) or _FILE_NAME.fullmatch(quoted):
            continue
        if index == 0 and _STARTS.match(lead) and value == pieces[0]:
            yield Literal((phrase_check("starts_with", value),), ordered=True)
        elif index == 0 and _ENDS.match(lead) and value == pieces[-1]:
            yield Literal((phrase_check("ends_with", value),), ordered=True)
        else:
            ordered = any(cue.search(lead) for cue in (_ORDERS_SAYING, _STARTS, _ENDS))
            yield Literal((phrase_check("contains", value),), ordered)


def _figures(order: str) -> Iterator[Literal]:
    for match in _FIGURE.finditer(without_quotations(order)):
        number, following = match[1], match[2]
        if _SHAPE_UNITS.search(following):
            continue
        unit: list[str] = []
        for word in following.split():
            if not key_words(word):
                break
            unit.append(word)
        phrases = [" ".join([number, *unit])] if unit else []
        if len(number) > 1:
            phrases.append(number)
        if phrases:
            checks = tuple(phrase_check("contains", phrase) for phrase in phrases)
            yield Literal(checks, ordered=bool(_ORDERS_SAYING.search(order[: match.start()])))
