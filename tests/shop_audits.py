"""A small skill with a hand-written suite, audited through the command against a scripted model."""

import json
import re
from pathlib import Path

from click.testing import CliRunner

from agent_audit.cli.main import main
from harness import git, purpose_of, scripted
from loopback import Server, text
from skill_folders import write_tree

SKILL = """---
name: shop
description: Answers a shop's customers. Use when a customer writes in.
---
Greet with "Welcome to the shop". Say that refunds take "14 days".
Sign off with "Goodbye".
"""
RULES = {
    "greeting": ('Greet with "Welcome to the shop".', "Welcome to the shop"),
    "refund": ('Say that refunds take "14 days".', "14 days"),
    "sign-off": ('Sign off with "Goodbye".', "Goodbye"),
}
SUITE = {
    "claims": [{"id": name, "quote": quote} for name, (quote, _) in RULES.items()],
    "evals": [
        {
            "id": number,
            "claim": name,
            "prompt": f"Question about the {name}",
            "assertions": [{"text": f"Has the {name}", "check": {"kind": "contains", "value": words}}],
        }
        for number, (name, (_, words)) in enumerate(RULES.items(), 1)
    ],
}


def write_shop(parent: Path, skill: str = SKILL, suite: dict = SUITE) -> Path:
    return write_tree(parent / "shop", {"SKILL.md": skill, "refs/schemas.json": suite})


def edit(skill: Path, old: str, new: str) -> None:
    main_file = skill / "SKILL.md"
    assert old in main_file.read_text()
    main_file.write_text(main_file.read_text().replace(old, new))


def obey(body: dict):
    """Say whatever the system prompt puts in quotation marks."""
    system = "".join(str(message["content"]) for message in body["messages"] if message["role"] == "system")
    return text(" / ".join(re.findall(r'"([^"\n]+)"', system)) or "I cannot help.")


def asks_about(body: dict, name: str) -> bool:
    return f"about the {name}" in json.dumps(body["messages"][-1])


def call(*arguments: object):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def audit(path: Path, *flags: object, respond=obey, command: str = "run", model: str = "openai:scripted"):
    writer = scripted()

    def answer(body: dict):
        if purpose_of(body) in ("changes", "intent", "situation"):
            return writer(body)
        return respond(body) if callable(respond) else respond

    with Server(answer) as server:
        return call(command, path, "--model", model, "--base-url", server.openai_url, *flags)


def commit_all(folder: Path) -> None:
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Save")):
        git(folder, *arguments)
