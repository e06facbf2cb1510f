"""YAML as plain JSON values, built from the parser's events so that limits apply before anything expands.

Scalars follow YAML 1.2: `no`, `12:30`, `007` and dates stay text, as their authors meant.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from agent_audit.limits import MAX_NESTING, MAX_YAML_ALIAS_CHARS, MAX_YAML_ALIAS_VALUES

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?|[1-9][0-9]*[eE][-+]?[0-9]+)")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING}"
_QUOTE_IT = "Check the indentation, and put quotes around a value that holds `: ` or starts with a symbol."


class YamlError(Exception):
    """Bad YAML, at a line and column counted from 1."""

    def __init__(self, line: int, column: int, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.line, self.column = line, column


class YamlLimitError(YamlError):
    """YAML that is past a limit, and must not be read in any other way either."""


def parse_yaml(text: str, *, typed: bool = True) -> Any:
    """The one document in `text`, or None if it is empty. Without `typed`, every scalar stays text."""
    if found := _FORBIDDEN.search(text):
        at = found.start()
        cause = f"control character U+{ord(found[0]):04X}"
        raise YamlError(text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at), cause, "Remove it.")
    try:
        return _Builder(yaml.parse(text, Loader=_PARSER), typed).build_document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from error


def _explain(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    unclosed = "quoted scalar" in (error.context or "") and "escape" not in (error.problem or "")
    mark = error.context_mark if unclosed else error.problem_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    if "nesting depth" in (error.problem or ""):
        return YamlLimitError(line, column, _TOO_DEEP, "Flatten it.")
    if unclosed:
        return YamlError(line, column, "this quote is never closed", "Add the closing quote.")
    if re.match(r" *\t", "".join(text.split("\n")[line - 1 : line])):
        return YamlError(line, column, "a tab in the indentation, which YAML forbids", "Indent with spaces.")
    return YamlError(line, column, f"not valid YAML ({error.problem})", _QUOTE_IT)


def _fault(event: yaml.Event, cause: str, remedy: str, kind: type[YamlError] = YamlError) -> YamlError:
    mark = event.start_mark
    return kind(mark.line + 1 if mark else 1, mark.column + 1 if mark else 1, cause, remedy)


@dataclass(frozen=True)
class _Built:
    """A value with the size that it has once every alias in it is expanded."""

    value: Any
    values: int = 1
    chars: int = 0
    depth: int = 0


@dataclass
class _Builder:
    events: Iterator[yaml.Event]
    typed: bool
    anchors: dict[str, _Built] = field(default_factory=dict)
    alias_values: int = 0
    alias_chars: int = 0

    def build_document(self) -> Any:
        document = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self._build(event, 0).value
                if document is None:
                    document = value
                elif value not in (None, ""):
                    raise _fault(event, "a second YAML document", "Remove the --- line above it.")
        return document

    def _build(self, event: yaml.Event, depth: int) -> _Built:
        if isinstance(event, yaml.AliasEvent):
            return self._expand(event, depth)
        tag = getattr(event, "tag", None)
        if tag is not None and tag not in _CORE_TAGS:
            raise _fault(event, f"the YAML tag {tag} is not supported", "Put quotes around the value.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = not self.typed or (tag.endswith(":str") if tag else event.style)
            built = _Built(event.value if is_text else _convert(event.value), chars=len(event.value))
        else:
            _check_depth(event, depth + 1)
            built = self._build_collection(isinstance(event, yaml.MappingStartEvent), depth + 1)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = built
        return built

    def _build_collection(self, is_mapping: bool, depth: int) -> _Built:
        children: list[_Built] = []
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if not is_mapping:
                children.append(self._build(event, depth))
                continue
            if not isinstance(event, yaml.ScalarEvent):
                raise _fault(event, "a key that is not plain text", "Put quotes around the value.")
            if event.value in own:
                raise _fault(event, f"duplicate key {event.value!r}", "Keep one of the two.")
            child = self._build(next(self.events), depth)
            children += [_Built(None, chars=len(event.value)), child]
            if event.value == "<<" and not event.style:
                for source in reversed(child.value) if isinstance(child.value, list) else [child.value]:
                    if not isinstance(source, dict):
                        raise _fault(event, "<< merges something that is not a map", "Point it at a map.")
                    merged |= source
            else:
                own[event.value] = child.value
        return _Built(
            merged | own if is_mapping else [child.value for child in children],
            values=1 + sum(child.values for child in children),
            chars=sum(child.chars for child in children),
            depth=1 + max((child.depth for child in children), default=0),
        )

    def _expand(self, event: yaml.AliasEvent, depth: int) -> _Built:
        built = self.anchors.get(event.anchor or "")
        if built is None:
            cause = f"the alias *{event.anchor} names no finished anchor above it"
            raise _fault(event, cause, "Put quotes around a value that starts with *.")
        _check_depth(event, depth + built.depth)
        self.alias_values += built.values
        self.alias_chars += built.chars
        if self.alias_values > MAX_YAML_ALIAS_VALUES or self.alias_chars > MAX_YAML_ALIAS_CHARS:
            cause = (
                f"YAML aliases expand past the limit of {MAX_YAML_ALIAS_VALUES:,} values "
                f"or {MAX_YAML_ALIAS_CHARS:,} characters"
            )
            raise _fault(event, cause, "Use fewer aliases inside aliases.", YamlLimitError)
        return built


def _check_depth(event: yaml.Event, depth: int) -> None:
    if depth > MAX_NESTING:
        raise _fault(event, _TOO_DEEP, "Flatten it.", YamlLimitError)


def _convert(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text
