"""Rank a skill's statements by how much they read like testable rules.

A small model, asked to pick rules, takes the first few statements whatever they say. So for one, code picks.
The cues are English; where they find too little, the model is asked after all.
"""

import re
from collections import Counter
from collections.abc import Sequence

from agent_audit.generate.claims import says_something
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import heading_over
from agent_audit.text.phrases import split_condition

_VERBS = (
    "add|address|answer|ask|avoid|begin|call|cite|close|confirm|convert|end|explain|finish|format|give|group|"
    "include|keep|label|limit|list|mark|mention|name|number|offer|open|put|quote|refuse|reply|report|return|"
    "round|say|show|sign|sort|start|state|suggest|tell|translate|use|warn|write|"
    "advise|apologi[sz]e|check|decline|describe|direct|invite|point|recommend|refer|remind|send|thank"
)
_CUES = (
    (3, rf"(?i)^\W*(?:then |finally,? |first,? )?(?:{_VERBS})\b"),
    (3, r"(?i)^\W*(?:never|always|do not|don['’]t|no|only)\b|\bmust\b"),
    (2, r"(?i)\b(?:never|always|should|cannot|exactly|required?|do not|don['’]t)\b"),
    (2, r"(?i)\b\d+(?:-\d+)? ?(?:words|char\w*|sentences|lines|bullets?|items|paragraphs)\b"),
    (2, r'(?i)["`][^"`\n]+["`],? not ["`]'),
    (1, r'"[^"\n]+"|`[^`\n]+`'),
    (4, r"(?s)```\w*\n[^#$].*[<\[{][a-z][\w ]+[>\]}]"),
    (-4, r"^\||✅|```(?:bash|sh|shell|console)"),
    (-4, r"(?i)\b[\w/-]+\.md\b|^you are\b"),
    (-4, r":\W*$"),
    # An example, and a statement that leans on another.
    (-6, r'^\W*"[^"]*"\W*$|^\W*\w+ \{'),
    (-5, r"(?i)\b(?:this|these|above|below)\W*$"),
)
_HEADING_CUES = (
    (2, r"(?i)format|rule|output|practice|safety|law|flags|principle|style|constraint|requirement"),
    (-3, r"(?i)when to|overview|keyword|example|tools|background|resources|reference|install"),
)
_LEAST_SCORE = 3


def rank_rules(skill: Skill, statements: Sequence[Place]) -> list[int]:
    """The numbers of the rule-like statements, best first, spread over the skill's sections."""
    scores = {
        number: score
        for number, place in enumerate(statements, 1)
        if says_something(place) and (score := _score(skill, place)) >= _LEAST_SCORE
    }
    used = Counter[tuple[str, str]]()
    for number in sorted(scores, key=lambda number: -scores[number]):
        section = statements[number - 1].file, heading_over(skill, statements[number - 1])
        scores[number] -= used[section]
        used[section] += 1
    return sorted(scores, key=lambda number: -scores[number])


def _score(skill: Skill, place: Place) -> int:
    order = split_condition(place.words)[1] if "\n" not in place.words else place.words
    literals = find_literals(place.words)
    spelt_out = any(literal.ordered or literal.checks[0].kind == "order" for literal in literals)
    score = 5 * spelt_out + sum(weight for weight, cue in _CUES if re.search(cue, order))
    # A bare fact, such as a price or a deadline, is a rule that a reply can get wrong.
    score = score or _LEAST_SCORE * bool(literals)
    if score > 0:
        score += sum(weight for weight, cue in _HEADING_CUES if re.search(cue, heading_over(skill, place)))
    return score - 2 * (len(place.words.split()) < 3) - 2 * (len(place.words) > 400)
