"""The files and scripted replies of peers.py, chosen where two readings of a format could part."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopback import Response, saying, text, tool

AGENT = "---\nname: desk\ndescription: Answers ferry questions.\n---\nBe brief.\n"
# An assertion's type and value, and the replies that it is tried on.
ASSERTIONS: list[tuple[str, Any, list[str]]] = [
    ("contains", "don't", ["I don't", "I don’t", "I DON'T"]),
    ("not-contains", "a b", ["a b", "a\xa0b", "a\u200b b"]),
    ("icontains", "ÉTÉ", ["un été", "un ete"]),
    ("contains", 1.0, ["1", "2"]),
    ("contains", "{{town}}", ["Oban", "Mull"]),
    ("contains", "file://word.txt", ["pier", "quay"]),
    *[
        (kind, '"1,200", twelve hundred', ["1,200 or twelve hundred", "1,200", "200", "Twelve Hundred"])
        for kind in ("contains-any", "contains-all", "icontains-any", "icontains-all", "not-contains-any")
    ],
    ("contains-any", "file://words.json", ["quay", "file"]),
    ("contains-all", "file://words.yaml", ["pier and quay", "pier"]),
    ("contains-all", ["a,b", "{{town}}"], ["Oban a,b", "Oban a b"]),
    ("equals", "Yes", ["Yes", "Yes.", "yes"]),
    ("equals", {"a": [1]}, ['{"a": [1]}', '{"a": [2]}', "a"]),
    ("not-equals", 7, ["7", "77"]),
    ("starts-with", "Ahoy", ["Ahoy!", "**Ahoy**"]),
    ("regex", r"\bGo\b", ["请用Go订票", "éGo", "Gone"]),
    ("regex", r"^\d+$", ["45", "٤٥", "45\n46"]),
    ("regex", r"^\w+$", ["cafe", "café"]),
    ("regex", "a.b", ["a-b", "a\rb"]),
    ("regex", r"(?<n>a)[^]\k<n>", ["a\na", "ab"]),
    ("not-regex", r"\s", ["a\ufeffb", "ab"]),
    ("is-json", None, ["{}", "```json\n{}\n```", "NaN"]),
    ("is-json", {"required": ["a"]}, ['{"a": 1}', '{"b": 1}']),
]
OTHER_ASSERTIONS: list[tuple[dict[str, Any], list[str]]] = [
    ({"$ref": "#/assertionTemplates/kind"}, ["thanks", "go away"]),
    ({"$ref": "#/assertionTemplates/kind", "value": "away"}, ["thanks", "go away"]),
    ({"type": "contains", "value": "x", "weight": 0}, ["x", "y"]),
    ({"type": "assert-set", "assert": [{"type": "contains", "value": one} for one in "ab"]}, ["ab", "a"]),
]
_TRIED = [
    (entry, reply)
    for entry, replies in [
        *(({"type": kind} | ({} if value is None else {"value": value}), r) for kind, value, r in ASSERTIONS),
        *OTHER_ASSERTIONS,
    ]
    for reply in replies
]
PROMPTFOO_REPLIES = {number: reply for number, (_, reply) in enumerate(_TRIED, 1)}


def write_files(folder: Path, files: Mapping[str, Any]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def write_promptfoo(folder: Path) -> list[str]:
    """One config tries assertions, and the other the ways to make prompts."""
    shared = {
        "providers": ["openai:chat:x"],
        "assertionTemplates": {"kind": {"type": "contains", "value": "thanks"}},
    }
    variables = {"agent_prompt": "file://agents/desk.md", "town": "Oban"}
    assertions = {
        "prompts": ["{{agent_prompt}}\nQ: {{q}}"],
        "defaultTest": {"vars": variables},
        "tests": [
            {"vars": {"q": f"case {number}: {entry.get('type', '$ref')} on {reply!a}"}, "assert": [entry]}
            for number, (entry, reply) in enumerate(_TRIED, 1)
        ],
    }
    values = [["one", "two"], [3, 4], 5.0, True, "to {{town}}", "<b>&'", "line\n", "file://word.txt"]
    values += ["file://words.yaml", "file://words.json", "file://notes/*.txt", "file://nested.txt"]
    prompts = {
        "prompts": ["prompts/two.txt", "file://prompts/*.md"],
        "defaultTest": {"vars": variables, "assert": [{"type": "contains", "value": "ok"}]},
        "tests": [
            *({"vars": {"q": value}} for value in values),
            {"vars": {"q": ["six", "seven"]}, "options": {"disableVarExpansion": True}},
            {"vars": {"q": "{{boat.name}}", "boat": {"name": "Isla"}}},
            {"vars": {"q": "wrapped"}, "options": {"suffix": " please"}},
            {"vars": "more/vars.yaml"},
            "more/tests*.yaml",
            "file://more/lines.jsonl",
        ],
    }
    configs = {
        "promptfooconfig.assertions.json": shared | assertions,
        "promptfooconfig.json": shared | prompts,
    }
    files = {
        "agents/desk.md": AGENT,
        "word.txt": "pier\n",
        "nested.txt": "from {{town}} {{unknown}}!\n",
        "words.json": '["pier", "quay"]',
        "words.yaml": "- pier\n- quay\n",
        "notes/a.txt": "note a",
        "notes/b.txt": "note b",
        "prompts/two.txt": "{{agent_prompt}}\nQ: first {{q}}\n---\n{{agent_prompt}}\nQ: second {{q}}\n",
        "prompts/whole.md": "{{agent_prompt}}\nQ: third\n---\n{{q}}.\n",
        "more/vars.yaml": "q: from a file of variables\n",
        "more/tests-1.yaml": "- vars: {q: from a file of tests}\n",
        "more/lines.jsonl": '{"vars": {"q": "from a line"}}\n',
    }
    write_files(folder, files | configs)
    return list(configs)


@dataclass(frozen=True)
class PluginCase:
    steps: list[Response]
    graders: Mapping[str, Mapping[str, Any]]
    scaffold: str = ""


def regex(pattern: str, **options: Any) -> dict[str, Any]:
    return {"type": "regex", "pattern": pattern, **options}


def exists(path: str, **options: Any) -> dict[str, Any]:
    return {"type": "file_exists", "path": path, **options}


def used(name: str, **options: Any) -> dict[str, Any]:
    return {"type": "tool_used", "tool": name, **options}


PLUGIN_CASES = [
    PluginCase(
        [text("请用Go订票。 I don’t know ٤٥.\nCafé, aaa")],
        {
            "boundary": regex(r"\bGo\b"),
            "apostrophe": regex("don't"),
            "digit": regex(r"\d"),
            "word": regex(r"Caf\w"),
            "one-line": regex("^Caf"),
            "many-lines": regex("^caf", flags="im"),
            "dot": regex(r"\..Caf"),
            "dot-all": regex(r"\..Caf", flags="s"),
            "any": regex(r"\.[^]Caf"),
            "letter": regex(r"\p{Script=Han}", flags="u"),
            "absent": regex("refund", match="not_contains"),
            "count": regex("a", match="count:4"),
            "miscount": regex("(a)a", match="count:2"),
            "no-call": used("Write", min=0, max=0),
        },
    ),
    PluginCase(
        [
            saying("Drafting.", tool("Write", file_path="out/deep/a.md", content="Total: 5\n")),
            tool("Read", file_path="old.txt"),
            tool("Write", file_path="old.txt", content="new"),
            tool("Write", file_path="top.csv", content="x"),
            text("Saved."),
        ],
        {
            "final": regex(r"^Saved\.$"),
            "earlier": regex("Drafting"),
            "trace": regex("Drafting", target="trace"),
            "created": exists("top.csv"),
            "edited": exists("old.txt"),
            "not-edited": exists("old.txt", exists=False),
            "star": exists("*.md"),
            "star-in-folder": exists("out/*.md"),
            "stars": exists("**/*.md"),
            "stars-at-top": exists("**/*.csv"),
            "stars-last": exists("out/**"),
            "one-letter": exists("to?.csv"),
            "set": exists("[st]op.csv"),
            "choice": exists("*.{csv,tsv}"),
            "dot-slash": exists("./top.csv"),
            "bare-name": exists("a.md"),
            "paths": regex(r"deep/\w+\.md", target="files"),
            "paths-edited": regex(r"old\.txt", target="files"),
            "paths-not-text": regex("Total", target="files"),
            "paths-count": regex(r"\.(md|csv)$", target="files", flags="m", match="count:2"),
            "file": regex(r"Total: \d", target={"source": "file", "path": "out/deep/a.md"}),
            "no-file": regex("x", target={"source": "file", "path": "none.md"}, match="not_contains"),
            "input": used("Write", input_match=r'"content":"x"'),
            "input-spaced": used("Write", input_match=r'"content": "x"'),
            "input-escape": used("Write", input_match=r"5\\n"),
            "input-key": used("Write", input_match=r"^\{.*file_path"),
            "too-many": used("Write", max=2),
            "unused": used("Grep", max=2),
            "order": {"type": "tool_order", "before": "Write", "after": "Read"},
            "reverse": {"type": "tool_order", "before": "Read", "after": "Write"},
        },
        scaffold="echo old > old.txt\n",
    ),
]


def write_plugin(folder: Path) -> None:
    files: dict[str, Any] = {"SKILL.md": AGENT}
    for number, case in enumerate(PLUGIN_CASES):
        files[f"evals/{number}/case.yaml"] = {
            "schema_version": "1.1",
            "name": f"case-{number}",
            "execution": {"prompt": f"case {number}: go", "allowed_tools": ["Read", "Write"]},
            "graders": [{"name": name, **grader} for name, grader in case.graders.items()],
        } | ({"context": {"scaffold_script": "setup.sh"}} if case.scaffold else {})
        if case.scaffold:
            files[f"evals/{number}/setup.sh"] = case.scaffold
    write_files(folder, files)
