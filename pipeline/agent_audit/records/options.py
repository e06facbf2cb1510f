"""How an audit is to be run. Each field is a flag of `agent-audit run`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from agent_audit.errors import AuditError

Mutants = Literal["none", "delete", "all"]
Runner = Literal["agent", "chat", "codex", "gemini", "opencode"]
DEFAULT_MODEL = "anthropic:claude-sonnet-5-6"
DEFAULT_BUDGET_USD = 15.0


@dataclass(frozen=True, kw_only=True)
class Options:
    mode: Literal["flash", "comprehensive"] = "flash"
    model: str | None = None
    writer: str | None = None
    judge: str | None = None
    base_url: str | None = None
    runner: Runner | None = None
    suite: Path | str | None = None
    run_dir: Path | str | None = None
    cases: tuple[int | str, ...] = ()
    image: Path | str | None = None
    targets: Path | str | None = None
    rubric: Path | str | bool = False
    judge_runs: int | None = None
    batch: bool = False
    since: str | None = None
    intent: str | None = None
    edits: Literal["test", "all", "list"] = "test"
    extend: bool = False
    cover: str | None = None
    frozen: bool = False
    grade: bool = True
    baseline: bool = True
    mutants: Mutants | None = None
    repeat: int | None = None
    concurrency: int = 8
    timeout_s: float | None = None
    budget_usd: float | None = None
    trial_budget_usd: float | None = None
    max_turns: int | None = None
    price: tuple[float, float] | None = None
    max_tokens: int | None = None
    context: int | None = None
    reuse: bool = False
    cache: bool = True
    resume: bool = False
    install: bool = False

    def __post_init__(self) -> None:
        for flag, value, allowed in (
            ("--mode", self.mode, ("flash", "comprehensive")),
            ("--runner", self.runner or "chat", get_args(Runner)),
            ("--edits", self.edits, ("test", "all", "list")),
            ("--mutants", self.mutants or "none", ("none", "delete", "all")),
        ):
            if value not in allowed:
                raise AuditError(f"{flag} is {value!r}. Choose one of: {', '.join(allowed)}.")
        for flag, number, least in (
            ("--repeat", self.repeat, 1),
            ("--judge-runs", self.judge_runs, 1),
            ("--concurrency", self.concurrency, 1),
            ("--max-tokens", self.max_tokens, 1),
            ("--context", self.context, 1024),
            ("--timeout", self.timeout_s, 0.001),
            ("--budget", self.budget_usd, 0),
            ("--trial-budget", self.trial_budget_usd, 0.001),
            ("--max-turns", self.max_turns, 1),
            *(("--price", dollars, 0) for dollars in self.price or ()),
        ):
            if number is not None and not least <= number < math.inf:
                raise AuditError(f"{flag} is {number}. Give a number of at least {least}.")
        for flag, text in (("--model", self.model), ("--writer", self.writer), ("--judge", self.judge)):
            if text is not None and not text.strip():
                raise AuditError(f"{flag} is empty. Name a model, or leave it out.")
        if self.frozen and self.extend:
            raise AuditError("--extend writes new cases and --frozen forbids that. Drop one of them.")
        if self.cover is not None and not self.cover.strip():
            raise AuditError("--cover is empty. Give all, a FILE of the skill, or FILE:LINE.")
        for flag, given in (("--frozen", self.frozen), ("--case", self.cases), ("--rubric", self.rubric)):
            if self.cover and given:
                raise AuditError(f"--cover writes and runs cases for rules, which {flag} prevents. Drop one.")
        if self.batch and (self.runner not in (None, "chat") or self.targets):
            raise AuditError("--batch sends one model's chat trials. Drop it, or --runner and --targets.")
        if self.reuse and not self.cache:
            raise AuditError(
                "--reuse reads trials from the cache and --no-cache turns it off. Drop one of them."
            )

    @property
    def trials_per_arm(self) -> int:
        return self.repeat or (1 if self.mode == "flash" else 3)
