"""Mend a description: choose one on the stored queries, and judge it once on new ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from agent_audit.audit.context import Context
from agent_audit.audit.estimate import Estimate
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.services import Services
from agent_audit.audit.triggers import measure_triggers, read_queries
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.generate.answers import QueriesAnswer
from agent_audit.generate.queries import write_queries
from agent_audit.models.prices import cost_usd
from agent_audit.models.structured import sized
from agent_audit.patches.changes import RefusedError, show_patch
from agent_audit.patches.description import MOST_CHARS, check_description
from agent_audit.patches.rerun import list_rerun_trials, rerun_suite
from agent_audit.patches.search import Found, plan_work, spell_p
from agent_audit.patches.writer import MOST_EDITS, PatchWriter
from agent_audit.records.call import CallError
from agent_audit.records.patch import Attempt, Item, Sample, Side
from agent_audit.records.progress import Silent
from agent_audit.records.record import Record, digest
from agent_audit.records.result import Count
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.summary import TriggerQuery
from agent_audit.results.statistics import sign_test
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.frontmatter import find_key_line
from agent_audit.text.phrases import shorten
from agent_audit.variants.compare import MUTANT

# Of each kind. A gain is proved by seven queries won and none lost.
UNSEEN_QUERIES = 12
MOST_SIBLING_QUERIES = 8
_USUAL_QUERIES, _CHOICE_TOKENS = 16, 100
Queries = Sequence[TriggerQuery]


class _Descriptions(Record):
    why: str = sized(400, default="")
    descriptions: tuple[str, ...] = sized(MOST_EDITS)


def estimate_description(
    services: Services, loaded: LoadedSkill, siblings: Sequence[LoadedSkill]
) -> Estimate:
    """The calls if every description is tried and one is proved."""
    stored, target = len(read_queries(loaded)), services.backends.target.profile
    questions = ["queries"] * (not stored) + ["description", "unseen_queries"]
    plan = plan_work(loaded.skill, questions, list_rerun_trials(loaded))
    total = Estimate().add_plan(plan, loaded.skill, services.backends)
    known = (stored or _USUAL_QUERIES) + MOST_SIBLING_QUERIES * bool(siblings)
    sent = target.overhead_tokens + sum(estimate_tokens(one.skill.description) for one in (loaded, *siblings))
    each_usd = cost_usd(target.price, input_tokens=sent, output_tokens=_CHOICE_TOKENS)
    total.add("trigger", (1 + MOST_EDITS) * known + 4 * UNSEEN_QUERIES, each_usd)
    return total


async def repair_description(context: Context, run: Run | None, siblings: Sequence[LoadedSkill]) -> Found:
    skill = context.loaded.skill
    item = Item(
        title="description",
        file=skill.main.path,
        line=find_key_line(skill, "description"),
        rule=skill.description,
    )
    try:
        return await _Search(context, siblings).run(run, item)
    except CallError as error:
        return Found([item.ending("incomplete", f"It could not be worked on: {error}")])


def _is_right(query: TriggerQuery) -> bool:
    return query.triggered is query.should_trigger


def _count_right(queries: Queries) -> Count:
    return Count(passes=sum(map(_is_right, queries)), trials=len(queries))


def _show(query: TriggerQuery) -> Side:
    return Side(reply=f"Loaded {', '.join(query.taken_by) or 'no skill'}", passed=_is_right(query))


@dataclass(frozen=True)
class _Search:
    context: Context
    siblings: Sequence[LoadedSkill]

    async def run(self, run: Run | None, item: Item) -> Found:
        context, writer = self.context, PatchWriter(self.context.writer)
        seen = await self._watch(
            context.loaded.skill, await self._gather_queries(), "Testing the description"
        )
        if all(map(_is_right, seen)):
            return Found([], notes=[f"All {len(seen)} queries went to the right skill."])
        facts = self._list_facts(seen)
        sizes = {"descriptions[]": (0, MOST_CHARS)}
        answer = await writer.ask("description", facts, _Descriptions, temperature=0.4, sizes=sizes)
        patched, tried = await self._choose(answer.descriptions[:MOST_EDITS], seen)
        item = item.model_copy(update={"why": answer.why, "tried": tuple(tried)})
        if patched is None:
            reason = f"No description did better than the present one, which got {_count_right(seen)} queries right."
            return Found([item.ending("unproved", reason)])
        item = await self._prove(patched, await self._write_unseen(writer, seen), item)
        if item.outcome != "proved":
            return Found([item])
        rerun = await rerun_suite(context, run, patched)
        return (
            Found([item.ending(*rerun.objection)])
            if rerun.objection
            else Found([item], patched, rerun.notes, rerun_calls=rerun.calls)
        )

    async def _gather_queries(self) -> Queries:
        """A sibling's own queries are near misses here, so that a wider description cannot take them."""
        own = read_queries(self.context.loaded) or await write_queries(
            self.context.writer, [one.skill for one in self.siblings]
        )
        if not own:
            raise CallError("empty", "the writer gave no queries")
        theirs: list[tuple[int, str]] = []
        for sibling in self.siblings:
            with suppress(AuditError):
                theirs += enumerate(one.query for one in read_queries(sibling) if one.should_trigger)
        taken = {one.query for one in own}
        others = list(dict.fromkeys(text for _, text in sorted(theirs) if text not in taken))
        return [
            *own,
            *(TriggerQuery(query=text, should_trigger=False) for text in others[:MOST_SIBLING_QUERIES]),
        ]

    def _list_facts(self, seen: Queries) -> dict[str, object]:
        wrong = [one for one in seen if not _is_right(one)]
        missed = [
            one.query + (f" (went to {', '.join(one.taken_by)})" if one.taken_by else "")
            for one in wrong
            if one.should_trigger
        ]
        unwanted = [one.query for one in wrong if not one.should_trigger]
        return {
            "name": self.context.loaded.skill.name,
            "description": self.context.loaded.skill.description,
            "groups": {
                "It was not loaded for these, and should be": missed,
                "It was wrongly loaded for these": unwanted,
            },
            "siblings": [
                f"{one.skill.name}: {shorten(one.skill.description, MOST_CHARS)}" for one in self.siblings
            ],
            "most": MOST_EDITS,
            "count": UNSEEN_QUERIES,
        }

    async def _choose(self, descriptions: Sequence[str], seen: Queries) -> tuple[Skill | None, list[Attempt]]:
        skill, claims, tried = self.context.loaded.skill, self.context.loaded.suite.claims, list[Attempt]()
        best, most = None, _count_right(seen).passes
        for text in descriptions:
            idea = shorten(text, 160)
            try:
                patched = check_description(skill, text, claims, (one.query for one in seen))
            except RefusedError as error:
                tried.append(Attempt(idea=idea, fate=f"not tried, since {error}"))
                continue
            right = _count_right(await self._watch(patched, seen, f"Trying description {len(tried) + 1}"))
            tried.append(
                Attempt(idea=idea, diff=show_patch(skill, patched), fate=f"got {right} known queries right")
            )
            if right.passes > most:
                best, most = patched, right.passes
            if most == len(seen):
                break
        return best, tried

    async def _write_unseen(self, writer: PatchWriter, seen: Queries) -> Queries:
        sizes = dict.fromkeys(("should_trigger", "near_misses"), (UNSEEN_QUERIES, UNSEEN_QUERIES))
        answer = await writer.ask(
            "unseen_queries", self._list_facts(seen), QueriesAnswer, temperature=0.7, sizes=sizes
        )
        wanted, unwanted = (
            {text.strip() for text in texts} for texts in (answer.should_trigger, answer.near_misses)
        )
        fresh = (wanted ^ unwanted) - {"", *(one.query for one in seen)}
        return [TriggerQuery(query=text, should_trigger=text in wanted) for text in sorted(fresh)]

    async def _prove(self, patched: Skill, unseen: Queries, item: Item) -> Item:
        before = await self._watch(
            self.context.loaded.skill, unseen, "Trying new queries on the present description"
        )
        after = await self._watch(patched, unseen, "Trying new queries on the chosen description")
        pairs = list(zip(before, after, strict=True))
        won = [now for was, now in pairs if _is_right(now) and not _is_right(was)]
        lost = [now for was, now in pairs if _is_right(was) and not _is_right(now)]
        p_value = sign_test(len(won), len(lost)) / 2 if len(won) > len(lost) else None
        samples = tuple(Sample(message=was.query, before=_show(was), after=_show(now)) for was, now in pairs)
        figures = {
            "before": _count_right(before),
            "after": _count_right(after),
            "p_value": p_value,
            "samples": samples,
        }
        tally = f"{figures['before']} new queries went right before the edit and {figures['after']} after it"
        if p_value is None or p_value > MUTANT.drop_p:
            return item.ending("unproved", f"{tally}, which is too little to prove a gain.", **figures)
        for kind, words in ((True, "it is meant for"), (False, "it is not meant for")):
            if sum(one.should_trigger is kind for one in lost) > sum(
                one.should_trigger is kind for one in won
            ):
                return item.ending(
                    "unproved", f"{tally}, but it does worse on the queries that {words}.", **figures
                )
        return item.ending("proved", f"{tally} ({spell_p(p_value)}).", **figures)

    async def _watch(self, skill: Skill, queries: Queries, activity: str) -> Queries:
        """Raises `CallError` if any query gave no result, once all the others are saved."""
        context, installed, done = (
            self.context,
            [skill, *(one.skill for one in self.siblings)],
            list[TriggerQuery](),
        )
        quiet, loaded = replace(context.services, progress=Silent()), replace(context.loaded, skill=skill)

        async def watch(query: TriggerQuery) -> TriggerQuery:
            asked = TriggerQuery(query=query.query, should_trigger=query.should_trigger)
            key = digest(asked, [one.digest for one in installed])
            if (result := context.grader.judge.cache.get(key, TriggerQuery)) is None:
                (result,) = (await measure_triggers(quiet, loaded, [asked], installed, context.meter)).queries
                if result.error is None:
                    context.grader.judge.cache.put(key, result.model_dump_json())
            done.append(result)
            context.progress.show(activity, len(done), len(queries))
            return result

        results = await map_ordered(watch, queries)
        if error := next((one.error for one in results if one.error), None):
            raise CallError("request", f"a query gave no result: {error}")
        return results
