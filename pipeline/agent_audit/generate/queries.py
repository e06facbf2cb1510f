"""Write trigger queries, and score what they showed."""

from collections.abc import Sequence

from agent_audit.generate.answers import QueriesAnswer
from agent_audit.generate.writer import Writer
from agent_audit.records.skill import Skill
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.results.statistics import rate
from agent_audit.text.phrases import shorten

_MOST_SIBLINGS = 100
_DESCRIPTION_CHARS = 600


async def write_queries(writer: Writer, siblings: Sequence[Skill] = ()) -> tuple[TriggerQuery, ...]:
    """`siblings` are installed with it, and have their own claim on some messages."""
    listed = [
        f"{one.name}: {shorten(one.description, _DESCRIPTION_CHARS)}" for one in siblings[:_MOST_SIBLINGS]
    ]
    facts = {"name": writer.skill.name, "siblings": "\n".join(listed)}
    answer = await writer.ask("queries", facts, QueriesAnswer, temperature=0.7)
    wanted, unwanted = (
        [text.strip() for text in texts] for texts in (answer.should_trigger, answer.near_misses)
    )
    return tuple(
        TriggerQuery(query=text, should_trigger=text in wanted)
        for text in dict.fromkeys([*wanted, *unwanted])
        if text and (text in wanted) != (text in unwanted)
    )


def score_queries(queries: Sequence[TriggerQuery]) -> Triggers:
    """A query whose trial failed is neither a hit nor a miss."""
    answered = [query for query in queries if query.triggered is not None]
    hits = sum(query.should_trigger and bool(query.triggered) for query in answered)
    return Triggers(
        precision=rate(hits, sum(bool(query.triggered) for query in answered)),
        recall=rate(hits, sum(query.should_trigger for query in answered)),
        errored=len(queries) - len(answered),
        queries=tuple(queries),
    )
