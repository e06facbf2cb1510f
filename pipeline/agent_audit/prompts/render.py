"""Render the model prompts kept in `prompts/`."""

from functools import cache

import jinja2

from agent_audit.records.record import digest
from agent_audit.store.user_cache import CompiledTemplates


def render(name: str, /, **values: object) -> str:
    return _environment().get_template(f"{name}.md").render(values).strip()


def enclose(text: str, tag: str) -> str:
    """Wrap untrusted text in a tag that the text itself cannot close."""
    if f"</{tag}" in text.lower():
        tag = f"{tag}-{digest(text)[:8]}"
    return f"<{tag}>\n{text}\n</{tag}>"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("agent_audit", "prompts"),
        bytecode_cache=CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["enclose"] = enclose
    return environment
