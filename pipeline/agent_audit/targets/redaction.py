"""Keep the values of variables out of what a program says."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|pwd|auth|credential|(?<![a-z])pin(?![a-z])")
# A shorter value, such as DEBUG's 1, also turns up in replies by chance.
_DISTINCTIVE_CHARS = 8


class Redactor:
    """Puts `[NAME]` for a value. A short one is hidden only as a whole word, and only under a secret's name."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        for name, given in variables.items():
            value = given.strip()
            if value and (len(value) >= _DISTINCTIVE_CHARS or _SECRET_NAME.search(name)):
                escaped = (json.dumps(value)[1:-1], repr(value)[1:-1], quote(value, "", errors="replace"))
                self._names |= dict.fromkeys((value, *escaped), name)
        self._pattern = "|".join(
            re.escape(form) if len(form) >= _DISTINCTIVE_CHARS else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in sorted(self._names, key=len, reverse=True)
        )

    def hide(self, text: str) -> str:
        return (
            re.sub(self._pattern, lambda found: f"[{self._names[found[0]]}]", text) if self._names else text
        )
