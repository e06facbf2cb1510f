"""Edits as spans of the skill's text, and the edits that are refused unseen."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from agent_audit.prompts.transcript import show_diff
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, Claim
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.statements import prose_files
from agent_audit.text.phrases import has_phrase, shorten

MOST_TOKENS = 200
# About six English words, or ten Chinese characters.
_COPIED_BYTES = 30
_SHORTEST_MESSAGE_BYTES = 12
_PHRASE_CHECKS = ("contains", "starts_with", "ends_with", "heading")


class RefusedError(Exception):
    """An edit that may not be tried. The message completes "It was not tried, since ..."."""


@dataclass(frozen=True, order=True)
class Splice:
    file: str
    start: int
    end: int
    text: str


def body_start(skill: Skill, file: str) -> int:
    return len(skill.texts[file]) - len(skill.body) if file == skill.main.path else 0


def is_editable(skill: Skill, file: str) -> bool:
    """True for the skill's own prose. A link is not, since writing it would change or replace another file."""
    path = skill.root / file
    # If a secret is masked in the text, writing that text would lose it.
    is_masked = file == skill.main.path and bool(skill.main.secrets)
    return file in prose_files(skill) and path.is_file() and path.resolve() == path and not is_masked


def find_words(skill: Skill, file: str, words: str) -> list[Place]:
    """Where the body of a file has these words, however they are spaced."""
    text = skill.texts[file]
    pattern = re.compile(r"\s+".join(map(re.escape, words.split())) or "(?!)")
    places = []
    for match in pattern.finditer(text, body_start(skill, file)):
        line = text.count("\n", 0, match.start()) + 1
        last = line + match[0].count("\n")
        places.append(
            Place(file=file, line=line, end_line=last, start=match.start(), end=match.end(), words=match[0])
        )
    return places


def append_to(skill: Skill, file: str, paragraph: str) -> Splice:
    end = max(len(skill.texts[file].rstrip("\n")), body_start(skill, file))
    return Splice(file, end, end, f"\n\n{paragraph.strip()}")


def overlap(one: Place, other: Place) -> bool:
    return one.file == other.file and one.start < other.end and other.start < one.end


def read_change(skill: Skill, file: str, old: str, new: str, blamed: Sequence[Place]) -> Splice:
    """`new` in place of `old`, or with no `old` at the file's end. Only a `blamed` place may lose words."""
    if not is_editable(skill, file):
        raise RefusedError(f"{shorten(file, 80)} is not one of the skill's own prose files")
    if re.search(r"[\0-\x08\x0b-\x1f\u0a00\ufeff]", new):
        raise RefusedError("it holds control characters")
    if not old.strip():
        return append_to(skill, file, new)
    if len(places := find_words(skill, file, old)) != 1:
        raise RefusedError(f'{file} has "{shorten(old, 60)}" {len(places)} times in its body, and not once')
    place, new = places[0], new.strip()
    head = _count_shared(place.words, new)
    tail = _count_shared(place.words[head:][::-1], new[head:][::-1])
    change = Splice(file, place.start + head, place.end - tail, new[head : len(new) - tail])
    # The words on either side of the blamed places must all remain.
    text, position, fixed = skill.texts[file], place.start, []
    for one in sorted((one for one in blamed if overlap(one, place)), key=lambda one: one.start):
        fixed += _split_words(text[position : one.start])
        position = max(position, one.end)
    remaining = iter(_split_words(new))
    if not all(word in remaining for word in [*fixed, *_split_words(text[position : place.end])]):
        raise RefusedError("it takes out words that are neither the rule nor against it")
    return change


def _count_shared(one: str, other: str) -> int:
    """The length of the start that two texts share."""
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))


def _split_words(text: str) -> list[str]:
    """A script that is written without spaces is taken letter by letter."""
    return re.findall(r"[a-z0-9]+|[^\W_]", text.lower())


def apply_changes(skill: Skill, changes: Iterable[Splice]) -> Skill:
    ordered = sorted(set(changes))
    if any(one.file == later.file and later.start < one.end for one, later in pairwise(ordered)):
        raise RefusedError("two changes overlap")
    texts: dict[str, str] = {}
    for one in reversed(ordered):
        text = texts.get(one.file, skill.texts[one.file])
        texts[one.file] = text[: one.start] + one.text + text[one.end :]
    return skill.with_texts(texts)


def changed_texts(skill: Skill, patched: Skill) -> dict[str, str]:
    """A patch may add or remove a pointer, so every file counts, whether or not the model is given it."""
    pairs = zip(skill.files, patched.files, strict=True)
    return {now.path: now.text for was, now in pairs if now.text is not None and now.text != was.text}


def show_patch(skill: Skill, patched: Skill) -> str:
    texts = changed_texts(skill, patched)
    return "\n".join(show_diff(skill.texts[file], text, file, context=1) for file, text in texts.items())


def count_added_tokens(skill: Skill, patched: Skill) -> int:
    texts = changed_texts(skill, patched)
    return sum(estimate_tokens(text) - estimate_tokens(skill.texts[file]) for file, text in texts.items())


def check_claims_stand(skill: Skill, patched: Skill, claims: Sequence[Claim]) -> None:
    if patched.digest == skill.digest:
        raise RefusedError("it changes nothing")
    for was, now in zip(locate_claims(skill, claims), locate_claims(patched, claims), strict=True):
        if now.stale and not was.stale:
            raise RefusedError(f"it rewords or drops the rule {was.claim.id}")


def check_not_copied(skill: Skill, added: str, texts: Iterable[str], complaint: str = "") -> None:
    """What the skill or its author's complaint already says may be said again, even if a test says it too."""
    known, new = _squash(" ".join([*skill.texts.values(), complaint])), _squash(added)
    pieces = (new[start : start + _COPIED_BYTES] for start in range(len(new) - _COPIED_BYTES + 1))
    runs = [piece for piece in pieces if piece not in known]
    for text in texts:
        whole = _squash(text)
        short = len(whole) >= _SHORTEST_MESSAGE_BYTES and whole in new and whole not in known
        if short or any(run in whole for run in runs):
            raise RefusedError(f'it copies from a test: "{shorten(text, 60)}"')


def check_repair(
    skill: Skill,
    changes: Sequence[Splice],
    claims: Sequence[Claim],
    cases: Sequence[Case],
    complaint: str = "",
) -> Skill:
    """The patched skill, unless the edit is too large, drops a rule or teaches to the test."""
    patched, added = apply_changes(skill, changes), "\n".join(change.text for change in changes)
    check_claims_stand(skill, patched, claims)
    if estimate_tokens(added) > MOST_TOKENS:
        raise RefusedError(f"it adds more than {MOST_TOKENS} tokens")
    check_not_copied(
        skill, added, (text for c in cases for text in (c.prompt, *c.turns, *c.inputs.values())), complaint
    )
    for case in cases:
        checks = (one.check for one in case.real_assertions if one.check)
        answers = [str(check.value) for check in checks if check.kind in _PHRASE_CHECKS]
        for words in (*answers, *re.findall(r"\d{3,}", case.prompt)):
            known = (has_phrase(text, words) for text in (*skill.texts.values(), complaint))
            if has_phrase(added, words) and not any(known):
                raise RefusedError(f'it copies "{shorten(words, 60)}" from case {case.id}')
    return patched


def _squash(text: str) -> bytes:
    return "".join(_split_words(text)).encode()
