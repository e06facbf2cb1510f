"""Fill a template that extends `layout.html`, which inlines the style and script and allows nothing else."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from agent_audit.records.status import MEANINGS
from agent_audit.report import status, wording
from agent_audit.report.contrast import cut_out
from agent_audit.report.page.highlights import compare_words, mark_differences
from agent_audit.report.plain import printable
from agent_audit.store.user_cache import CompiledTemplates
from agent_audit.text.phrases import count_of, shorten

_FOLDER = Path(__file__).parent
_TONES = {
    "good": ("passed", "guarded", "fixed"),
    "bad": ("failed",),
    "warn": ("incomplete", "errored", "flaky", "unchecked"),
    "note": ("redundant", "accepted", "undecided"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}


def render_page(template: str, /, **values: object) -> str:
    page = load_template(template).render(values, folder=Path.cwd()).replace("\r\n", "\n")
    # Control codes and direction overrides are spelt out. Plain ASCII is shown exactly as it was written.
    return re.sub(r"[^\t\n -~]+", lambda match: printable(match[0]), page)


def load_template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        bytecode_cache=CompiledTemplates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
    )
    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; "
        f"script-src '{_hash(script)}'; base-uri 'none'; form-action 'none'",
        status=status,
        status_meanings=MEANINGS,
        cut_out=cut_out,
        wording=wording,
        compare_words=compare_words,
        mark_differences=mark_differences,
    )
    environment.filters.update(
        tone=lambda word: _TONE_OF.get(word, "quiet"),
        count_of=count_of,
        shorten=shorten,
        clip=_clip,
        prose=_set_code,
        sentence=lambda text: text[:1].upper() + text[1:] + "." * (not text.endswith(".")),
        date=lambda moment: moment.strftime("%d %b %Y, %H:%M %Z") if moment else "",
        day=lambda date: date.strftime("%d %b %Y") if date else "",
        percent=lambda share: f"{share:.0%}",
        spell=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    )
    return environment


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _clip(text: str, length: int = 4000) -> str:
    rest = len(text) - length
    return text if rest <= 0 else f"{text[:length]}\n[{count_of(rest, 'more character')} in run.json]"


def _set_code(sentence: str) -> Markup:
    """Our own sentences put commands in backticks, and leave flags bare."""
    parts = re.split(r"(`[^`\n]+`|(?<![^\s(])--(?:mode )?[a-z][a-z-]+)", sentence)
    command, code = Markup('<code class="command">{}</code>'), Markup("<code>{}</code>")
    return Markup("").join(
        (command if part.startswith("`agent-audit ") else code).format(part.strip("`")) if index % 2 else part
        for index, part in enumerate(parts)
    )
