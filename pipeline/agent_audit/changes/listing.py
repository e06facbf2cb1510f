"""List a skill's edits as results that are not yet tested."""

import re
from collections import defaultdict
from collections.abc import Sequence

from agent_audit.changes.claims import link_claims
from agent_audit.changes.find import Difference, Edit
from agent_audit.records.edit import EditResult
from agent_audit.records.suite import Claim
from agent_audit.text.phrases import key_words


def list_edits(changes: Difference, claims: Sequence[Claim]) -> tuple[EditResult, ...]:
    touched: dict[Edit, list[str]] = defaultdict(list)
    for name, edits in link_claims(changes, claims).items():
        for edit in edits:
            touched[edit].append(name)
    ids = {claim.id for claim in claims}

    used: set[str] = set()

    def name_edit(edit: Edit) -> str:
        """The first edit of a claim has its id. No two have the same."""
        words = (edit.now or edit.was or "") if edit.part not in ("file", "pointer") else edit.file
        telling = [word for word in re.findall(r"[^\W\d_]{3,}", words[:400].lower()) if key_words(word)]
        name = (
            touched[edit][0] if touched[edit] else "-".join(list(dict.fromkeys(telling))[:3])[:40] or "edit"
        )
        if name in used or (name in ids and not touched[edit]):
            name = next(
                one for size in (4, 12) if (one := f"{name}-{edit.key[:size]}") not in used or size > 4
            )
        used.add(name)
        return name

    return tuple(
        EditResult(
            id=name_edit(edit),
            file=edit.file,
            line=edit.line,
            kind=edit.kind,
            was=edit.was,
            now=edit.now,
            was_at=f"{edit.old.file}:{edit.old.line}" if edit.kind == "moved" and edit.old else None,
            claims=tuple(touched[edit]),
        )
        for edit in changes.edits
    )
