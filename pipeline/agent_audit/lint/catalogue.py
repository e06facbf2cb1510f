"""Every lint rule, by its stable name. Only what is certainly wrong is an error; portability is not."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from agent_audit.records.skill import Severity


@dataclass(frozen=True)
class Rule:
    severity: Severity
    summary: str


@dataclass(frozen=True)
class Hit:
    """What a check found. With no `file`, it is in the main file."""

    rule: str
    line: int
    message: str
    file: str | None = None


RULES: Mapping[str, Rule] = MappingProxyType(
    {
        "unreadable": Rule("error", "The skill cannot be read at all"),
        "tests-unreadable": Rule("error", "The suite or a file of existing tests cannot be read"),
        "frontmatter-invalid": Rule("error", "The frontmatter is not valid YAML"),
        "frontmatter-not-first": Rule("error", "Something precedes the opening `---`"),
        "frontmatter-unquoted": Rule("warning", "A value needs quotes to be valid YAML"),
        "frontmatter-table": Rule("warning", "The header is a Markdown table"),
        "description-missing": Rule("error", "There is no description"),
        "description-cut": Rule("warning", "An unquoted ` #` ends the description early"),
        "description-too-long": Rule("warning", "A skill's description is over 1,024 characters"),
        "description-truncated": Rule(
            "warning", "With `when_to_use`, it is over the 1,536 Claude Code shows"
        ),
        "description-xml": Rule("warning", "A skill's description holds an XML tag, which Claude refuses"),
        "name-missing": Rule("warning", "There is no name"),
        "name-format": Rule("warning", "A skill's name is not lower-case words with hyphens, up to 64 long"),
        "name-reserved": Rule(
            "warning", "A skill's name holds `claude` or `anthropic`, which Claude refuses"
        ),
        "name-folder-mismatch": Rule("warning", "A skill's name differs from its folder's"),
        "filename-case": Rule("warning", "The main file is not spelt `SKILL.md`"),
        "key-misspelt": Rule("warning", "A key is nearly one that has an effect"),
        "key-not-portable": Rule("advice", "A skill's key is outside the Agent Skills specification"),
        "field-invalid": Rule("advice", "`metadata` or `compatibility` breaks the specification"),
        "model-invocation-disabled": Rule("advice", "The model is never offered the skill"),
        "agent-no-frontmatter": Rule("warning", "An agent has no frontmatter"),
        "agent-name-format": Rule("advice", "A name in `.claude/agents` is not lower-case with hyphens"),
        "agent-tools-key": Rule("warning", "An agent lists tools under a skill's key"),
        "body-empty": Rule("warning", "Nothing follows the frontmatter"),
        "body-too-long": Rule("advice", "A `SKILL.md` is over 500 lines"),
        "token-weight": Rule(
            "advice", "The body is over about 5,000 tokens for a skill, 10,000 for an agent"
        ),
        "fence-unclosed": Rule("warning", "A code fence runs to the end of the main file"),
        "dollar-figure": Rule(
            "warning", "Claude Code would put an argument in place of a figure such as `$1.50`"
        ),
        "link-missing": Rule(
            "error", "`SKILL.md` links or points with `@` to a file of the skill that is not there"
        ),
        "link-unresolved": Rule("warning", "Another relative link leads to no file"),
        "link-outside": Rule("advice", "A link leaves the skill, and any repository or plugin that it is in"),
        "file-missing": Rule("warning", "`SKILL.md` names a bundled file that is not there"),
        "file-ignored": Rule("warning", "The skill names a file of its own that git ignores"),
        "file-unreached": Rule("advice", "Nothing points to a page in `references/`"),
        "shared-too-large": Rule("warning", "A folder outside the skill is too large to be read with it"),
        "symlink-skipped": Rule("warning", "A symbolic link dangles, loops, or leaves the skill's content"),
        "file-encoding": Rule("warning", "A text file is not UTF-8"),
        "script-encoding": Rule("error", "A shell script has CRLF line ends, or is not plain UTF-8"),
        "byte-order-mark": Rule("advice", "`SKILL.md` starts with a byte-order mark"),
        "hidden-characters": Rule("warning", "Text holds control codes or invisible instructions"),
        "hooks": Rule("warning", "The frontmatter sets hooks, which run commands"),
        "inline-shell": Rule("warning", "A skill runs a command as it loads"),
        "broad-tools": Rule("warning", "A skill pre-approves any command, or writing anywhere"),
        "pipe-to-shell": Rule("warning", "A download is piped into a shell"),
        "secret": Rule("error", "A file holds a private key, or a token in a vendor's format"),
        "secret-possible": Rule("warning", "A random-looking value is assigned to a secret's name"),
        "secret-file": Rule("warning", "The folder holds a file such as `.env`"),
        "ignore-unknown": Rule("advice", "An ignore comment names no rule"),
    }
)

# Claude Code loads a skill that has one of these warnings, but some other agent or service refuses it.
REFUSED_ELSEWHERE = frozenset(
    """description-too-long description-xml filename-case frontmatter-table frontmatter-unquoted name-format
    name-missing name-reserved""".split()  # noqa: SIM905
)
