"""Write trigger queries, and score what they showed."""

from collections.abc import Sequence

from agent_audit.generate.answers import QueriesAnswer
from agent_audit.generate.writer import Writer
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.results.statistics import rate


async def write_queries(writer: Writer) -> tuple[TriggerQuery, ...]:
    answer = await writer.ask("queries", {"name": writer.skill.name}, QueriesAnswer, temperature=0.7)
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
