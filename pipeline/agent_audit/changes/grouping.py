"""Put every edit in one change: those that code can settle, and those that the writer reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from agent_audit.changes.answers import GroupsAnswer
from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.intent import match_intent
from agent_audit.changes.plan import Entry, ReviewPlan, is_out_of_reach
from agent_audit.changes.reading import read_part
from agent_audit.changes.subject import Subject
from agent_audit.changes.writer import ChangeWriter
from agent_audit.concurrency import map_ordered
from agent_audit.records.call import CallError
from agent_audit.records.change import Change, ChangeFinding, ReadChange
from agent_audit.records.edit import EditResult
from agent_audit.records.record import digest
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.plain_changes import describe_plainly, group_plainly
from agent_audit.store.edit_tests import SavedReview
from agent_audit.text.phrases import shorten

Listed = Mapping[Edit, EditResult]


@dataclass(frozen=True)
class Grouping:
    """The `settled` changes need no trial. `error` says why the intent could not be read."""

    listed: Listed
    settled: Sequence[Change]
    subjects: Sequence[Subject]
    error: str | None = None


async def group_edits(
    writer: ChangeWriter, saved: SavedReview, plan: ReviewPlan, listed: Listed, intent: str
) -> Grouping:
    difference, by_key = plan.difference, {edit.key: edit for edit in listed}
    settled = list(_settle_in_code(difference, listed))

    async def read(items: Sequence[Entry]) -> Sequence[ReadChange] | CallError:
        key = digest(difference.new.digest, [edit.key for item in items for edit in item.edits])
        try:
            found = saved.find_reading(key) or await read_part(
                writer, difference, items, is_part=len(plan.parts) > 1
            )
        except CallError as error:
            return error
        saved.keep_reading(key, found)
        return found

    subjects: list[Subject] = []
    for items, found in zip(plan.parts, await map_ordered(read, plan.parts), strict=True):
        if isinstance(found, CallError):
            # Code's own reading is enough to say which edit made a stored case fail.
            for group in GroupsAnswer.model_validate(group_plainly(items, {}, lambda _: False)).changes:
                edits = [edit for number in group.edits.split(",") for edit in items[int(number) - 1].edits]
                subject = _describe(group.title, edits, listed, difference, kind="altered")
                subjects.append(replace(subject, error=f"It could not be read: {found}"))
        else:
            subjects += [_open(one, [by_key[key] for key in one.edits], listed, difference) for one in found]
    try:
        return Grouping(listed, settled, await match_intent(writer, intent, subjects))
    except CallError as error:
        return Grouping(listed, settled, subjects, f"The intent could not be read: {error}")


def list_plainly(difference: Difference, listed: Listed) -> Iterator[Change]:
    """A change for each edit, for a run that only lists them."""
    yield from _settle_in_code(difference, listed)
    for edit in listed:
        if not any(test(edit) for test, *_ in _list_settlements(difference)):
            told = describe_plainly(Entry((edit,), edit.was, edit.now), same=False)
            subject = _describe(told["title"], [edit], listed, difference, kind=told["kind"])
            yield subject.change.model_copy(
                update={"reason": "The edits were only listed.", "try_with": "again"}
            )


def _list_settlements(difference: Difference) -> list[tuple[Callable[[Edit], bool], ChangeFinding, str, str]]:
    return [
        (lambda edit: edit.key in difference.accepted, "accepted", "Edits {}", "A person has accepted this."),
        (
            lambda edit: is_out_of_reach(edit, difference),
            "wording",
            "Edits {}",
            "The skill does not point to it.",
        ),
        (
            lambda edit: edit.trivial,
            "wording",
            "Changes the numbering or layout of {}",
            "No word has changed.",
        ),
    ]


def _settle_in_code(difference: Difference, listed: Listed) -> Iterator[Change]:
    left = list(listed)
    for test, finding, title, reason in _list_settlements(difference):
        edits, left = [edit for edit in left if test(edit)], [edit for edit in left if not test(edit)]
        if edits:
            files = shorten(", ".join(dict.fromkeys(edit.file for edit in edits)), 80)
            yield _describe(title.format(files), edits, listed, difference, kind="wording").end(
                finding, reason
            )


def _describe(
    title: str, edits: Sequence[Edit], listed: Listed, difference: Difference, kind: str
) -> Subject:
    read = ReadChange.model_validate({"title": title, "kind": kind, "edits": [edit.key for edit in edits]})
    return _open(read, edits, listed, difference)


def _open(read: ReadChange, edits: Sequence[Edit], listed: Listed, difference: Difference) -> Subject:
    first = edits[0]
    saved_tokens = sum(
        sign * estimate_tokens(place.words)
        for edit in edits
        for sign, place, skill in ((1, edit.old, difference.old), (-1, edit.new, difference.new))
        if place and edit.part != "file" and place.file in skill.given
    )
    change = Change(
        id=listed[first].id,
        title=read.title,
        kind=read.kind,
        finding="not-tried",
        edits=tuple(listed[edit].id for edit in edits),
        file=first.file,
        line=first.line,
        was=first.was,
        now=first.now,
        still_stated=read.still_stated,
        tokens_saved=saved_tokens,
        claims=tuple(dict.fromkeys(name for edit in edits for name in listed[edit].claims)),
    )
    return Subject(read, tuple(edits), change)
