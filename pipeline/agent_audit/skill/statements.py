"""Cut a skill into the statements that can be claims, and find a claim's words in it again."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from unicodedata import normalize

from agent_audit.records.result import LocatedClaim, Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.text.phrases import is_negative, without_quotations

_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_LEGAL = re.compile(r"(?i)(?:^|/)(?:licen[cs]e|copying|notice|changelog)[^/]*$")
_MARKER = re.compile(r"\s*(?:>\s*)*(?:(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")
_HEADING = re.compile(r"\s{0,3}#{1,6}\s")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[A-Z])[.!?](\s+)(?=[A-Z*\0])")
_WARNS = re.compile(
    r"(?i)^(?!.*\b(?:do['’]?s|always)\b).*(?:red flags?|anti-?patterns?|\bavoid\b|mistakes|forbidden|prohibited|"
    r"\b(?:never|not|don['’]ts?|not to do|never do|not do)\W*$)"
)
_LONGEST_FENCE_LINES = 30
_LEAST_SHARED_WORDS = 0.5


def prose_files(skill: Skill) -> list[str]:
    """The files that can state a claim, main file first."""
    others = (
        path for path in skill.texts if path.lower().endswith(_PROSE_SUFFIXES) and not _LEGAL.search(path)
    )
    return list(dict.fromkeys([skill.main.path, *others]))


def split_statements(skill: Skill, file: str) -> list[Place]:
    """Sentences, table rows and code blocks, in order. A block stays with the sentence that introduces it."""
    text = skill.texts[file]
    spans: list[tuple[int, int]] = []
    for start, end, fenced in _blocks(text, skill.body_line if file == skill.main.path else 1):
        if not fenced:
            spans += _sentences(text, start, end)
        elif spans and text[spans[-1][0] : start].rstrip("*\n ").endswith(":"):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return [_place(file, text, *span) for span in spans if re.search(r"\w", text[span[0] : span[1]])]


def heading_over(skill: Skill, place: Place) -> str:
    """The nearest heading above the statement, the file's title aside."""
    return "".join(re.findall(r"(?m)^ {0,3}#{2,6} +(.*)", skill.texts[place.file][: place.start])[-1:])


def lead_in_to(skill: Skill, place: Place) -> str:
    """The line, ending in a colon, that introduces the list which the statement is in."""
    lines = skill.texts[place.file][: place.start].split("\n")
    if not lines[-1][: _marker_width(lines[-1])].strip():
        return ""
    above = (line for line in reversed(lines[:-1]) if line.strip())
    lead = next((line for line in above if line.rstrip("* ").endswith(":") or not _marker_width(line)), "")
    return lead if lead.rstrip("* ").endswith(":") and not _HEADING.match(lead) else ""


def is_listed_as_wrong(skill: Skill, place: Place) -> bool:
    """True for an item under a heading or lead-in such as "Never:" or "Common mistakes"."""
    warned = _WARNS.search(lead_in_to(skill, place) or heading_over(skill, place)) is not None
    line = skill.texts[place.file][: place.start].rpartition("\n")[2]
    return warned and bool(line.strip()) and _marker_width(line) == len(line) and not is_negative(place.words)


def _blocks(text: str, first_line: int) -> Iterator[tuple[int, int, bool]]:
    lines = text.split("\n")
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    index, long_block_end = first_line - 1, -1
    while index < len(lines):
        line, last = lines[index], index
        closing = _closing_fence(lines, index) if index > long_block_end else None
        if closing is not None and closing - index > _LONGEST_FENCE_LINES:
            # Read as prose, a long or wrongly closed block cannot swallow the rules inside it.
            long_block_end = closing
        elif closing is not None:
            last = closing
            yield (
                starts[index] + len(line) - len(line.lstrip()),
                starts[last] + len(lines[last].rstrip()),
                True,
            )
        elif line.strip() and not _HEADING.match(line) and not _FENCE.match(line):
            while last + 1 < len(lines) and _continues(lines[last], lines[last + 1]):
                last += 1
            yield starts[index] + _marker_width(line), starts[last] + len(lines[last].rstrip()), False
        index = last + 1


