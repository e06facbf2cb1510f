"""Tell which language a reply is in."""

import re
from functools import cache
from typing import Any

from agent_audit.checks.decision import Decision

_LEAST_LETTERS = 40
# Related languages, and terse or technical text, are easily confused. So a language needs this chance, and to
# count as another one, it must also be this much likelier than the one that was wanted.
_LEAST_CHANCE, _ODDS = 0.3, 20


def name_language(text: str) -> str | None:
    """Its ISO 639 code, unless the text is too short or too mixed to tell."""
    ranked = _rank(text)
    return ranked[0][0] if ranked and ranked[0][1] >= _LEAST_CHANCE else None


def check_language(code: str, text: str) -> Decision:
    ranked = _rank(text)
    if ranked and ranked[0][1] >= max(_LEAST_CHANCE, _ODDS * dict(ranked).get(code, 0)):
        return Decision(False, f"it is in another language ({ranked[0][0]})")
    return Decision(True, f"nothing shows another language than {code}")


def _rank(text: str) -> list[tuple[str, float]]:
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`|https?://\S+|\b[A-Za-z]*[0-9_][A-Za-z0-9_]*", " ", text)
    return list(_load().rank(prose)) if sum(map(str.isalpha, prose)) >= _LEAST_LETTERS else []


@cache
def _load() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
