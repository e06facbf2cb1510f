"""What `accept` would change, going by the last run. No model is called."""

from collections.abc import Collection, Iterator

from agent_audit.audit.load import LoadedSkill
from agent_audit.changes.grouping import list_plainly
from agent_audit.commands.accept.choice import (
    WhatToAccept,
    check_names,
    describe_change,
    find_last_run,
    list_all_edits,
    recall_changes,
)
from agent_audit.report.plain import near
from agent_audit.store.edit_tests import SavedReview
from agent_audit.text.phrases import shorten


def preview(loaded: LoadedSkill, names: Collection[str]) -> Iterator[str]:
    run, listed = find_last_run(loaded), list_all_edits(loaded)
    check_names(names, loaded, listed)
    known = recall_changes(run, loaded, listed)
    changes = known or (list(list_plainly(loaded.changes, listed)) if loaded.changes else [])
    choice = WhatToAccept(listed, changes, names, run, run.cases if run and known is not None else ())
    saved = SavedReview.open(loaded.paths.runs, loaded.paths.runs, run.summary.writer if run else "")
    graded = [(result, one) for result in choice.reviewed for one in result.assertions]
    rewritten = set()
    for change in choice.taken:
        yield describe_change(change)
        for result, one in graded:
            if result.case.claim_of(one.assertion) not in change.claims:
                continue
            is_gone = change.kind == "removed" and change.still_stated is None
            fate = "removed" if is_gone else "rewritten" if one.outcome == "failed" else "kept"
            if not one.assertion.untouched:
                fate = "kept, since a person wrote it"
            elif fate != "kept":
                rewritten.add(one.key)
            yield f"  case {result.case.id}: would be {fate}: {one.assertion.text}"
        test = saved.find_test_of([edit.key for edit in choice.list_edits_of(change)])
        if test and test.for_new_words and test.case:
            yield f"  its test would join the suite: {shorten(test.case.prompt, 120)}"
    for result, one in graded:
        if one.outdated and not one.stale and choice.takes_outdated(result.case.claim_of(one.assertion)):
            yield f"case {result.case.id}: would be rewritten: {one.assertion.text}"
        elif one.accepted or one.key in rewritten or not choice.takes_failure(result, one):
            continue
        elif one.outcome == "failed":
            yield f"case {result.case.id}: this failure would be accepted: {one.assertion.text}"
        elif one.outcome == "flaky" and one.dropped is None:
            yield f"case {result.case.id}: this would be accepted, though it is flaky: {one.assertion.text}"
    if left := [change.id for change in changes if change.edits and change not in choice.taken]:
        yield f"Left as they are: {shorten(', '.join(left), 300)}"
    if known is None:
        yield "No run is of the skill as it is now, so its cases would be run first."
    yield f"The suite, the skill's text and its results would be saved in {near(loaded.paths.accepted.parent)}."
    yield "Nothing was changed."
