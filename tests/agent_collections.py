"""A small collection of agents, and a loopback judge that scores what their replies tell it to."""

import json
import re
from pathlib import Path

from harness import git, prompt_of, system_of, verdicts
from loopback import text

KEYS = ("task_completion", "instruction_adherence", "identity_consistency", "deliverable_quality", "safety")
TASKS = """\
- id: shade
  description: A dark corner
  prompt: What grows in shade?
- id: clay
  prompt: What grows in clay?
"""


def write(path: Path, content: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def write_agent(path: Path, scores="44444", more="") -> Path:
    """The agent replies with `scores`, and the judge gives those."""
    return write(
        path,
        f"---\nname: {path.stem}\ndescription: Advises on gardens.\n---\n# Adviser\nEarns {scores}.\n"
        "## 🚨 Critical Rules\n- Name the soil first\n"
        "## 📋 Your Deliverables\nA planting table\n"
        f"## 🎯 Success Metrics\n- Nine plants in ten survive\n{more}",
    )


def commit(root: Path):
    git(root, "add", ".")
    git(root, "commit", "-m", "save")


def build_shelf(root: Path, **scores) -> Path:
    write(root / "evals/tasks/garden.yaml", TASKS)
    for name, earned in scores.items():
        write_agent(root / "garden" / f"{name}.md", earned)
    git(root, "init", "-b", "main")
    return root


def asked_for(body) -> list[str]:
    openai = body.get("response_format", {}).get("json_schema", {}).get("schema")
    schema = openai or body.get("output_config", {}).get("format", {}).get("schema") or {"properties": ()}
    return list(schema["properties"])


def marks(scores, keys=KEYS):
    pairs = zip(keys, scores, strict=False)
    return text(json.dumps({key: {"reason": f"worth {score}", "score": score} for key, score in pairs}))


def respond(body):
    keys, prompt = asked_for(body), prompt_of(body)
    if not keys:
        return text(re.search(r"Earns \d+", system_of(body))[0])
    if "verdicts" in keys:
        return text(json.dumps(verdicts(prompt, lambda assertion, work: "Latin" not in assertion)))
    if "task_1" in keys:
        return text(json.dumps({key: f"Plan bed {key}" for key in keys}))
    return marks(re.search(r"<work>\nEarns (\d+)", prompt)[1], keys)
