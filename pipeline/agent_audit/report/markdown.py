"""A summary for a pull request. Whatever is not a plain word is set as code, where nothing links or pings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from agent_audit.exit_codes import VERDICTS_WORST_FIRST
from agent_audit.records.run import Run
from agent_audit.records.summary import Action
from agent_audit.report.plain import printable
from agent_audit.report.status import claim_status, run_status
from agent_audit.report.wording import ACTION_WORDS, describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of, shorten

# GitHub refuses a comment of more than 65,536 characters.
MOST_CHARS = 60_000
_MOST_ACTIONS = 8
_MOST_CLAIMS = 40
_MOST_NOTES = 20
_PLAIN_WORD = re.compile(r"\(?[+$-]?[^\W_]+(?:[-'^][^\W_]+|[.,]\d+)*%?[).,;:]*")


def render_markdown(runs: Sequence[Run]) -> str:
    worst_first = sorted(runs, key=lambda run: VERDICTS_WORST_FIRST.index(run.summary.verdict))
    blocks: list[str] = []
    room = MOST_CHARS
    for block in _collection(worst_first) if len(runs) > 1 else _run_blocks(runs[0]):
        room -= len(block) + 2
        if room < 0:
            blocks.append("The rest is too long for a comment. See each run's `report.html`.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _collection(runs: Sequence[Run]) -> Iterator[str]:
    """The skills that need attention in full, then a line for each that passed."""
    counts = Counter(run_status(run.summary) for run in runs)
    mock = " (mock)" * any("mock" in run.summary.labels for run in runs)
    yield f"## {count_of(len(runs), 'skill')}: {', '.join(f'{n} {word}' for word, n in counts.items())}{mock}"
    yield from (block for run in runs if run.summary.exit_code for block in _run_blocks(run))
    if passed := [run for run in runs if not run.summary.exit_code]:
        yield "### No new failures"
        yield from (
            f"- {_code(run.summary.skill, 80)}: {_prose(run.summary.headline)}{_labels(run)}"
            for run in passed
        )


def _run_blocks(run: Run) -> Iterator[str]:
    summary = run.summary
    yield f"### {_code(summary.skill, 80)} {run_status(summary)}: {_prose(summary.headline)}{_labels(run)}"
    for sentence in filter(None, [summary.stopped, *describe_labels(summary)]):
        yield f"> {_prose(sentence)}"
    yield from map(_action, summary.actions[:_MOST_ACTIONS])
    if rest := summary.actions[_MOST_ACTIONS:]:
        yield f"{count_of(len(rest), 'more finding')} in `report.html`."
    facts = [*describe_measures(summary), *summary.questions, *summary.notes[:_MOST_NOTES]]
    yield "\n".join(f"- {_prose(fact)}" for fact in [*facts, describe_cost(summary)])
    if summary.claims:
        yield _claims(run)


def _labels(run: Run) -> str:
    labels = [label for label in run.summary.labels if label != run.summary.verdict]
    return f" ({_prose(', '.join(labels))})" if labels else ""


def _action(action: Action) -> str:
    place = f" at {_code(f'{action.file}:{action.line}')}" if action.file and action.line else ""
    lines = [f"**{ACTION_WORDS[action.kind]}** {_code(action.title)}{place}"]
    if action.details:
        text = printable("\n".join(action.details)[:3000])
        fence = _fence(text, 3)
        lines.append(f"{fence}text\n{text}\n{fence}")
    return "\n\n".join(lines + ([_prose(action.advice)] if action.advice else []))


def _claims(run: Run) -> str:
    claims = sorted(run.summary.claims, key=lambda c: (c.holds is not False, c.file or "", c.line or 0))
    counts = ", ".join(f"{n} {word}" for word, n in Counter(map(claim_status, claims)).items())
    lines = [
        f"- **{claim_status(claim)}** {_code(claim.current_words or claim.quote, 160)}"
        + (f" at {_code(f'{claim.file}:{claim.line}')}" if claim.file and claim.line else "")
        for claim in claims[:_MOST_CLAIMS]
    ]
    if rest := claims[_MOST_CLAIMS:]:
        lines.append(f"- {len(rest)} more in `report.html`")
    return f"<details><summary>Claims: {counts}</summary>\n\n" + "\n".join(lines) + "\n\n</details>"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _code(text: str, length: int = 200) -> str:
    line = printable(shorten(text, length)) or " "
    fence, pad = _fence(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def _prose(sentence: str) -> str:
    """One of our sentences, which may quote a file's name or a server's message."""
    words = re.findall(r"`[^`]+`[.,;:]?(?!\S)|\S+", shorten(sentence, 1000))
    parts = []
    for plain, group in groupby(words, lambda word: _PLAIN_WORD.fullmatch(word) is not None):
        text = " ".join(group)
        if plain:
            parts.append(text)
        elif quoted := re.fullmatch(r"`([^`]+)`([.,;:]?)", text):
            parts.append(_code(quoted[1], 1000) + quoted[2])
        else:
            parts.append(_code(text, 1000))
    # A number with a full stop would start a list.
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", " ".join(parts))
