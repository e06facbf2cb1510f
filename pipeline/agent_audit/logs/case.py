"""A case from a real conversation: its request, the user's later answers, and stand-ins for what tools said."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path, PurePosixPath

from agent_audit.errors import AuditError
from agent_audit.logs.conversation import LINE_NUMBER, Conversation, LoggedStep
from agent_audit.records.services import Commands, McpTool, Servers, StandIn, ToolReply
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, User
from agent_audit.text.phrases import shorten, shorten_start

_MOST_FACTS, _MOST_FILES, _MOST_REPLIES, _FACT_CHARS, _SPARE_TURNS = 12, 12, 24, 1000, 3
# Every trial has these, and they work on its own files.
_LOCAL = frozenset(
    """awk basename bash cat cd chmod cp cut date diff dirname du echo env export false file find grep head jq
    ln ls mkdir mv nl node printf pwd python python3 rg rm sed set sh sleep sort source stat tail tar tee test
    timeout touch tr tree true uniq wc which xargs apply_patch for do done if then else fi while""".split()  # noqa: SIM905
)
_NO_REQUEST = re.compile(r"\[Request interrupted.*|/[\w:-]+")
_FILE_TOOLS = ("Write", "Edit", "MultiEdit")


def make_case(conversation: Conversation, skill: Skill, path: Path) -> Case:
    """Raises `AuditError` if the user says nothing in it."""
    steps = conversation.steps
    said = (n for n, step in enumerate(steps) if step.kind == "user")
    first = next((n for n in said if conversation.loaded or not _NO_REQUEST.fullmatch(steps[n].text)), None)
    if first is None:
        raise AuditError(f"{path} holds no request from a user. Name the log of a whole conversation.")
    # The skill may have another name in a trial, where it is loaded anyway.
    command = rf"\A[/$](?:[\w-]+:)?{re.escape(skill.name)}(?:\s+|\Z)"
    prompt = re.sub(command, "", steps[first].text) or f"Use the {skill.name} skill."
    earlier = [f'Earlier, you said "{text}"' for text in conversation.earlier if _is_typed(text)]
    answers = [*_list_answers(steps[first + 1 :])][:_MOST_FACTS]
    facts = tuple(dict.fromkeys([*answers, *earlier]))
    calls = [step for step in steps if step.kind == "call" and step.answered]
    user = User(goal=shorten(prompt, _FACT_CHARS), facts=facts, max_turns=len(answers) + _SPARE_TURNS)
    return Case(
        id=0,
        prompt=prompt,
        user=user if facts else None,
        inputs=_list_inputs(calls, conversation.folder),
        commands=_list_commands(calls),
        mcp=_list_servers(calls),
    )


def _is_typed(text: str) -> bool:
    return not re.match(r"\[Request interrupted|/[\w:-]+(?:\s|\Z)", text)


def _list_answers(steps: Sequence[LoggedStep]) -> Iterator[str]:
    """Each with its question, without which a "yes" or a "2" would mean nothing."""
    asked = ""
    for step in steps:
        if step.kind == "assistant":
            asked = shorten_start(step.text, 300) if re.search("[?？]", step.text[-300:]) else ""
        elif step.tool == "AskUserQuestion" and step.answered and not step.exit_code:
            said = step.text.removeprefix("User has answered your questions: ")
            yield f"You chose: {shorten(said.partition('. You can now continue')[0], _FACT_CHARS)}"
        elif step.kind == "user" and _is_typed(step.text):
            yield f'You said "{shorten(step.text, _FACT_CHARS)}"' + f" when asked: {asked}" * bool(asked)


def _list_inputs(calls: Sequence[LoggedStep], folder: str) -> dict[str, str]:
    """The project's files as they were first read. A hidden one, such as .env, stays out of a suite."""
    files: dict[str, str] = {}
    met: set[str] = set()
    for step in calls:
        named = step.opens or (str(step.input.get("file_path", "")),) * (step.tool in _FILE_TOOLS)
        for whole in (name.replace("\\", "/") for name in named):
            name = whole.removeprefix(folder.replace("\\", "/").rstrip("/") + "/") if folder else whole
            parts = PurePosixPath(name).parts
            is_inside = parts and not any(re.search(r"^[./~]|[:\0]", part) for part in parts)
            if is_inside and name not in met and len(step.opens) == 1 and not step.exit_code:
                text = step.text.partition("\n<system-reminder>")[0]
                files["/".join(parts)] = LINE_NUMBER.sub("", text) if step.tool == "Read" else text
            met.add(name)
    return dict([*files.items()][:_MOST_FILES])


def _list_commands(calls: Sequence[LoggedStep]) -> Commands:
    found: dict[tuple[str, str], list[LoggedStep]] = defaultdict(list)
    shell = ((_name_command(str(step.input.get("command"))), step) for step in calls if step.tool == "Bash")
    for named, step in [(named, step) for named, step in shell if named][:_MOST_REPLIES]:
        found[named].append(step)
    commands: dict[str, list[StandIn]] = defaultdict(list)
    # The first reply that fits is given, so the most exact go first.
    for (program, match), steps in sorted(found.items(), key=lambda entry: -len(entry[0][1])):
        commands[program] += [
            StandIn(match=match, stdout=one.text, exit_code=min(one.exit_code, 255), times=times)
            for one, times in _in_order(steps)
        ]
    return {program: tuple(replies) for program, replies in commands.items()}


def _name_command(script: str) -> tuple[str, str] | None:
    """The one program in the script that a trial cannot really run, and the words that tell this call apart."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|<>\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    try:
        words = list(takewhile("<<".__ne__, lexer))
    except ValueError:
        return None
    stages = (list(group) for ends, group in groupby(words, lambda word: not word.strip(";&|\n")) if not ends)
    foreign = [one for one in stages if one[0] not in _LOCAL and re.fullmatch(r"[A-Za-z][\w.+-]*", one[0])]
    if len({one[0] for one in foreign}) != 1:
        return None
    program, *arguments = foreign[-1]
    address = next((word.partition("?")[0] for word in arguments if re.match(r"https?://", word)), None)
    return program, address or " ".join(takewhile(re.compile(r"[A-Za-z][\w./:-]*").fullmatch, arguments[:3]))


def _list_servers(calls: Sequence[LoggedStep]) -> Servers:
    found: dict[tuple[str, str], list[LoggedStep]] = defaultdict(list)
    named = ((re.fullmatch(r"mcp__([\w-]+?)__([\w-]+)", step.tool), step) for step in calls)
    for name, step in [(name, step) for name, step in named if name][:_MOST_REPLIES]:
        found[name[1], name[2]].append(step)
    servers: Servers = {}
    for (server, tool), steps in found.items():
        replies = (
            ToolReply(text=one.text, error=bool(one.exit_code), times=n) for one, n in _in_order(steps)
        )
        servers.setdefault(server, {})[tool] = McpTool(replies=tuple(replies))
    return servers


def _in_order(steps: Sequence[LoggedStep]) -> list[tuple[LoggedStep, int | None]]:
    """Each result is given once, and the last from then on."""
    return [(step, None if step is steps[-1] else 1) for step in steps]
