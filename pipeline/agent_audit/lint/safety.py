"""Rules on what installing a skill lets it do."""

import re
from collections.abc import Iterator

from agent_audit.lint.catalogue import Hit
from agent_audit.lint.lines import find_by_line
from agent_audit.records.skill import Skill
from agent_audit.skill.frontmatter import TOOL_KEYS, find_key_line
from agent_audit.text.markdown import INLINE_SHELL
from agent_audit.text.pointers import is_shell_script

_ANY_ARGUMENT = r"(?:\(\s*(?:\*{1,2}|:\*|\*:\*|/+\*\*)\s*\))?"
_BROAD_TOOL = re.compile(
    rf"\*|(?:Bash|PowerShell|Write|Edit){_ANY_ARGUMENT}|Bash\((?:sudo|bash|sh|eval|python3?|node)[: ]?\*\)"
)
_SHELL = r"(?:sudo +(?:-\S+ +){0,3})?(?:\w+=\S+ +){0,3}(?:/[\w/]+/)?(?:env +)?"
# `python -m json.tool` and `node script.js` read the download as data; without arguments they run it.
_RUNS_INPUT = (
    r"(?:(?:ba|z|da|k)?sh\b(?![.-]| +-c\b)|(?:python3?|node|perl|ruby)(?= +-(?:\s|$)| *(?:$|[`;&)])))"
)
_PIPE_TO_SHELL = re.compile(
    rf"(?m)\b(?:curl|wget) (?:[^\n`;]|\\\n){{1,400}}?(?<!\|)\|(?:\s|\\\n){{0,20}}{_SHELL}{_RUNS_INPUT}"
    r"|\b(?:(?:ba|z)?sh|source|eval) +(?:-\w+ +){0,3}[\"']?(?:<\(|\$\() *(?:curl|wget) "
    r"|(?i:\b(?:iwr|irm|invoke-webrequest|invoke-restmethod) [^\n`]{1,400}?\| *(?:iex|invoke-expression)\b"
    r"|\biex *\(+ *(?:iwr|irm|new-object [\w.]*webclient))"
)
_DOWNLOADERS = ("curl ", "wget ", "iex", "invoke-expression")
_WARNS_AGAINST = re.compile(r"(?i)\b(?:never|do not|don't|avoid)\b[^.\n]*$")
# Unicode tag characters spell text that a model reads and a person cannot see; after a flag they are emoji.
_HIDDEN = re.compile("[\x01-\x08\x0b\x0e-\x1f\x7f-\x9f\u202d\u202e\U000e0020-\U000e007e]")
_FLAG_EMOJI = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f")


def check_safety(skill: Skill) -> Iterator[Hit]:
    if skill.header.get("hooks"):
        message = "Hooks run commands outside the sandbox, with no tool grant. Review them, or remove them."
        yield Hit("hooks", find_key_line(skill, "hooks"), message)
    if skill.kind == "skill":
        yield from _check_active_skill(skill)
    for name, text in ((file.path, file.text) for file in skill.files if file.text):
        if is_shell_script(name, text) and (text.startswith("\ufeff") or "\r\n" in text):
            message = "A shell cannot run this. Save it as UTF-8, with LF line ends and no byte-order mark."
            yield Hit("script-encoding", 1, message, name)
        lowered = text.lower()
        if any(word in lowered for word in _DOWNLOADERS):
            yield from _check_downloads(name, text)
        if name.lower().endswith(".md"):
            for line, found in find_by_line(_HIDDEN, _FLAG_EMOJI.sub("", text)):
                message = f"This line holds the invisible character U+{ord(found[0]):04X}. Retype the line."
                yield Hit("hidden-characters", line, message, name)
                break


def _check_active_skill(skill: Skill) -> Iterator[Hit]:
    if lines := [line for line, _ in find_by_line(INLINE_SHELL, skill.body)]:
        more = f", and {len(lines) - 1} more below," if len(lines) > 1 else ""
        message = (
            f"Claude Code runs this command{more} as the skill loads, unseen by hooks. Use a step instead."
        )
        yield Hit("inline-shell", skill.body_line + lines[0] - 1, message)
    # Only skills are checked: a skill's list approves tools in advance, while an agent's only limits them.
    if broad := [tool for tool in skill.allowed_tools if _BROAD_TOOL.fullmatch(tool)]:
        message = (
            f"Granting {', '.join(dict.fromkeys(broad))} lets the skill act anywhere without asking. "
            "Narrow the grant, as in Bash(git log *) or Edit(docs/**)."
        )
        key = next(key for key in TOOL_KEYS if key in skill.header)
        yield Hit("broad-tools", find_key_line(skill, key), message)


def _check_downloads(name: str, text: str) -> Iterator[Hit]:
    for line, found in find_by_line(_PIPE_TO_SHELL, text):
        if not _WARNS_AGAINST.search(text[max(0, found.start() - 60) : found.start()]):
            message = "This runs whatever a server sends. Download a pinned version, verify it, then run it."
            yield Hit("pipe-to-shell", line, message, name)
