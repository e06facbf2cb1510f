"""Every allowance for files that an earlier release saved. Each is applied as the file is read.

A step takes the parsed JSON object of one kind of record, and returns it in today's shape. It must leave alone
an object that has that shape already.
"""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from agent_audit.records.change import Change
from agent_audit.records.edit import Version
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.text.phrases import shorten

Saved = dict[str, Any]
Step = Callable[[Saved], Saved]


def migrate(kind: type[BaseModel], raw: Any) -> Any:
    """`raw` as today's code would have saved it. What is damaged is left for validation to describe."""
    if not isinstance(raw, dict):
        return raw
    for step in _STEPS.get(kind.__name__, ()):
        try:
            raw = step(raw)
        except (AttributeError, LookupError, TypeError, ValueError):
            break
    return raw


def key_verdicts(rows: Sequence[Saved], cases: Sequence[Case]) -> list[Saved]:
    """A review was saved with a message and an assertion's text alone. It stands for each case that has both."""
    if all(row["key"] for row in rows):
        return [*rows]
    keys: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        for assertion in case.assertions:
            keys.setdefault((case.prompt, assertion.text), []).append(case.key_of(assertion))
    return [
        row | {"key": key}
        for row in rows
        for key in ([row["key"]] if row["key"] else keys.get((row["prompt"], row["assertion"]), [""]))
    ]


def complete_version(version: Version, today: Skill) -> Version:
    """One with no modes was saved without shared files, or the line ends of scripts. Today's stand in for them."""
    if version.executable is not None or version.binaries is None:
        return version
    folder = today.root.resolve()
    shared = {
        file.path: file.digest
        for file in today.files[1:]
        if today.kind == "agent" or not _lies_in(folder, file.path)
    }
    texts = version.texts | {
        file.path: file.text
        for file in today.files
        if file.text and version.texts.get(file.path) == file.text.lstrip("\ufeff").replace("\r\n", "\n")
    }
    return version.model_copy(update={"texts": texts, "binaries": shared | version.binaries})


def _lies_in(folder: Path, name: str) -> bool:
    return (path := (folder / name).resolve()).is_relative_to(folder) and path.exists()


def was_accepted_as_it_is(accepted: Saved, skill: Skill) -> bool:
    """Accepted results held a digest of each line of the skill, and may have no audited.json beside them."""
    return accepted.get("lines") == {
        file: " ".join(digest(line.split())[:6] for line in text.split("\n") if line.strip())
        for file, text in skill.texts.items()
    }


def _list_messages(trial: Saved) -> Saved:
    """A trial of several turns was saved as its replies alone, with no record of when its tools were called."""
    answer = trial["answer"]
    if earlier := answer.pop("earlier", None):
        last = answer.get("output") or answer.get("partial")
        turn = ({"by": "user", "text": ""},)
        messages = [one for reply in earlier for one in ({"by": "assistant", "text": reply}, *turn)]
        after = len(answer.get("tool_calls", ()))
        messages += [{"by": "assistant", "text": last, "after_calls": after}] if last else []
        answer |= {"messages": messages, "in_order": False}
    return trial


def _list_all_messages(run: Saved) -> Saved:
    for case in run.get("cases", ()):
        for trial in case.get("trials", ()):
            _list_messages(trial)
    return run


def _list_changes(summary: Saved) -> Saved:
    """Each edit stood alone, and `changes` held the lines that `accept` rewrote."""
    if "rewritten" not in summary:
        summary["rewritten"] = summary.get("changes", [])
        changes = [Change.model_validate(_make_change(edit)) for edit in summary.get("edits", ())]
        summary["changes"] = [one.model_dump() for one in sorted(changes, key=lambda one: one.rank)]
    return summary


