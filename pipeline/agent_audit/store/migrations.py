"""Every allowance for files that an earlier release saved. Each is applied as the file is read.

A step takes the parsed JSON object of one kind of record, and returns it in today's shape. It must leave alone
an object that has that shape already.
"""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

Saved = dict[str, Any]
Step = Callable[[Saved], Saved]


def migrate(kind: type[BaseModel], raw: Any) -> Any:
    """`raw` as today's code would have saved it. What is damaged is left for validation to describe."""
    if not isinstance(raw, dict):
        return raw
    for step in _STEPS.get(kind.__name__, ()):
        try:
            raw = step(raw)
        except (AttributeError, LookupError, TypeError):
            break
    return raw


# By the name of the record's class, oldest step first. A record inside another is migrated by the outer one's step.
_STEPS: Mapping[str, tuple[Step, ...]] = {}
