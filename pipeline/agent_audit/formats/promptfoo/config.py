"""A promptfoo config whose tests load an agent's file into the prompt. Nothing in it is ever executed."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.promptfoo.assertions import read_assertion
from agent_audit.formats.promptfoo.files import DATA_SUFFIXES, FILE, ConfigFiles
from agent_audit.formats.promptfoo.templates import VARIABLE, fill, list_choices, read_templates
from agent_audit.formats.source import (
    Source,
    UnsupportedError,
    as_list,
    block,
    build_source,
    build_unsupported,
    check_case_count,
    name_unread,
)
from agent_audit.formats.stray_keys import find_stray_checks
from agent_audit.limits import MAX_MAIN_FILE_BYTES
from agent_audit.records.not_run import NotRun
from agent_audit.records.suite import Assertion, Case, Check
from agent_audit.skill import layout
from agent_audit.skill.frontmatter import split_frontmatter
from agent_audit.text.data import load_json_or_yaml
from agent_audit.text.read import read_text

# The agent is the system prompt, so this stands where the template had it. The template's own words are kept.
AGENT_STAND_IN = "(The agent's definition is in the system prompt.)"
_AGENT_VARIABLE = re.compile(r"(?i)agent|skill|system|persona")
_TEST_FOLDERS = ("evals", "eval", "evaluations", "tests", "test", "promptfoo")
_MORE_TESTS = ("scenarios", "extensions", "redteam")
_UNREAD = ("nunjucksFilters", "derivedMetrics")
_CHANGES_THE_TEST = ("transform", "transformVars", "postprocess", "rubricPrompt", "providerOutput", "prompts")


def is_promptfoo_config(path: Path) -> bool:
    """True by its name, so that a damaged config is reported as one; or else by its keys."""
    if path.suffix.lower() not in DATA_SUFFIXES or layout.is_folder(path):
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
    config = ConfigFiles(real, layout.find_repository(real) or beside)
    raw = config.mapping(config.load_document(real) or {}, "the top level")
    templates = read_templates(config, raw.get("prompts"))
    default = config.mapping(raw.get("defaultTest"), "defaultTest")
    tests, unread = _load_tests(config, raw.get("tests"))
    if not templates or not tests:
        raise AuditError(f"{path}: no {'tests' if templates else 'prompts'}. A config needs both. Add them.")
    cases: dict[Path, list[Case]] = {}
    notes, count = _list_unused(raw, default), 0
    unread += [
        name_unread(path.name, f"its {key} are unsupported. Run them with promptfoo.")
        for key in _MORE_TESTS
        if raw.get(key)
    ]
    for number, entry in enumerate(tests, 1):
        test = _with_defaults(config, config.mapping(entry, f"test {number}"), default, number)
        expands = not test["options"].get("disableVarExpansion")
        choices = [list_choices(config, value) if expands else [value] for value in test["vars"].values()]
        count += len(templates) * math.prod(map(len, choices))
        check_case_count(count, path)
        rows = list(itertools.product(templates, *choices))
        for row, (template, *values) in enumerate(rows, 1):
            variables = dict(zip(test["vars"], values, strict=True))
            name = f"test-{number}" + (f"-{row}" if len(rows) > 1 else "")
            if (agent := _find_agent_variable(config, template, variables)) is None:
                reason = "its prompt loads no agent file through a file:// variable. Run it with promptfoo."
                unread.append(NotRun(kind="unreadable", what=f"{path.name}: {name}", reason=reason))
                continue
            case = _build_case(config, name, test, template, variables | {agent: AGENT_STAND_IN})
            cases.setdefault(config.locate(variables[agent]), []).append(case)
    if not cases:
        raise AuditError(
            f"{path}: no test loads an agent. Give each a variable such as `agent_prompt: file://AGENT.md`, "
            "and use it in the prompt."
        )
    return [(agent, build_source(path.name, own, notes, unread)) for agent, own in cases.items()]


def _load_tests(config: ConfigFiles, entries: Any) -> tuple[list[Any], list[NotRun]]:
    """Tests from a program, a sheet or a service are counted as not read, unless there are no others."""
    tests, others = [], []
    for entry in as_list(entries):
        entry = entry["path"] if isinstance(entry, dict) and isinstance(entry.get("path"), str) else entry
        for one in config.expand(entry) if isinstance(entry, str) else [entry]:
            if isinstance(one, str) and not one.lower().endswith((*DATA_SUFFIXES, ".jsonl")):
                others.append(one.removeprefix(FILE))
            else:
                tests += as_list(config.load_data(one))
    reason = "tests are read only from YAML, JSON and JSON Lines. Convert it, or run it with promptfoo."
    if others and not tests:
        raise AuditError(f"{config.path}: {others[0]} is unsupported: {reason}")
    return tests, [name_unread(f"{config.path.name}: {name}", reason) for name in others]


def _with_defaults(
    config: ConfigFiles, test: dict[str, Any], default: dict[str, Any], number: int
) -> dict[str, Any]:
    merged = default | test
    for key in ("vars", "options"):
        merged[key] = {}
        for owner, whose in ((default, "defaultTest"), (test, f"test {number}")):
            for part in as_list(owner.get(key)):
                merged[key] |= config.mapping(part, f"{key} of {whose}")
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


def _find_agent_variable(config: ConfigFiles, template: str, variables: Mapping[str, Any]) -> str | None:
    """Of the Markdown files that the template takes in, the one that is called an agent or looks like one."""
    pages = {
        name: config.locate(value)
        for name in VARIABLE.findall(template)
        if isinstance(value := variables.get(name), str)
        and value.startswith(FILE)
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
    config: ConfigFiles, name: str, test: Mapping[str, Any], template: str, variables: Mapping[str, Any]
) -> Case:
    assertions = tuple(_read_assertions(config, test["assert"], variables))
    assertions += tuple(
        build_unsupported(key, "that key is unsupported. Move what it checks to `assert`.")
        for key in find_stray_checks(test, ("assert", "vars", "options", "metadata"))
    )
    if not assertions:
        assertions = (Assertion(text="The run succeeds", check=Check(kind="succeeds")),)
    options, prompt = test["options"], template
    try:
        whole = f"{options.get('prefix') or ''}{template}{options.get('suffix') or ''}"
        prompt = fill(config, whole, variables).strip()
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
    config: ConfigFiles, entries: list[Any], variables: Mapping[str, Any]
) -> Iterator[Assertion]:
    def load(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not value.startswith(FILE):
            return fill(config, value, variables)
        return (
            config.load_data(value)
            if value.lower().endswith(DATA_SUFFIXES)
            else config.load_text(value).strip()
        )

    for entry in (config.mapping(entry, "an assertion") for entry in entries):
        value = entry.get("value")
        # With no weight, promptfoo passes an assertion whatever it finds.
        if entry.get("weight") == 0:
            continue
        if entry.get("type") == "assert-set" and entry.get("threshold") is None:
            yield from _read_assertions(config, as_list(entry.get("assert")), variables)
            continue
        try:
            yield read_assertion(entry, [*map(load, value)] if isinstance(value, list) else load(value))
        except UnsupportedError as error:
            yield build_unsupported(f"{entry.get('type')}: {value}", f"{error}, which is unsupported.")
