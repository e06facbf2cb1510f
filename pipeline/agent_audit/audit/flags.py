"""The flags that a later command needs if it is to work with the same models and files as this run."""

from pathlib import Path

from agent_audit.records.options import Options
from agent_audit.store.paths import SkillPaths

_LONGEST_INTENT = 300


def list_flags(options: Options, paths: SkillPaths) -> dict[str, tuple[str, ...]]:
    """Paths are absolute, since the next command may be given in another folder."""
    runs = Path(options.run_dir).absolute() if options.targets and options.run_dir else paths.runs
    given = {
        "--model": options.model,
        "--writer": options.writer if options.writer != options.model else None,
        "--judge": options.judge if options.judge != options.model else None,
        "--runner": options.runner,
        "--base-url": options.base_url,
        "--max-tokens": options.max_tokens,
        "--context": options.context,
        "--trial-budget": options.trial_budget_usd,
        "--max-turns": options.max_turns,
        "--since": options.since,
        "--suite": options.suite and paths.suite,
        "--run-dir": options.run_dir and runs,
        "--targets": options.targets and Path(options.targets).absolute(),
    }
    flags: dict[str, tuple[str, ...]] = {flag: (str(value),) for flag, value in given.items() if value}
    # Without --since, a later run recalls the intent by itself.
    if options.since and options.intent is not None and len(options.intent) <= _LONGEST_INTENT:
        flags["--intent"] = (" ".join(options.intent.split()),)
    if options.price:
        flags["--price"] = tuple(f"{dollars:g}" for dollars in options.price)
    if options.rubric:
        flags["--rubric"] = () if options.rubric is True else (str(Path(options.rubric).absolute()),)
    return flags