def _closing_fence(lines: list[str], index: int) -> int | None:
    opening = _FENCE.match(lines[index])
    if opening is None:
        return None
    return next((later for later in range(index + 1, len(lines)) if lines[later].strip() == opening[1]), None)


def _marker_width(line: str) -> int:
    match = _MARKER.match(line)
    return match.end() if match else 0


def _continues(line: str, following: str) -> bool:
    starts_block = following[: _marker_width(following)].strip() or following.lstrip().startswith("|")
    interrupts = _HEADING.match(following) or _FENCE.match(following)
    return bool(following.strip()) and not (starts_block or interrupts or line.lstrip().startswith("|"))


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    offset = start
    if not text.startswith("|", start):
        for match in _SENTENCE_END.finditer(without_quotations(text[start:end])):
            yield start, offset + match.start(1)
            start = offset + match.end(1)
    yield start, end


def _place(file: str, text: str, start: int, end: int) -> Place:
    line = text.count("\n", 0, start) + 1
    words = text[start:end]
    return Place(file=file, line=line, end_line=line + words.count("\n"), start=start, end=end, words=words)


def locate_claims(skill: Skill, claims: Sequence[Claim]) -> list[LocatedClaim]:
    """Find every statement of each claim. A claim whose words are gone is tied to what most resembles them."""
    found = [_find_words(skill, claim, claim.quote) for claim in claims]
    taken = [place for places in found for place in places]
    anchors = []
    for claim, places in zip(claims, found, strict=True):
        repeats = [place for words in claim.also for place in _find_words(skill, claim, words)]
        if places:
            anchors.append(LocatedClaim(claim=claim, places=(*places, *repeats)))
        else:
            successor = _find_successor(skill, claim, taken)
            anchors.append(LocatedClaim(claim=claim, places=(successor,) if successor else (), stale=True))
    return anchors


def _find_words(skill: Skill, claim: Claim, words: str) -> list[Place]:
    forms = dict.fromkeys([words, normalize("NFC", words), normalize("NFD", words)])
    spellings = (
        r"[\s*_`>]+".join(map(re.escape, re.findall(r"[^\s*_`]+", form) or [form])) for form in forms
    )
    body = f"(?:{'|'.join(spellings)})"
    # A quote with no line was typed by a person, who may not have kept the capitals.
    pattern = re.compile(
        rf"(?<![A-Za-z0-9])[*_`]*{body}[*_`]*(?![A-Za-z0-9])", re.I if claim.line is None else 0
    )
    home = claim.file or skill.main.path
    places = [
        _place(file, text, *match.span())
        for file, text in skill.texts.items()
        for match in pattern.finditer(text)
    ]
    header = [place for place in places if place.file == skill.main.path and place.line < skill.body_line]
    return sorted(places, key=lambda p: (p.file != home, p in header, abs(p.line - (claim.line or 0))))


def _find_successor(skill: Skill, claim: Claim, taken: Sequence[Place]) -> Place | None:
    file = claim.file if claim.file in skill.texts else skill.main.path
    old = re.findall(r"\w+", claim.quote.lower())

    def likeness(place: Place) -> tuple[float, float]:
        matcher = SequenceMatcher(None, old, re.findall(r"\w+", place.words.lower()), autojunk=False)
        shared = sum(block.size for block in matcher.get_matching_blocks()) / max(len(old), 1)
        return shared + (0.25 if place.line == claim.line else 0), matcher.ratio()

    free = [
        place
        for place in split_statements(skill, file)
        if not any(t.file == file and t.start <= place.start + 2 and place.end - 2 <= t.end for t in taken)
    ]
    best = max(free, key=likeness, default=None)
    return best if best is not None and likeness(best)[0] >= _LEAST_SHARED_WORDS else None
