"""Set a command up to be answered by its host, in rounds."""

import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from agent_audit.audit.load import LoadedSkill
from agent_audit.errors import AuditError
from agent_audit.models.host.exchange import Places
from agent_audit.models.host.rounds import open_rounds
from agent_audit.records.call import Profile
from agent_audit.records.options import Options
from agent_audit.records.progress import Progress
from agent_audit.records.record import digest
from agent_audit.store.user_cache import find_user_cache


def open_host(
    options: Options, skills: Sequence[LoadedSkill], target: Profile, progress: Progress
) -> AbstractAsyncContextManager[None]:
    if options.targets or options.batch:
        flag = "--targets" if options.targets else "--batch"
        raise AuditError(f"The host cannot write or judge for {flag}. Name another --writer and --judge.")
    if target.runner != "chat":
        raise AuditError(
            f"The host cannot write or judge for the {target.runner} runner. Add --runner chat, or name "
            "another --writer and --judge."
        )
    home = skills[0].paths.runs if skills else find_user_cache()
    subject = digest([os.fsencode(one.skill.path.resolve()) for one in skills])[:8]
    places = Places(home / f".host-{subject}", _choose_folder(skills))
    return open_rounds(places, digest([one.skill.digest for one in skills]), progress)


def _choose_folder(skills: Sequence[LoadedSkill]) -> Path | None:
    """An agent may use its working folder without asking. Inside a skill, a trial would be too near the suite."""
    here = Path.cwd()
    inside = any(
        one.skill.kind == "skill" and here.is_relative_to(one.skill.root.resolve()) for one in skills
    )
    return here if os.access(here, os.W_OK) and not inside else None
