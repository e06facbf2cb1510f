"""Agent Fitness Bench's digests: SHA-256 of compact, key-sorted JSON, spelt as JavaScript spells it."""

import hashlib
import json
from decimal import Decimal


def sha256(value: object) -> str:
    return "sha256:" + hashlib.sha256(canonical(value).encode(errors="replace")).hexdigest()


def canonical(value: object) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float):
        return _spell_number(value)
    return json.dumps(value, ensure_ascii=False)


def plain_number(number: float) -> float:
    """A whole number as an int, so that it is written `1` and not `1.0`."""
    return int(number) if number == int(number) else number


def _spell_number(number: float) -> str:
    # Both languages pick the same shortest digits, but switch to an exponent at different sizes.
    if number == 0:
        return "0"
    return format(Decimal(repr(number)).normalize(), "f" if 1e-6 <= abs(number) < 1e21 else "e")
