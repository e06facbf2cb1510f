"""Gather what a case's trials are given: input files and its image."""

from collections.abc import Sequence
from pathlib import Path

from agent_audit.audit.context import Session
from agent_audit.errors import AuditError
from agent_audit.files import write_atomically
from agent_audit.limits import MAX_SKILL_BYTES
from agent_audit.records.call import Image, Job
from agent_audit.records.record import digest
from agent_audit.records.suite import Case, Picture
from agent_audit.store.suite_draft import to_json
from agent_audit.trials.images import ImageError, download_image, find_image, read_image, suffix_for


async def fetch_image(session: Session, case: Case) -> Case:
    """Find, download and keep the case's image, if it has none yet."""
    picture, found = case.image, session.pictures
    if picture is None or picture.file or not session.may_write or "vision" not in session.target.abilities:
        return case
    # Searches are rate-limited, and several cases may want the same picture.
    async with session.searching:
        if picture not in found:
            session.progress.show("Finding an image")
            try:
                found[picture] = await _obtain(picture, session.options.image)
            except ImageError as error:
                session.note(f"No image: {error}")
                found[picture] = None
    if (hit := found[picture]) is not None:
        _keep(session, case, *hit)
    return next((stored for stored in session.loaded.own_cases if stored.id == case.id), case)


async def _obtain(picture: Picture, given: Path | str | None) -> tuple[str | None, Image]:
    if given is not None:
        return None, read_image(Path(given))
    if picture.url:
        return picture.url, await download_image(picture.url)
    return await find_image(picture.query or "")


def _keep(session: Session, case: Case, url: str | None, image: Image) -> None:
    paths = session.loaded.paths
    path = paths.beside_suite("audit-images") / f"{digest(image.data)[:12]}{suffix_for(image)}"
    write_atomically(path, image.data, durable=True)
    with session.edit() as draft:
        if (stored := draft.case(case)) is None or stored.image is None:
            return
        picture = Picture(
            file=path.relative_to(paths.suite.parent).as_posix(), url=url, query=stored.image.query
        )
        draft.set_fields(stored, {"image": to_json(picture)})
        if url and url not in stored.prompt and stored.untouched:
            linked = stored.model_copy(update={"prompt": f"{stored.prompt}\n\n{url}"})
            draft.set_fields(stored, {"prompt": linked.prompt, "generated": linked.fingerprint})


def prepare_job(session: Session, case: Case) -> Job:
    """The first skill-arm job. Raises `AuditError` if something it needs is missing."""
    inputs = {name: text.encode() for name, text in case.inputs.items()}
    for name in case.files:
        inputs |= _read_input(session, case, name)
    return Job(
        case=case,
        skill=session.skill,
        timeout_s=session.options.timeout_s or session.target.timeout_s,
        allowed_tools=session.skill.allowed_tools,
        inputs=inputs,
        images=() if case.image is None else (_load_image(session, case.image),),
    )


def _load_image(session: Session, picture: Picture) -> Image:
    if session.options.image is not None:
        return read_image(Path(session.options.image))
    if picture.file is None:
        raise AuditError("it needs an image, and none could be fetched. Pass --image FILE.")
    paths = session.loaded.paths
    folder = (
        paths.suite.parent if (paths.suite.parent / picture.file).exists() else paths.readable_suite.parent
    )
    return read_image(_inside(folder / picture.file, [folder, session.skill.root]))


def _read_input(session: Session, case: Case, name: str) -> dict[str, bytes]:
    """A file keeps its folders only if the prompt names them, or its bare name is ambiguous."""
    root = session.skill.root
    path = _inside(root / name, [root])
    bare = Path(name).name
    keeps_folders = name in case.prompt or [Path(other).name for other in case.files].count(bare) > 1
    placed = path.relative_to(root.resolve()) if keeps_folders else Path(bare)
    members = [path] if path.is_file() else sorted(member for member in path.rglob("*") if member.is_file())
    if not members or sum(member.stat().st_size for member in members) > MAX_SKILL_BYTES:
        raise AuditError(f"its input {name} is missing, empty or too large. Correct the case's `files`.")
    try:
        return {(placed / m.relative_to(path)).as_posix(): _inside(m, [root]).read_bytes() for m in members}
    except OSError as error:
        raise AuditError(f"its input {name} cannot be read: {error.strerror}.") from error


def _inside(path: Path, folders: Sequence[Path]) -> Path:
    try:
        real = path.resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise AuditError(f"{path} cannot be followed: {error}. Correct the case.") from error
    if not any(real.is_relative_to(folder.resolve()) for folder in folders):
        raise AuditError(f"{path} lies outside the skill, so it is not sent to a model. Copy it inside.")
    return real
