"""Take every case of a plan to its verdict, each at its own pace."""

from collections import Counter
from dataclasses import replace

from agent_audit.audit.case import run_case
from agent_audit.audit.context import Context
from agent_audit.audit.new_cases import CaseWriter
from agent_audit.audit.plan import AuditPlan
from agent_audit.concurrency import map_ordered
from agent_audit.records.remarks import Remarks, note
from agent_audit.records.suite import Case
from agent_audit.store.result_log import ResultLog
from agent_audit.store.suite_edits import MarkSilent
from agent_audit.text.phrases import count_of
from agent_audit.trials.addresses import fetch_addressed
from agent_audit.trials.images import ImageError
from agent_audit.trials.pictures import PictureFinder


async def run_cases(
    context: Context, plan: AuditPlan, writer: CaseWriter | None = None
) -> tuple[ResultLog, Remarks]:
    results, tally, remarks, total = (
        ResultLog(len(plan.cases)),
        Counter[str](),
        list[Remarks](),
        len(plan.cases),
    )
    pictures = PictureFinder(context.loaded.paths, context.options.image)

    async def take(position: int) -> None:
        planned = plan.cases[position]
        case = planned.case
        if writer is not None and case.planned:
            written, said = await writer.write(case)
            remarks.append(said)
            if written is None or context.options.cases:
                return
            case = written
        try:
            case = await _fetch_image(context, pictures, case)
        except ImageError as error:
            remarks.append(note(f"No image: {error}"))
        result = await run_case(context, replace(planned, case=case), graded=plan.graded)
        results.put(position, result)
        trial = result.shown_trial
        tally["done"] += 1
        tally["answered"] += trial is not None and trial.answer.output is not None
        if planned.lacks_assertions:
            tally.update(given=bool(result.assertions), assertions=len(result.assertions))
            if trial and trial.answer.output is None:
                context.suite.apply(MarkSilent(case))
        context.progress.show("Running cases", tally["done"], total)

    context.progress.show("Running cases", 0, total)
    # Twice as many cases are open as may call at once, so a case that waits to retry does not slow the rest.
    await map_ordered(take, range(total), max(16, 2 * context.services.scheduler.concurrency))
    if tally["done"]:
        context.progress.say(f"{tally['answered']} of {count_of(tally['done'], 'eval')} returned output")
    if tally["given"]:
        written = count_of(tally["assertions"], "assertion")
        context.progress.say(f"Wrote {written} across {count_of(tally['given'], 'eval')}")
    elif tally["done"] and all(one.case.real_assertions for one in plan.cases):
        context.progress.say("Assertions already present — skipping Step 3.")
    results.close_gaps()
    return results, sum(remarks, Remarks())


async def _fetch_image(context: Context, pictures: PictureFinder, case: Case) -> Case:
    can_use = context.suite.writable and "vision" in context.grader.target.abilities
    if case.image is None or case.image.file or not can_use:
        await fetch_addressed(case, context.loaded.paths, context.options, context.grader.target)
        return case
    context.progress.show("Finding an image")
    context.suite.apply(await pictures.fetch(case, case.image))
    return context.suite.find(case.id) or case
