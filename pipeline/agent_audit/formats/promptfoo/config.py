"""A promptfoo config whose tests load an agent's file into the prompt. Nothing in it is ever executed."""

import itertools
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.promptfoo.assertions import read_assertion
from agent_audit.formats.source import (
    Source,
    UnsupportedError,
    as_list,
    block,
    build_source,
    build_unsupported,
    check_case_count,
)
from agent_audit.limits import MAX_MAIN_FILE_BYTES
from agent_audit.records.suite import Assertion, Case
from agent_audit.skill import layout
from agent_audit.skill.frontmatter import split_frontmatter
from agent_audit.text.data import load_json_or_yaml
from agent_audit.text.read import read_text

# The agent is the system prompt, so this stands where the template had it. The template's own words are kept.
AGENT_STAND_IN = "(The agent's definition is in the system prompt.)"
_FILE = "file://"
_VARIABLE = re.compile(r"\{\{\s*+(\w++)\s*+\}\}")
_AGENT_VARIABLE = re.compile(r"(?i)agent|skill|system|persona")
_DATA = (".yaml", ".yml", ".json")
_NOT_TEXT = re.compile(r"(?i)\.(?:[cm]?[jt]s|py|rb|go|sh|pdf|png|jpe?g|gif|webp|mp[34]|wav)(?::[\w.]+)?$")
_TEST_FOLDERS = ("evals", "eval", "evaluations", "tests", "test", "promptfoo")
_UNREAD = ("scenarios", "extensions", "redteam", "nunjucksFilters", "derivedMetrics")
_CHANGES_THE_TEST = ("transform", "transformVars", "postprocess", "rubricPrompt", "providerOutput", "prompts")


