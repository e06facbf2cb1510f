"""Join the shards of one collection."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from agent_audit.commands.collection.save import FILE_NAME, Results, save_results
from agent_audit.errors import AuditError
from agent_audit.exit_codes import PASSED, pick_worst
from agent_audit.records.collection import Collection, Member, Settings, Shards
from agent_audit.skill import layout
from agent_audit.store.runs import load_record


def merge_collections(paths: Sequence[Path], root: Path, folder: Path) -> Collection:
    """Write the next `collection-N` in `folder`. With a shard missing, the result can fail but not pass."""
    parts: dict[Path, Collection] = {}
    for path in paths:
        for file, part in _load(path).items():
            if file in parts:
                raise AuditError(f"{file} is given twice. Name each shard once.")
            parts[file] = part
    shards = _join_shards(parts)
    missing = tuple(n for n in range(1, shards.count + 1) if n not in shards.held) if shards else ()
    settings = _join_settings(parts)
    _refuse_repeats((file, member.path) for file, part in parts.items() for member in part.members)
    results = Results(
        tuple(sorted(origin for part in parts.values() for origin in part.origins)),
        [_relink(member, file.parent) for file, part in parts.items() for member in part.members],
        [message for part in parts.values() for message in part.unreadable],
        pick_worst(part.exit_code if part.unreadable else PASSED for part in parts.values()),
        settings,
        shards if missing else None,
        missing,
    )
    return save_results(results, root, folder)


def _load(path: Path) -> dict[Path, Collection]:
    """A file, a collection's folder, or the shards anywhere below a folder."""
    real = layout.real_path(path)
    for file in (real, real / FILE_NAME):
        if layout.is_file(file):
            return {file: load_record(file, Collection)}
    found = {file: load_record(file, Collection) for file in sorted(real.rglob(FILE_NAME))}
    # The folder may also hold whole runs and earlier merges.
    shards = {file: one for file, one in found.items() if one.shards and not one.missing_shards}
    if not shards:
        raise AuditError(
            f"{path}: no shard's {FILE_NAME} in or below it. Name the folders that `run --shard` saved."
        )
    return shards


def _refuse_repeats(held: Iterable[tuple[Path, str]]) -> None:
    seen: dict[str, Path] = {}
    for file, name in held:
        if name in seen:
            raise AuditError(
                f"{file} and {seen[name]} both hold {name}. Name the shards of one run, once each."
            )
        seen[name] = file


def _join_shards(parts: Mapping[Path, Collection]) -> Shards | None:
    (first, sample), *others = parts.items()
    count = sample.shards.count if sample.shards else None
    for file, part in others:
        if (part.shards.count if part.shards else None) != count:
            raise AuditError(
                f"{file} and {first} were split differently. Give every shard the same N in I/N."
            )
    held = [(file, number) for file, part in parts.items() if part.shards for number in part.shards.held]
    _refuse_repeats((file, f"shard {number}/{count}") for file, number in held)
    return None if count is None else Shards(held=tuple(sorted(number for _, number in held)), count=count)


def _join_settings(parts: Mapping[Path, Collection]) -> Settings | None:
    known = {file: part.settings for file, part in parts.items() if part.settings is not None}
    if not known:
        return None
    # A shard with no scored skill records no rubric, so compare against one that does.
    first = max(known, key=lambda file: known[file].rubric is not None)
    for file, settings in known.items():
        for name in settings.list_differences(known[first]):
            raise AuditError(
                f"{file} has {name} {getattr(settings, name)}, but {first} has {getattr(known[first], name)}. "
                "Run every shard with the same settings."
            )
    return known[first]


def _relink(member: Member, folder: Path) -> Member:
    """A shard may have been copied here without its runs."""
    is_here = member.report is not None and layout.is_file(folder / member.report)
    return member.model_copy(update={"report": str(folder / str(member.report)) if is_here else None})
