"""The `mocks/<server>/<tool>.md` files of `claude plugin eval`, as stand-ins."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_audit.checks.js_regex import translate
from agent_audit.errors import AuditError
from agent_audit.formats import source
from agent_audit.formats.plugin_eval.pages import read_page
from agent_audit.records.services import McpTool, Servers, ToolReply, name_tool
from agent_audit.records.suite import Assertion
from agent_audit.skill import layout
from agent_audit.skill.manifest import Manifest
from agent_audit.store.stand_ins import find_server_flaws
from agent_audit.text.data import load_json
from agent_audit.text.read import read_text

_KEYS = ("type", "expect", "error", "tools", "abort_when")
_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_FILE = re.compile(r"\{\{ *file: *((?:[^{}]|\{input\.[^{}]+\})+?) *\}\}")
_INPUT = re.compile(r"\{input\.([^{}]+)\}")
_REGEX = re.compile(r"(?s)/(.+)/([a-z]*)")
_MAX_FILLINGS = 2000


@dataclass
class Mocks:
    """`guards` fail a case whose call breaks a mock's `expect`."""

    servers: Servers = field(default_factory=dict)
    guards: list[Assertion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_mocks(case: Path, root: Path, plugin: Manifest) -> Mocks:
    """Those of the tests at `root`, replaced file by file by those nearer to the case."""
    files: dict[str, dict[str, Path]] = {}
    for up in (up for up in (*reversed(case.parents), case) if up.is_relative_to(root)):
        for server in layout.list_folder(up / "mocks") if layout.is_folder(up / "mocks") else ():
            if layout.is_folder(server) and not server.name.startswith(".") and not layout.is_litter(server):
                listed = source.list_files(source.require_inside(server, root), "*.md", "_tools.json")
                files.setdefault(server.name, {}).update({path.name: path for path in listed})
    mocks, declared = Mocks(), plugin.list_servers() if files else ()
    for name, paths in files.items():
        _add_server(mocks, f"plugin_{plugin.name}_{name}" if name in declared else name, paths, root)
    if flaw := next(find_server_flaws(mocks.servers, "mocks"), None):
        raise AuditError(f"{case}: {flaw}")
    return mocks


def _add_server(mocks: Mocks, server: str, paths: Mapping[str, Path], root: Path) -> None:
    real = _read_tool_list(paths.get("_tools.json"))
    replies: dict[str, Sequence[ToolReply]] = {}
    # A tool's own file outranks _server.md.
    for path in sorted(paths.values(), key=lambda path: path.name != "_server.md"):
        if path.suffix != ".md" or path.stem.lower() == "readme":
            continue
        header, body = read_page(path)
        if unknown := sorted(header.keys() - _KEYS):
            raise AuditError(f"{path}: a mock has no key {unknown[0]!r}. Use one of {', '.join(_KEYS)}.")
        tools = source.as_list(header.get("tools")) if path.name == "_server.md" else [path.stem]
        if header.get("type") == "agent":
            mocks.notes.append(
                "a mock of `type: agent` gives no reply here. Write its reply as the file's body."
            )
            replies |= dict.fromkeys(map(str, tools), ())
            continue
        guard = _read_guard(header.get("expect"), path)
        fails = header.get("error") is True
        replies[path.stem] = [
            ToolReply(match=m, text=t, error=fails) for m, t in _fill_files(body, path, root)
        ]
        if guard:
            breach = f"The input of {name_tool(server, path.stem)} is not what its mock expects"
            rejections = [
                ToolReply(match={name: {"not": wanted}}, text=f"{breach}: {name}", error=True)
                for name, wanted in guard.items()
            ]
            replies[path.stem] = [*rejections, *replies[path.stem]]
            text = f"Calls {path.stem} only with the expected {', '.join(guard)}"
            mocks.guards.append(source.build_checked(text, kind="not_contains", value=breach, source="trace"))
    if replies:
        mocks.servers[server] = {
            tool: McpTool(**real.get(tool, {}), replies=tuple(own)) for tool, own in replies.items()
        }


def _read_tool_list(path: Path | None) -> dict[str, dict[str, Any]]:
    saved = load_json(path) if path else {"tools": []}
    try:
        return {
            tool["name"]: {
                "description": str(tool.get("description") or ""),
                "input_schema": dict(tool.get("inputSchema") or {}),
            }
            for tool in saved.get("result", saved)["tools"]
        }
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise AuditError(f'{path}: unknown shape. Save a tools/list response: {{"tools": [...]}}.') from error


def _read_guard(expect: Any, path: Path) -> dict[str, Any]:
    """A JSON Schema for each dotted path."""
    if not isinstance(expect, dict | None):
        raise AuditError(f"{path}: `expect` must map each field to a type, a /regex/, a value or a list.")

    def read(wanted: Any) -> dict[str, Any]:
        if isinstance(wanted, str) and wanted in _TYPES:
            return {"type": wanted}
        if isinstance(wanted, str) and (found := _REGEX.fullmatch(wanted)):
            return {"type": "string", "pattern": "(?i)" * ("i" in found[2]) + translate(found[1], found[2])}
        return {"enum": wanted if isinstance(wanted, list) else [wanted]}

    return {str(name): read(wanted) for name, wanted in (expect or {}).items()}


def _fill_files(body: str, mock: Path, root: Path) -> list[tuple[dict[str, Any], str]]:
    """The body with its {{file:...}} put in, once for each choice of files, with the input that chooses them."""
    fillings: list[tuple[dict[str, str], str]] = [({}, "")]
    for number, piece in enumerate(_FILE.split(body)):
        choices = _list_fixtures(piece, mock, root) if number % 2 else [({}, piece)]
        fillings = [
            (match | more, text + added)
            for match, text in fillings
            for more, added in choices
            if match | more == more | match
        ]
        if len(fillings) > _MAX_FILLINGS:
            raise AuditError(f"{mock}: its fixtures make over {_MAX_FILLINGS:,} replies. Use fewer.")
    return [({name: _spell(value) for name, value in match.items()}, text) for match, text in fillings]


def _list_fixtures(template: str, mock: Path, root: Path) -> list[tuple[dict[str, str], str]]:
    pieces = _INPUT.split(template.removeprefix("./"))
    if template.startswith("/") or ".." in Path(template).parts:
        raise AuditError(f"{mock}: {template} is outside the mock's folder. Move it there.")
    pattern = re.compile("([^/]+)".join(map(re.escape, pieces[::2])))
    named = (
        (path, pattern.fullmatch(path.relative_to(mock.parent).as_posix())) for path in mock.parent.rglob("*")
    )
    choices = [
        (dict(zip(pieces[1::2], found.groups(), strict=True)), read_text(source.require_inside(path, root)))
        for path, found in sorted(named, key=lambda pair: pair[0])
        if found and layout.is_file(path) and not layout.is_secret(path)
    ]
    if not choices:
        raise AuditError(f"{mock}: no file is {template}. Add it beside the mock.")
    return choices


def _spell(name: str) -> dict[str, Any]:
    """A file's name stands for a number as well as for text."""
    return {"enum": [name, *([int(name)] if name.isdecimal() else [])]}
