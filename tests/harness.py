"""What most pipeline tests need: a skill on disk, the command, and a scripted model behind a real client."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from agent_audit.cli.main import main
from agent_audit.skill.edit_facts import plainly_differ
from loopback import Response, Server, text

ROOT = Path(__file__).parent.parent
TICKET = ROOT / "tests" / "fixtures" / "ticket-reply"
MESSAGES = {
    "refund": "I want a refund for my bike",
    "brake": "my brake has a problem",
    "discount": "any chance of a deal?",
}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def summary(self):
        return json.loads(self.out)

    def saved(self, name):
        return json.loads(Path(self.summary["run_dir"], name).read_text(encoding="utf-8"))

    @property
    def evals(self):
        return self.saved(f"evals-{self.summary['run_dir'].rpartition('-')[2]}.json")


def cli(*arguments, stdin=None, env=None) -> Outcome:
    result = CliRunner().invoke(main, [*map(str, arguments)], input=stdin, env=env, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def via(server: Server, model="fake"):
    return ("--model", f"openai:{model}", "--base-url", server.openai_url)


def audit(skill, server, *flags, **options) -> Outcome:
    return cli("run", skill, *via(server), "--json", *flags, **options)


def copy_ticket(folder: Path) -> Path:
    return Path(shutil.copytree(TICKET, folder / "ticket-reply"))


def write_skill(
    folder: Path, body: str, *, name="notes", description="Writes notes.", evals=None, **suite
) -> Path:
    skill = folder / name
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text(
        f"---\nname: {name}\ndescription: {description}\n---\n{body}\n", encoding="utf-8"
    )
    if evals is not None:
        save_suite(skill, {"skill_name": name, **suite, "evals": evals})
    return skill


def load_suite(skill: Path):
    return json.loads((skill / "refs" / "schemas.json").read_text(encoding="utf-8"))


def save_suite(skill: Path, suite):
    (skill / "refs").mkdir(exist_ok=True)
    (skill / "refs" / "schemas.json").write_text(json.dumps(suite), encoding="utf-8")


def edit(skill: Path, old: str, new: str):
    main_file = skill / "SKILL.md"
    content = main_file.read_text(encoding="utf-8")
    assert old in content
    main_file.write_text(content.replace(old, new), encoding="utf-8")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def commit(folder, message):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", message)


def findings(result):
    return [(one["finding"], one["meant"], one["blocking"]) for one in result.summary["changes"]]


def wants(value: str, number=1, **fields):
    """A case with one `contains` check."""
    assertion = {"text": f"Says {value}", "check": {"kind": "contains", "value": value}}
    return {"id": number, "prompt": f"request {number}", "assertions": [assertion], **fields}


def _words(content) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def system_of(body) -> str:
    first = body["messages"][0]
    return _words(body.get("system") or (first["content"] if first["role"] == "system" else ""))


def prompt_of(body) -> str:
    return _words([message for message in body["messages"] if message["role"] == "user"][-1]["content"])


def purpose_of(body) -> str:
    openai = body.get("response_format", {}).get("json_schema", {}).get("schema")
    schema = openai or body.get("output_config", {}).get("format", {}).get("schema") or {"properties": ()}
    signs = {
        "claims": "claims",
        "message": "case",
        "assertions": "assertions",
        "verdicts": "judge",
        "rule_applies": "vet",
        "opposite": "reverse",
        "near_misses": "queries",
        "changes": "changes",
        "mentions": "intent",
        "out_of_date": "outdated",
        "unrelated": "lack",
        "old_assertions": "situation",
        "leave": "user",
        "mistake": "user_review",
    }
    return next((purpose for key, purpose in signs.items() if key in schema["properties"]), "trial")


def calls(server: Server, purpose: str):
    return [body for body in server.bodies if purpose_of(body) == purpose]


def follow(system: str, prompt: str) -> str:
    """Reply as a model that keeps the ticket skill's rules, whatever they now say."""
    quoted = dict(re.findall(r"(Start|End) the reply with the line `(.*)`", system))
    orders = re.findall(r"If the customer .*?(refund|brake).*?, tell them (.*)", system)
    lines = [order for topic, order in orders if topic in prompt]
    return "\n".join(filter(None, [quoted.get("Start"), "Thanks for writing.", *lines, quoted.get("End")]))


def verdicts(prompt: str, holds=lambda assertion, work: True):
    work = re.search(r"(?s)<assistant>\n(.*)\n</assistant>", prompt)[1]
    listed = re.findall(r"(?m)^(\d+)\. (.*)", prompt.rpartition("</assistant>")[2])
    return {
        "verdicts": [
            {
                "n": int(number),
                "about": "present",
                "quote": work.split("\n")[0],
                "reason": "as seen",
                "holds": holds(assertion, work),
            }
            for number, assertion in listed
        ]
    }


def _claims(system, prompt):
    listed = re.findall(r"\[(\d+)\] (.*)", system)
    names = [next((topic for topic in MESSAGES if topic in words), "") for _, words in listed]
    return {
        "claims": [
            {"n": int(number), "id": name, "scope": "always", "repeats": []}
            for (number, _), name in zip(listed, names, strict=True)
        ],
        "input": "nothing",
        "asks_first": False,
        "questions": [],
    }


def _case(system, prompt):
    rule = re.search(r"(?m)^Rule.*?: (.*)", prompt)[1]
    message = next((message for topic, message in MESSAGES.items() if topic in rule), f"hello ({len(rule)})")
    earlier = prompt.partition("Make it unlike these:")[2].count("\n- ")
    return {
        "message": message + "!" * earlier + f" #{len(prompt)}" * bool(earlier),
        "expected": f"Keeps: {rule}",
    }


def _assertions(system, prompt):
    if "test discount" not in prompt:
        return {"assertions": []}
    return {
        "assertions": [{"rule": "discount", "text": "No discount is offered", "check": "judge", "value": ""}]
    }


def shown_edits(prompt):
    """The number, old words and new words of each edit that the writer is shown."""
    found = re.findall(r"(?m)^E(\d+).*\n(?:- (.*)\n)?(?:\+ (.*)\n)?", prompt)
    return [(number, was, now) for number, was, now in found]


def _changes(system, prompt):
    def read(number, was, now):
        same = "altered" if plainly_differ(was, now) else "wording"
        kind = "added" if not was else "removed" if not now else same
        return {"edits": number, "kind": kind, "title": f"{kind}: {now or was}", "was": was, "now": now}

    return {"changes": [read(*one) for one in shown_edits(prompt)]}


def scripted(**overrides):
    """A responder that writes, judges and answers. Each part is a function of the system text and the prompt."""
    parts = {
        "claims": _claims,
        "case": _case,
        "assertions": _assertions,
        "judge": lambda system, prompt: verdicts(prompt),
        "vet": lambda system, prompt: {"rule_applies": True, "assertion_fair": True},
        "reverse": lambda system, prompt: {"opposite": "Do otherwise."},
        "changes": _changes,
        "intent": lambda system, prompt: {"mentions": []},
        "outdated": lambda system, prompt: {"out_of_date": []},
        "lack": lambda system, prompt: {"unrelated": False},
        "situation": lambda system, prompt: {},
        "user_review": lambda system, prompt: {"reason": "", "mistake": "none", "quote": ""},
        "trial": follow,
        **overrides,
    }

    def respond(body):
        answer = parts[purpose_of(body)](system_of(body), prompt_of(body))
        return (
            answer
            if isinstance(answer, Response)
            else text(answer if isinstance(answer, str) else json.dumps(answer))
        )

    respond.parts = parts
    return respond
