"""List a skill's edits as results that are not yet tested."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from agent_audit.changes.claims import link_claims
from agent_audit.changes.find import Difference, Edit
from agent_audit.records.edit import EditResult
from agent_audit.records.suite import Claim
from agent_audit.text.phrases import key_words


def list_edits(changes: Difference, claims: Sequence[Claim], reason: str = "") -> tuple[EditResult, ...]:
    touched: dict[Edit, list[str]] = defaultdict(list)
    for name, edits in link_claims(changes, claims).items():
        for edit in edits:
            touched[edit].append(name)
    taken = Counter(claim.id for claim in claims)

    def name_edit(edit: Edit) -> str:
        words = (edit.now or edit.was or "") if edit.part not in ("file", "pointer") else edit.file
        telling = [word for word in re.findall(r"[^\W\d_]{3,}", words.lower()) if key_words(word)]
        stem = "-".join(list(dict.fromkeys(telling))[:3])[:40] or "edit"
        taken[stem] += 1
        return stem if taken[stem] == 1 else f"{stem}-{edit.key[:4]}"

    return tuple(
        EditResult(
            id=touched[edit][0] if touched[edit] else name_edit(edit),
            file=edit.file,
            line=edit.line,
            kind=edit.kind,
            was=edit.was,
            now=edit.now,
            was_at=f"{edit.old.file}:{edit.old.line}" if edit.kind == "moved" and edit.old else None,
            outcome="accepted" if edit.key in changes.accepted else "unverified",
            reason="it was accepted" if edit.key in changes.accepted else reason,
            claims=tuple(touched[edit]),
        )
        for edit in changes.edits
    )
