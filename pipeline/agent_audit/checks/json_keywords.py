"""The JSON Schema keywords that jsonschema, left to itself, ignores, rounds or takes quadratic time over."""

from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from jsonschema import FormatChecker, ValidationError


@cache
def build_formats() -> FormatChecker:
    """A fixed list, since jsonschema's own grows with whatever else is installed."""
    formats = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
    formats.checks("date-time", ValueError)(_is_date_time)
    formats.checks("uri", ValueError)(_is_uri)
    return formats


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


def _is_uri(value: object) -> bool:
    return not isinstance(value, str) or (bool(urlsplit(value).scheme) and " " not in value)


def _check_multiple(validator: Any, step: float, value: Any, _: object) -> Iterator[ValidationError]:
    """In decimal, where 19.99 is a multiple of 0.01."""
    if validator.is_type(value, "number") and _as_written(value) % _as_written(step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _as_written(number: float) -> Fraction:
    """Raises OverflowError for infinity."""
    return Fraction(int(number)) if number == int(number) else Fraction(repr(number))


def _check_unique(_: object, wanted: bool, value: object, __: object) -> Iterator[ValidationError]:
    if wanted and isinstance(value, list) and len(set(map(_freeze, value))) < len(value):
        yield ValidationError("it has non-unique elements")


def _freeze(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _freeze(one)) for key, one in value.items())
    if isinstance(value, list):
        return tuple(map(_freeze, value))
    # To Python, true equals 1.
    return (bool, value) if isinstance(value, bool) else value


KEYWORDS = {"multipleOf": _check_multiple, "uniqueItems": _check_unique}
