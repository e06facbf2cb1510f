"""Write trigger queries, and score what they showed."""

from collections.abc import Sequence

from agent_audit.models.structured import Question, StructuredModel, fields, many, string
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.results.statistics import rate

QUERIES_OF_EACH_KIND = 8


async def write_queries(name: str, system: str, writer: StructuredModel) -> tuple[TriggerQuery, ...]:
    messages = many(string(400), QUERIES_OF_EACH_KIND, QUERIES_OF_EACH_KIND)
    facts = {"name": name, "count": QUERIES_OF_EACH_KIND}
    answer = await writer.ask(
        Question("queries", system, facts, fields(should_trigger=messages, near_misses=messages), 0.7)
    )
    wanted, unwanted = ([text.strip() for text in answer[key]] for key in ("should_trigger", "near_misses"))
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
