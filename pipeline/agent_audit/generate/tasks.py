"""Write tasks for an agent that has none, to be scored by a rubric."""

from agent_audit.generate.writer import Writer
from agent_audit.records.call import CallError
from agent_audit.records.suite import Case, is_blank


async def write_tasks(writer: Writer) -> list[Case]:
    """Up to two different tasks from one call. Raises `CallError` if the writer gives none."""
    answer, model = await writer.draft_tasks(), writer.model.profile.model
    prompts = [
        text for text in dict.fromkeys([answer.task_1.strip(), answer.task_2.strip()]) if not is_blank(text)
    ]
    if not prompts:
        raise CallError("empty", f"{model} wrote no task. Run again, or name a larger --writer.")
    cases = [Case(id=number, prompt=prompt, protocol="rubric") for number, prompt in enumerate(prompts, 1)]
    return [case.model_copy(update={"generated": case.fingerprint}) for case in cases]
