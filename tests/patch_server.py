"""A skill with a buried rule, and a server whose writer can mend it."""

import json
import re

from harness import audit, prompt_of, purpose_of, scripted, system_of, wants, write_skill
from loopback import Response, text

BODY = "Write notes.\n\n- Mention apples.\n- Mention pears."
CLAIMS = [{"id": "apples", "quote": "Mention apples."}, {"id": "pears", "quote": "Mention pears."}]
_SIGNS = {
    "cases": "invite",
    "edits": "repair",
    "weakens": "harm",
    "messages": "unseen",
    "rules": "cuts",
    "opposite": "reverse",
    "rule_applies": "vet",
}


def write_fruit(folder, body=BODY, claims=CLAIMS):
    evals = [wants("apples", 1, claim="apples"), wants("pears", 2, claim="pears")]
    return write_skill(folder, body, evals=evals, claims=claims)


def audit_fruit(folder, server, *args):
    skill = write_fruit(folder, *args)
    audit(skill, server)
    return skill


def purpose(body) -> str:
    asked = body.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", ())
    return next((name for key, name in _SIGNS.items() if key in asked), None) or purpose_of(body)


def propose(*additions, **said):
    edits = [{"idea": new, "changes": [{"file": "SKILL.md", "old": "", "new": new}]} for new in additions]
    return lambda system, prompt: {"cause": "buried", "why": "It is lost in a list.", "edits": edits, **said}


def _unseen(system, prompt):
    subject = re.search(r"<user>\n(.*)", prompt)
    return {"messages": [f"fresh {n} {subject and subject[1]}" for n in range(5)]}


def serve(**overrides):
    """Each part is a function of the system text and the prompt."""
    parts = {
        **scripted().parts,
        "trial": lambda system, prompt: "pears" + " apples" * ("Never forget apples" in system),
        "repair": propose("Be careful.", "Never forget apples."),
        "harm": lambda system, prompt: {"weakens": False},
        "unseen": _unseen,
        "vet": lambda system, prompt: {"rule_applies": True, "assertion_fair": True},
        "reverse": lambda system, prompt: {"opposite": "Omit fruit."},
        "cuts": lambda system, prompt: {
            "rules": [{"n": n, "safeguard": False, "all_tested": True} for n in (1, 2)]
        },
        **overrides,
    }

    def respond(body):
        answer = parts[purpose(body)](system_of(body), prompt_of(body))
        if isinstance(answer, Response):
            return answer
        return text(answer if isinstance(answer, str) else json.dumps(answer))

    respond.parts = parts
    return respond
