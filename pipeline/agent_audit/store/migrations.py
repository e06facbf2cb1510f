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


def _list_messages(trial: Saved) -> Saved:
    """A trial of several turns was saved as its replies alone, with no record of when its tools were called."""
    answer = trial["answer"]
    if earlier := answer.pop("earlier", None):
        last = answer.get("output") or answer.get("partial")
        turn = ({"by": "user", "text": ""},)
        messages = [one for reply in earlier for one in ({"by": "assistant", "text": reply}, *turn)]
        after = len(answer.get("tool_calls", ()))
        messages += [{"by": "assistant", "text": last, "after_calls": after}] if last else []
        answer |= {"messages": messages, "in_order": False}
    return trial


def _list_all_messages(run: Saved) -> Saved:
    for case in run.get("cases", ()):
        for trial in case.get("trials", ()):
            _list_messages(trial)
    return run


# By the name of the record's class, oldest step first. A record inside another is migrated by the outer one's step.
_STEPS: Mapping[str, tuple[Step, ...]] = {
    "Run": (_list_all_messages,),
    "Trial": (_list_messages,),
}
