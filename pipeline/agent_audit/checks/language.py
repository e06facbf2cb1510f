"""Tell which language a reply is in."""

import re
from functools import cache
from typing import Any

from agent_audit.checks.decision import Decision

_LEAST_LETTERS = 40
# Related languages, and terse or technical text, are easily confused. So another must be this much likelier.
_ODDS = 20


def name_language(text: str) -> str | None:
    """Its ISO 639 code, unless the text is too short to tell."""
    ranked = _rank(text)
    return ranked[0][0] if ranked else None


def check_language(code: str, text: str) -> Decision:
    ranked = _rank(text)
    if ranked and ranked[0][1] > _ODDS * dict(ranked).get(code, 0):
        return Decision(False, f"it is in another language ({ranked[0][0]})")
    return Decision(True, f"nothing shows another language than {code}")


def _rank(text: str) -> list[tuple[str, float]]:
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`|https?://\S+", " ", text)
    return list(_load().rank(prose)) if sum(map(str.isalpha, prose)) >= _LEAST_LETTERS else []


@cache
def _load() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
