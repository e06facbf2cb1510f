"""What a skill needs of its surroundings, read from its text with no model."""

import re
from collections.abc import Iterator

from agent_audit.records.skill import Skill
from agent_audit.records.suite import Ability, Need
from agent_audit.skill.frontmatter import TOOL_KEYS, find_key_line
from agent_audit.skill.mcp_tools import list_mcp_tools
from agent_audit.text.markdown import INLINE_SHELL, Block, find_code_spans, read_blocks

_WEB_TOOLS = ("WebFetch", "WebSearch")
_MCP_TOOL = re.compile(r"mcp__[\w-]+__[\w-]+")
# `Server:tool-name` also spells a plugin's skill or a CSS rule, so it counts only where MCP is mentioned.
_QUALIFIED_TOOL = re.compile(r"[A-Z]\w+:[a-z]+(?:[-_][a-z]+)+")
_PROGRAM = re.compile(
    r"(?:git|gh|npm|npx|pnpm|yarn|uvx?|python3?|node|bash|sh|make|cargo|go|docker|kubectl|terraform|aws|az"
    r"|gcloud|curl|pytest|ffmpeg|pandoc) +\S|\./\w"
)
_SCRIPT_PATH = re.compile(r"[\w./-]+\.(?:py|sh|js|mjs|ts|rb|ps1)\b")
_STARTS_STEP = r"(?i)(?:^|[.:;,]\s+|\b(?:then|and|first|always|must)\s+)[*_]*"
_ORDERS_RUN = re.compile(_STARTS_STEP + r"(?:run|execute)\b[^.`]{0,40}$")
_ORDERS_CALL = re.compile(_STARTS_STEP + r"(?:use|call|invoke|run)\b[^.`]{0,40}$|\b(?:with|via|using)\s+$")
_HEDGED = re.compile(
    r"(?i)\b(?:if|when|unless|optional(?:ly)?|never|not|no|avoid|instead|may|can|could|example|e\.g|suggest"
    r"|tell|ask|recommend|user|reader|customer)s?\b|n't\b"
)
_OPTIONAL = re.compile(
    r"(?i)\b(?:if|when|where) (?:it is |it's )?(?:available|connected|installed)|\boptional"
)
_SIGNS: dict[Need, str] = {
    "dialogue": r"AskUserQuestion|\binterview (?:the|your) \w+|\bone question (?:at a time|per message)"
    r"|\bask (?:(?:the|your) (?:user|customer|author)|them|(?:\w+ ){0,3}questions?|before|first|which|whether)\b"
    r"|\b(?:wait|ask|get|obtain)\w* (?:for )?(?:[\w']+ ){0,2}(?:approval|confirmation|permission)\b"
    r"|\bwait for (?:the user|their|an? (?:answer|reply))|\bconfirm with the user\b",
    "mcp": r"\bmcp__\w+|\b(?:use|using|call|via|with|through|requires?) (?:the |an? )?(?:\S+ ){0,2}MCP\b",
    "shell": INLINE_SHELL.pattern.removeprefix("(?m)")
    + r"|\bscripts/[\w/-]+\.(?:py|sh|js)\b|\brun (?:the|all) (?:\w+ )?(?:tests|command|script)\b"
    + r"|\bcommit .{0,40} to git\b",
    "network": r"\b(?-i:(?:curl|wget) +\S|gh (?:api|pr|issue|run|repo|release)\b)|\bWeb(?:Fetch|Search)\b"
    r"|\bsearch the (?:web|internet)\b",
    "browser": r"\b(?:playwright|puppeteer|selenium|headless (?:browser|chrom\w+)|browser automation)\b",
    "vision": r"\b(?:look at|analy[sz]e|describe|examine|inspect|review) (?:[\w']+ ){0,3}"
    r"(?<!docker )(?<!container )(?:image|photo(?:graph)?|screenshot|picture)s?\b",
    "skills": r"\b(?:invoke|use|call|load|run|hand (?:off|over) to) (?:the )?[`*/]*(?!the |this )[\w:-]+[`*]* skill\b"
    r"|\bsub-skill\b",
}
_DENIED = re.compile(r"(?i)(?:\b(?:never|not|no|without|avoid)\b|n't\b)[^.,;]{0,30}$")