@dataclass(frozen=True)
class _Config:
    """`root` is the folder that no `file://` may lead out of."""

    path: Path
    root: Path

    def locate(self, reference: str) -> Path:
        name = reference.removeprefix(_FILE)
        found = Path(os.path.realpath(self.path.parent / name.replace("\0", "")))
        if not found.is_relative_to(self.root):
            raise AuditError(f"{self.path}: {reference} leads outside {self.root}. Copy the file in.")
        if any(layout.is_secret(Path(part)) or part == ".git" for part in found.relative_to(self.root).parts):
            raise AuditError(f"{self.path}: {reference} may hold secrets, and is never read. Remove it.")
        return found

    def load_text(self, value: str) -> str:
        if not value.startswith(_FILE):
            return value
        if _NOT_TEXT.search(value) or "*" in value:
            raise UnsupportedError(f"{value} is not one file of plain text")
        return read_text(self.locate(value), MAX_MAIN_FILE_BYTES).strip()

    def load_data(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not value.lower().endswith(_DATA) or "*" in value:
            raise AuditError(f"{self.path}: {value} is unsupported here. Name one YAML or JSON file.")
        return load_json_or_yaml(self.locate(value))

    def mapping(self, value: Any, what: str) -> dict[str, Any]:
        value = self.load_data(value)
        if not isinstance(value, dict | None):
            raise AuditError(f"{self.path}: {what} is not a mapping. Write it as `key: value` lines.")
        return value or {}


def is_promptfoo_config(path: Path) -> bool:
    """True by its name, so that a damaged config is reported as one; or else by its keys."""
    if path.suffix.lower() not in _DATA or layout.is_folder(path):
        return False
    if path.name.lower().startswith("promptfooconfig"):
        return True
    try:
        raw = load_json_or_yaml(path)
    except AuditError:
        return False
    return isinstance(raw, dict) and "prompts" in raw and "tests" in raw


def read_promptfoo(path: Path) -> list[tuple[Path, Source]]:
    """Each agent file that the config tests, in order, with its cases. The file itself may be missing."""
    real = layout.real_path(path)
    beside = real.parent.parent if real.parent.name.lower() in _TEST_FOLDERS else real.parent
    config = _Config(real, layout.find_repository(real) or beside)
    raw = config.mapping(load_json_or_yaml(path) or {}, "the top level")
    templates = [_read_template(config, entry) for entry in as_list(raw.get("prompts"))]
    default = config.mapping(raw.get("defaultTest"), "defaultTest")
    tests = [test for entry in as_list(raw.get("tests")) for test in as_list(config.load_data(entry))]
    if not templates or not tests:
        raise AuditError(f"{path}: no {'tests' if templates else 'prompts'}. A config needs both. Add them.")
    cases: dict[Path, list[Case]] = {}
    notes, count = _list_unused(raw, default), 0
    for number, entry in enumerate(tests, 1):
        test = _with_defaults(config, config.mapping(entry, f"test {number}"), default, number)
        choices = [value if isinstance(value, list) and value else [value] for value in test["vars"].values()]
        count += len(templates) * math.prod(map(len, choices))
        check_case_count(count, path)
        rows = list(itertools.product(templates, *choices))
        for row, (template, *values) in enumerate(rows, 1):
            variables = dict(zip(test["vars"], values, strict=True))
            name = f"test-{number}" + (f"-{row}" if len(rows) > 1 else "")
            if (agent := _find_agent_variable(config, template, variables)) is None:
                notes.append(f"{name} is not run: its prompt loads no agent file through a file:// variable.")
                continue
            case = _build_case(config, name, test, template, variables | {agent: AGENT_STAND_IN})
            cases.setdefault(config.locate(variables[agent]), []).append(case)
    if not cases:
        raise AuditError(
            f"{path}: no test loads an agent. Give each a variable such as `agent_prompt: file://AGENT.md`, "
            "and use it in the prompt."
        )
    return [(agent, build_source(path.name, own, notes)) for agent, own in cases.items()]


def _read_template(config: _Config, entry: Any) -> str:
    text = entry.get("raw") or entry.get("id") if isinstance(entry, dict) else entry
    try:
        if not isinstance(text, str):
            raise UnsupportedError("a prompt is not text")
        text = config.load_text(text)
        if re.match(r"\s*(?:\[\s*\{\s*\"(?:role|content)\"|- +(?:role|content):)", text):
            raise UnsupportedError("a prompt is a list of chat messages")
    except UnsupportedError as error:
        raise AuditError(f"{config.path}: {error}, which is unsupported. Write it as one template.") from None
    return text


def _with_defaults(
    config: _Config, test: dict[str, Any], default: dict[str, Any], number: int
) -> dict[str, Any]:
    merged = default | test
    for key in ("vars", "options"):
        own = config.mapping(test.get(key), f"{key} of test {number}")
        merged[key] = config.mapping(default.get(key), f"{key} of defaultTest") | own
    inherited = [] if merged["options"].get("disableDefaultAsserts") else as_list(default.get("assert"))
    entries = [*inherited, *as_list(test.get("assert"))]
    merged["assert"] = [config.mapping(entry, f"an assertion of test {number}") for entry in entries]
    return merged


def _list_unused(raw: Mapping[str, Any], default: Mapping[str, Any]) -> list[str]:
    options = default.get("options")
    grader = options.get("provider") if isinstance(options, dict) else None
    providers = [*as_list(raw.get("providers") or raw.get("targets")), *as_list(grader)]
    names = dict.fromkeys(str(one.get("id", "?") if isinstance(one, dict) else one) for one in providers)
    notes = [f"its {key} are unsupported, and left out." for key in _UNREAD if raw.get(key)]
    if names:
        notes.append(
            f"its providers ({', '.join(names)}) are not used: --model and --judge choose the models."
        )
    return notes


def _find_agent_variable(config: _Config, template: str, variables: Mapping[str, Any]) -> str | None:
    """Of the Markdown files that the template takes in, the one that is called an agent or looks like one."""
    pages = {
        name: config.locate(value)
        for name in _VARIABLE.findall(template)
        if isinstance(value := variables.get(name), str)
        and value.startswith(_FILE)
        and value.lower().endswith(".md")
    }
    named = (name for name in pages if _AGENT_VARIABLE.search(name))
    return next(itertools.chain(named, (name for name in pages if _looks_like_agent(pages[name]))), None)


def _looks_like_agent(path: Path) -> bool:
    with suppress(AuditError):
        front = split_frontmatter(read_text(path, MAX_MAIN_FILE_BYTES), path)
        if front is not None and {"name", "description"} <= front.values.keys():
            return True
    return layout.is_main_file(path) or layout.is_named_as_agent(path)


def _build_case(
    config: _Config, name: str, test: Mapping[str, Any], template: str, variables: Mapping[str, Any]
) -> Case:
    assertions = tuple(_read_assertions(config, test["assert"], variables))
    options, prompt = test["options"], template
    try:
        whole = f"{options.get('prefix') or ''}{template}{options.get('suffix') or ''}"
        prompt = _fill(config, whole, variables).strip()
        if key := next((key for key in _CHANGES_THE_TEST if options.get(key) or test.get(key)), None):
            raise UnsupportedError(f"it sets {key}")
        if test.get("threshold") is not None:
            raise UnsupportedError("it passes on a weighted score (threshold)")
    except UnsupportedError as error:
        reason = f"{error}, which is unsupported. Run this test with promptfoo."
        assertions = block(assertions or [Assertion(text="The test can be set up")], reason)
    fields = {"id": name, "prompt": prompt, "assertions": assertions, "protocol": "promptfoo"}
    return Case.model_validate(
        fields | ({"description": str(test["description"])} if test.get("description") else {})
    )


def _read_assertions(
    config: _Config, entries: list[dict[str, Any]], variables: Mapping[str, Any]
) -> Iterator[Assertion]:
    def fill(value: Any) -> Any:
        return _fill(config, config.load_text(value), variables) if isinstance(value, str) else value

    for entry in entries:
        value = entry.get("value")
        try:
            yield read_assertion(entry, [*map(fill, value)] if isinstance(value, list) else fill(value))
        except UnsupportedError as error:
            yield build_unsupported(f"{entry.get('type')}: {value}", f"{error}, which is unsupported.")


def _fill(config: _Config, template: str, variables: Mapping[str, Any], *, nested: bool = False) -> str:
    """Only `{{ name }}` is filled in. A variable's own text may use others, one level deep."""

    def show(found: re.Match[str]) -> str:
        if nested and found[1] not in variables:
            return found[0]
        if (value := variables.get(found[1])) is None:
            raise UnsupportedError(f"it uses {found[0]} without a value")
        if not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if nested or value.startswith(_FILE):
            return config.load_text(value)
        return _fill(config, value, variables, nested=True)

    if not nested and re.search(r"\{[{%]", _VARIABLE.sub("", template)):
        raise UnsupportedError("its template has a filter or a tag")
    return _VARIABLE.sub(show, template)
