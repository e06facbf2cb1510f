"""Logs in Claude Code's format, made row by row, and a judge that marks rules in them."""

import json
import re

from harness import prompt_of
from loopback import text
from patch_server import BODY


def row(kind, content, **fields):
    return {"type": kind, "cwd": "/home/ada/shop", "message": {"role": kind, "content": content}, **fields}


def load(body=BODY, name="notes"):
    said = f"Base directory for this skill: /home/ada/.claude/skills/{name}\n\n{body}"
    return [*call("Skill", f"Launching skill: {name}", skill=f"kit:{name}"), row("user", said, isMeta=True)]


def call(name, result, /, failed=False, **given):
    answer = {"type": "tool_result", "tool_use_id": "call", "content": result, "is_error": failed}
    return [
        row("assistant", [{"type": "tool_use", "id": "call", "name": name, "input": given}]),
        row("user", [answer]),
    ]


def use(reply, request="Write a note on my orchard", body=BODY):
    return [row("user", request), *load(body), row("assistant", [{"type": "text", "text": reply}])]


def write_log(path, rows, end=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in rows) + end, encoding="utf-8")
    return path


def mark_fruit(body):
    """A rule is kept if the last reply names its fruit."""
    conversation, _, rules = prompt_of(body).rpartition("</conversation>")
    reply = conversation.rpartition("[Assistant]\n")[2].split("\n")[0]
    marks = [
        {"n": int(n), "quote": reply, "reason": "As seen.", "mark": "kept" if fruit in reply else "broken"}
        for n, fruit in re.findall(r"(?m)^(\d+)\. Mention (\w+)", rules)
    ]
    return text(json.dumps({"marks": marks}))
