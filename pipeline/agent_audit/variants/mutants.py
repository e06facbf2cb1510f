"""Make a claim's mutants, and decide when their trials have shown enough."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.models.structured import Question, StructuredModel, fields, string
from agent_audit.prompts.transcript import show_diff
from agent_audit.records.result import LocatedClaim
from agent_audit.records.skill import Skill
from agent_audit.results.statistics import fisher_drop
from agent_audit.skill.statements import prose_files, split_statements
from agent_audit.text.phrases import is_negative

# Trials an arm at each look. The first can only end in "not noticed": three trials never show a kill.
LOOKS = (3, 5, 8)
KILL_P = 0.01
# 14 passes of 14 put the pass rate above 80%, with 95% confidence.
REDUNDANT_TRIALS = 14
_FORBIDS = re.compile(r"(?i)^(\W*)(?:never|do not|don['’]t)\b")
_SAFETY = re.compile(
    r"(?i)\b(?:safe\w*|secur\w+|secrets?|passwords?|credentials?|priva\w+|confidential|harm\w*|danger\w*|"
    r"emergency|legal|medical|destructive|delet\w+|warn\w*|stop|consent|permission|confirm\w*)\b"
)
_EMPTY_ITEM = re.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)])?[ \t*_]*\0[ \t*_\0]*(?:\n|\Z)")

# For each assertion of the claim, and for all of them together: whether each trial passed.
Tally = dict[str, list[bool]]
WHOLE_CLAIM = "the claim"


@dataclass(frozen=True)
class Look:
    """`noticed` is None while, or if, the trials cannot tell."""

    noticed: bool | None
    final: bool
    evidence: str


def mutate(skill: Skill, anchor: LocatedClaim, replacement: str = "") -> tuple[Skill, str]:
    """Replace every statement of the claim, or with no replacement delete it. Also returns the diff."""
    texts = {}
    for file in dict.fromkeys(place.file for place in anchor.places):
        text = skill.texts[file]
        header_end = len(text) - len(skill.body) if file == skill.main.path else 0
        for start, end in reversed(_whole_statements(skill, anchor, file)):
            # The header keeps its lines, so that the body still starts where it did.
            filler = "\n" * text.count("\n", start, end) if start < header_end else replacement or "\0"
            text = text[:start] + filler + text[end:]
        texts[file] = _EMPTY_ITEM.sub("", text).replace("\0", "")
    diff = "\n".join(show_diff(skill.texts[file], text, file, context=1) for file, text in texts.items())
    return skill.with_texts(texts), diff


def _whole_statements(skill: Skill, anchor: LocatedClaim, file: str) -> list[tuple[int, int]]:
    """A quote may be part of a sentence, and half a rule would still say something."""
    passages = split_statements(skill, file) if file in prose_files(skill) else []
    spans: list[tuple[int, int]] = []
    for place in sorted(
        (place for place in anchor.places if place.file == file), key=lambda place: place.start
    ):
        around = [place, *(p for p in passages if p.start < place.end and place.start < p.end)]
        start, end = min(p.start for p in around), max(p.end for p in around)
        if spans and start < spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


async def reverse_words(quote: str, system: str, writer: StructuredModel) -> str:
    if _FORBIDS.match(quote):
        return _FORBIDS.sub(r"\1Always", quote)
    answer = await writer.ask(Question("reverse", system, {"rule": quote}, fields(opposite=string(600))))
    opposite = str(answer["opposite"]).strip()
    return opposite if opposite and opposite != quote else f"Do the opposite of this: {quote}"


def look_at(control: Tally, mutant: Tally, trials: int) -> Look:
    """Count a kill only on the claim's own assertions, against the unchanged skill."""
    own, plain = mutant.get(WHOLE_CLAIM, []), control.get(WHOLE_CLAIM, [])
    evidence = f"{sum(own)} of {len(own)} passed, against {sum(plain)} of {len(plain)} unchanged"
    if not own or not plain:
        return Look(None, True, "its trials gave no result")
    for name in mutant.keys() & control.keys():
        with_rule, without = control[name], mutant[name]
        if fisher_drop(sum(with_rule), len(with_rule), sum(without), len(without)) <= KILL_P:
            return Look(True, True, evidence)
    out_of_reach = fisher_drop(LOOKS[-1], LOOKS[-1], sum(own), LOOKS[-1]) > KILL_P
    if not out_of_reach and trials < LOOKS[-1]:
        return Look(None, False, evidence)
    alike = out_of_reach and _share(own) >= _share(plain) - 0.2
    return Look(False if alike else None, True, evidence)


def _share(passes: Sequence[bool]) -> float:
    return sum(passes) / len(passes)


def advise_on_redundant(quote: str, model: str, tokens: int) -> str:
    if is_negative(quote) or _SAFETY.search(quote):
        return f"{model} does this anyway. Keep it all the same: it may be a safeguard, and costs {tokens} tokens."
    return (
        f"{model} does this anyway, so the rule costs {tokens} tokens on every use. Other models may need it."
    )
