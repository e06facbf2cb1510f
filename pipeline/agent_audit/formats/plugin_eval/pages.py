"""A Markdown file whose frontmatter holds its settings."""

from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.skill.frontmatter import split_frontmatter
from agent_audit.text.read import read_text


def read_page(path: Path) -> tuple[dict[str, Any], str]:
    text = read_text(path)
    front = split_frontmatter(text, path)
    if front is None or front.is_table:
        return {}, text.strip()
    for finding in front.findings:
        if finding.rule == "frontmatter-invalid":
            raise AuditError(f"{path}:{finding.line}: not valid YAML. Put single quotes around the value.")
    return front.values, "\n".join(text.split("\n")[front.body_line - 1 :]).strip()
