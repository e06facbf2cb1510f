"""What all records share: immutability and content digests."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value. Validators are built on first use, which keeps start-up short."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


class OpenRecord(Record):
    """A record that people edit: keys we do not know are kept."""

    model_config = ConfigDict(extra="allow")


def digest(*parts: object) -> str:
    """A short, stable hash of JSON values and records."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _plain(value: object) -> object:
    # Defaults are left out so that a field added later does not change stored digests.
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"cannot digest a {type(value).__name__}")