def _make_change(edit: Saved) -> Saved:
    outcome, broken = edit["outcome"], set(edit["broke_claims"])
    findings = {
        "broke": "side-effect" if broken and broken.isdisjoint(edit["claims"]) else "lost",
        "fails": "not-obeyed",
        "unverified": "undecided" if edit["blocking"] else "not-tried",
        "holds": "works",
        "kept": "wording" if edit["same_meaning"] else "kept-anyway",
        "no-rule": "wording",
    }
    replies = {"before_reply": edit["before"], "after_reply": edit["after"]}
    tried = {"outcome": {"broke": "worse", "unverified": "undecided"}.get(outcome, "no-worse"), **replies}
    return edit | {
        "title": f"{edit['kind'].capitalize()}: {shorten(edit['now'] or edit['was'] or edit['file'], 80)}",
        "kind": "altered" if edit["kind"] == "changed" else edit["kind"],
        "finding": findings.get(outcome, outcome),
        "reason": edit["reason"][:1].upper() + edit["reason"][1:],
        "edits": [edit["id"]],
        "tried": tried if any(replies.values()) else None,
    }


def _list_steps(summary: Saved) -> Saved:
    """Advice was one text, and an action's status was left to its reader."""
    for one in (*summary.get("claims", ()), *summary.get("actions", ())):
        if "steps" not in one and (advice := one.pop("advice", None)):
            # Without an id, it would accept every other change too.
            own = shlex.quote(one.get("id") or one["claim"] or "")
            one["steps"] = _split_advice(
                advice.replace("`agent-audit accept`", f"`agent-audit accept --claim {own}`")
            )
    statuses = {"regression": "failed", "failure": "failed", "error": "errored", "untestable": "not run"}
    for action in summary.get("actions", ()):
        if "status" not in action:
            kind, details = action["kind"], action["details"]
            action["status"] = kind if kind in ("flaky", "accepted") else statuses.get(kind, "undecided")
            if kind in ("error", "untestable"):
                action |= {"reason": " ".join(details), "details": []}
            action["evidence"] = [line[2:] for line in details if re.match("  (?!reply: )", line)]
    return summary


def _split_advice(advice: str) -> list[Saved]:
    """The sentences up to each command, and any after the last."""
    steps: list[Saved] = []
    rest = advice
    while found := re.search(r"`agent-audit (\w+)(?: PATH)?((?: (?:'[^']*'|\"'\"|[^`'])*)?)`[^.]*\.?", rest):
        text = re.sub(r"(?:[:,]? (?:with|run)|:)? ?$", "", rest[: found.start()]).strip().rstrip(".")
        steps.append({"text": text or "Next", "verb": found[1], "arguments": shlex.split(found[2])})
        rest = rest[found.end() :]
    return steps + [{"text": rest.strip()}] * bool(rest.strip())


def _count_passes(standing: Saved) -> Saved:
    """Flags stood for the counts: `flaky` for a pass that was never clean, `lost` for a failure that once passed."""
    for one in standing.get("results", {}).values():
        is_flaky, was_lost = one.pop("flaky", False), one.pop("lost", False)
        if "trials" not in one and (was_lost or one["state"] in ("passed", "regressed")):
            one |= {"passes": 1, "trials": 4 if is_flaky else 1}
        # Only `accept` saves a file that has taken in no other, and it accepted what was flaky.
        if is_flaky and "accepted" not in standing:
            one["state"] = "accepted"
    return standing


def _rename_cells(comparison: Saved) -> Saved:
    """A comparison's grids had status words of their own."""
    words = {"holds": "passed", "fails": "failed", "regressed": "failed", "pending": "undecided"}
    words |= dict.fromkeys(("not exercised", "untestable"), "not run")
    for row in (*comparison["result"]["cases"], *comparison["result"]["claims"]):
        for cell in row["cells"].values():
            cell["status"] = words.get(cell["status"], cell["status"])
    return comparison


def _in_summary(run: Saved) -> Saved:
    return run | {"summary": _list_steps(_list_changes(run["summary"]))}


# By the name of the record's class, oldest step first. A record inside another is migrated by the outer one's step.
_STEPS: Mapping[str, tuple[Step, ...]] = {
    "LastResults": (_count_passes,),
    "SavedComparison": (_rename_cells,),
    "Summary": (_list_changes, _list_steps),
    "Run": (
        _in_summary,
        _list_all_messages,
    ),
    "Trial": (_list_messages,),
}
