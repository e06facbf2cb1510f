"""Gather what a case's trials are given: input files and its image."""

from collections.abc import Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_SKILL_BYTES
from agent_audit.records.call import Image, Job, Profile
from agent_audit.records.options import Options
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, Picture
from agent_audit.skill.belonging import Belonging
from agent_audit.skill.layout import is_secret
from agent_audit.store.paths import SkillPaths
from agent_audit.trials.addresses import load_addressed
from agent_audit.trials.images import read_image


def prepare_job(case: Case, skill: Skill, paths: SkillPaths, options: Options, target: Profile) -> Job:
    """The first skill-arm job. Raises `AuditError` if something it needs is missing."""
    inputs = {name: text.encode() for name, text in case.inputs.items()}
    for name in case.files:
        inputs |= _read_input(skill, case, name)
    return Job(
        case=case,
        skill=skill,
        timeout_s=options.timeout_s or target.timeout_s,
        allowed_tools=skill.allowed_tools,
        inputs=inputs,
        images=load_addressed(case, paths, options, target)
        or (() if case.image is None else (_load_image(case.image, skill, paths, options),)),
    )


def find_scripts(skill: Skill) -> Path | None:
    """The folder of scripts for command checks. A link is not followed out of the skill."""
    folder = (skill.root / "evals").resolve()
    return folder if folder.is_relative_to(skill.root.resolve()) else None


def _load_image(picture: Picture, skill: Skill, paths: SkillPaths, options: Options) -> Image:
    if options.image is not None:
        return read_image(Path(options.image))
    if picture.file is None:
        raise AuditError("it needs an image, and none could be fetched. Pass --image FILE.")
    folder = (
        paths.suite.parent if (paths.suite.parent / picture.file).exists() else paths.readable_suite.parent
    )
    return read_image(_inside(folder / picture.file, [folder, skill.root]))


def _read_input(skill: Skill, case: Case, name: str) -> dict[str, bytes]:
    """A file keeps its folders only if the prompt names them, or its bare name is ambiguous."""
    root = skill.root
    path = _inside(root / name, [root])
    bare = Path(name).name
    keeps_folders = name in case.prompt or [Path(other).name for other in case.files].count(bare) > 1
    placed = path.relative_to(root.resolve()) if keeps_folders else Path(bare)
    members = [path] if path.is_file() else sorted(member for member in path.rglob("*") if member.is_file())
    private = _find_private(skill, members)
    if members and not (members := [member for member in members if member not in private]):
        raise AuditError(
            f"its input {name} is ignored by git or holds a secret, so no trial is given it. "
            "Put a sample that git does not ignore in evals/files/."
        )
    if not members or sum(member.stat().st_size for member in members) > MAX_SKILL_BYTES:
        raise AuditError(f"its input {name} is missing, empty or too large. Correct the case's `files`.")
    try:
        return {(placed / m.relative_to(path)).as_posix(): _inside(m, [root]).read_bytes() for m in members}
    except OSError as error:
        raise AuditError(f"its input {name} cannot be read: {error.strerror}.") from error


def _find_private(skill: Skill, paths: Sequence[Path]) -> set[Path]:
    reals = {path: _inside(path, [skill.root]) for path in paths}
    # If the tests' whole folder is ignored, the files in it are no more private than the case that names them.
    tests = skill.root / "evals"
    is_sample = all(real.is_relative_to(tests) for real in reals.values())
    private = Belonging(tests / skill.main.path if is_sample else skill.path).ignored(reals.values())
    private |= {(skill.root / file.path).resolve() for file in skill.files if file.secrets}
    private |= {real for real in reals.values() if is_secret(real) and not real.is_relative_to(tests)}
    return {path for path, real in reals.items() if real in private}


def _inside(path: Path, folders: Sequence[Path]) -> Path:
    try:
        real = path.resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise AuditError(f"{path} cannot be followed: {error}. Correct the case.") from error
    if not any(real.is_relative_to(folder.resolve()) for folder in folders):
        raise AuditError(f"{path} lies outside the skill, so it is not sent to a model. Copy it inside.")
    return real