def guess_needs(skill: Skill) -> dict[Need, str]:
    """All that the skill seems to need, with the first line that shows it. It excuses no failure."""
    needs: dict[Need, str] = dict(infer_needs(skill).items())
    for number, line in enumerate(skill.body.split("\n"), skill.body_line):
        for need, sign in _SIGNS.items():
            found = None if need in needs else re.search(sign, line[:2000], re.IGNORECASE)
            if found is None or _DENIED.search(line[: found.start()]) or _OPTIONAL.search(line[:2000]):
                continue
            if need != "skills" or skill.name not in found[0]:
                needs[need] = f'{skill.main.path}:{number} says "{found[0][:60]}"'
    for server, tool in list_mcp_tools(skill)[:1]:
        needs.setdefault("mcp", f"it names the tool {tool} of {server}")
    if "AskUserQuestion" in skill.allowed_tools:
        needs.setdefault("dialogue", "it grants AskUserQuestion")
    return needs


def infer_needs(skill: Skill) -> dict[Ability, str]:
    """What it cannot work without. Only strong signs count, since a false one would excuse a real failure."""
    needs: dict[Ability, str] = {}
    for ability, line, reason in (*_read_grants(skill), *_read_steps(skill)):
        needs.setdefault(ability, f"{skill.main.path}:{line} {reason}")
    return needs


def list_ordered_scripts(skill: Skill) -> list[str]:
    """The skill's own scripts that it says to run, with no condition."""
    named = (reason.removeprefix("runs ") for _, _, reason in _read_steps(skill))
    return [path for path in dict.fromkeys(named) if path in skill.texts]


def _read_grants(skill: Skill) -> Iterator[tuple[Ability, int, str]]:
    line = find_key_line(skill, next((key for key in TOOL_KEYS if key in skill.header), ""))
    for tool in skill.allowed_tools:
        name = tool.partition("(")[0]
        # If an agent's text never names a broad tool, it is skipped: agents list tools that they never use.
        if skill.kind == "agent" and tool in ("Bash", *_WEB_TOOLS) and tool not in skill.body:
            continue
        if name == "Bash":
            yield "shell", line, f"grants {tool}"
        elif name in _WEB_TOOLS:
            yield "network", line, f"grants {tool}"
        elif name.startswith("mcp__"):
            yield "mcp", line, f"grants {tool}"


def _read_steps(skill: Skill) -> Iterator[tuple[Ability, int, str]]:
    scripts = {file.path for file in skill.files[1:] if _SCRIPT_PATH.fullmatch(file.path)}
    mentions_mcp = "MCP" in skill.body
    lead_in = ""
    for block in read_blocks(skill.texts[skill.main.path], skill.body_line):
        if block.kind == "fence":
            yield from _read_fence(block, lead_in, scripts)
            continue
        lead_in = block.text
        if _OPTIONAL.search(block.text):
            continue
        for line, before, code in find_code_spans(block):
            if _HEDGED.search(before.rpartition(". ")[2]):
                continue
            is_tool = _MCP_TOOL.fullmatch(code) or (mentions_mcp and _QUALIFIED_TOOL.fullmatch(code))
            if is_tool and _ORDERS_CALL.search(before):
                yield "mcp", line, f"calls {code}"
            elif code in _WEB_TOOLS and _ORDERS_CALL.search(before):
                yield "network", line, f"calls {code}"
            elif (_PROGRAM.match(code) or _find_script(code, scripts)) and _ORDERS_RUN.search(before):
                yield "shell", line, f"runs {_find_script(code, scripts) or code.split()[0]}"


def _read_fence(block: Block, lead_in: str, scripts: set[str]) -> Iterator[tuple[Ability, int, str]]:
    if block.language not in ("", "bash", "sh", "shell", "console", "zsh") or _HEDGED.search(lead_in):
        return
    for line, command in enumerate(block.text.split("\n"), block.line + 1):
        command = command.strip().removeprefix("$ ")
        if not _PROGRAM.match(command):
            continue
        if script := _find_script(command, scripts):
            yield "shell", line, f"runs {script}"
        elif _ORDERS_RUN.search(lead_in[-200:]):
            yield "shell", line, f"runs {command.split()[0]}"


def _find_script(command: str, scripts: set[str]) -> str | None:
    named = _SCRIPT_PATH.findall(command[:500])
    return next((path for path in sorted(scripts) for name in named if f"/{name}".endswith(f"/{path}")), None)
