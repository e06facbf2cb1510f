"""The model of a command that names none, or what to type instead."""

import shlex
from collections.abc import Mapping, Sequence

from agent_audit.errors import AuditError
from agent_audit.models.anthropic.sign_in import choose_claude, explain_unused, is_signed_in

_OTHER_KEYS = {
    "OPENAI_API_KEY": "openai:gpt-6.2-sol",
    "GEMINI_API_KEY": "gemini:gemini-3.8-flash",
    "GOOGLE_API_KEY": "gemini:gemini-3.8-flash",
}
THREE_WAYS = """There are three ways in:
  Inside your agent, such as Claude Code or Codex: add --model host. Its subagents answer, so you need no key.
  With an API key: set ANTHROPIC_API_KEY. Some Claude plans include API credit.
  As a preview: add --model local, for a small model that is downloaded once."""
_FREE_GEMINI = (
    "Gemini's free tier may allow fewer requests a day than a first audit needs, which is about 30."
)
_KEYLESS_WAYS = "With no key, add --model host inside your agent, or --model local for a small preview model."


class NoModelError(AuditError):
    """No model was named, but another vendor's key is set. `offers` maps a model to the key's variable."""

    def __init__(self, offers: Mapping[str, str]) -> None:
        self._offers = offers
        super().__init__(self.advise(["run", "PATH"]))

    def advise(self, arguments: Sequence[str]) -> str:
        """The message, with the command that was typed and the flag that it lacks."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        commands = (
            f"{name} is set. To use it, run: "
            + shlex.join(["agent-audit", *arguments[:end], "--model", spec, *arguments[end:]])
            for spec, name in self._offers.items()
        )
        limits = [_FREE_GEMINI] * any(spec.startswith("gemini:") for spec in self._offers)
        return "No model is chosen. " + "\n".join([_KEYLESS_WAYS, *limits, *commands])


def has_any_key(environ: Mapping[str, str]) -> bool:
    return is_signed_in(environ) or any(map(environ.get, _OTHER_KEYS))


def choose_default(environ: Mapping[str, str]) -> str:
    """Only Claude is chosen unasked. Another vendor's key may be there for other work."""
    if is_signed_in(environ):
        return f"anthropic:{choose_claude(environ)}"
    found = {spec: name for name, spec in reversed(_OTHER_KEYS.items()) if environ.get(name, "").strip()}
    if found:
        raise NoModelError(found)
    raise AuditError(f"No model is chosen.{explain_unused(environ)} {THREE_WAYS}")
