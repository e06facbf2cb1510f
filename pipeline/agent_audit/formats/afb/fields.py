"""What Agent Fitness Bench's files share: a size limit, JavaScript's numbers, and errors that name a place."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from agent_audit.errors import AuditError
from agent_audit.limits import MIB
from agent_audit.text.data import load_json
from agent_audit.text.phrases import find_nearest, shorten

MAX_BYTES = 8 * MIB
MAX_MS = 3_600_000

# JavaScript has one kind of number, so 3.0 is an integer there.
Whole = Annotated[int, BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)]


class Fields(BaseModel):
    """One JSON object, with no conversion between types."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)


Shape = TypeVar("Shape", bound=Fields)


def load_object(path: Path) -> dict[str, Any]:
    raw = load_json(path, MAX_BYTES)
    if not isinstance(raw, dict):
        raise AuditError(f'{path}: the top level must be an object such as {{"version": "AFB-...", ...}}.')
    return raw


def parse_fields(shape: type[Shape], raw: object, path: Path, place: str = "") -> Shape:
    """An error never repeats a value, which may be a key put in the wrong field."""
    try:
        return shape.model_validate(raw)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key is also a missing one, and the misspelling is the more useful half.
        first = next((one for one in problems if one["type"] == "extra_forbidden"), problems[0])
        steps = (f"[{step}]" if isinstance(step, int) else f".{shorten(step, 60)}" for step in first["loc"])
        where = (place + "".join(steps)).lstrip(".")
        if first["type"] == "extra_forbidden":
            missing = [str(one["loc"][-1]) for one in problems if one["type"] == "missing"]
            meant = find_nearest(str(first["loc"][-1]), [*missing, *shape.model_fields])
            cause = "is not a known key. " + (f'Did you mean "{meant}"?' if meant else "Remove it.")
        elif first["type"] == "missing":
            cause = "is missing. Add it."
        elif first["type"] == "value_error":
            cause = str(first["ctx"]["error"])
        elif first["type"] == "model_type":
            cause = "should be an object. Put its fields in {braces}."
        else:
            cause = f"is not valid ({first['msg'].replace(' after validation', '')}). Correct it."
        raise AuditError(f"{path}: {where} {cause}") from None


def require_unique(ids: list[str], path: Path, place: str) -> None:
    seen: set[str] = set()
    for index, name in enumerate(ids):
        if name in seen:
            raise AuditError(f"{path}: {place}[{index}].id is {name!r}, which is used already. Rename one.")
        seen.add(name)
