"""One difference between two versions of a skill."""

from dataclasses import dataclass
from typing import Literal

from agent_audit.records.edit import EditKind
from agent_audit.records.result import Place

# A statement; a line that is none, such as a title or a tag; a key of the frontmatter; a script or an asset;
# or a file that is still there, but that the skill has begun or ceased to point to.
Part = Literal["prose", "title", "header", "file", "pointer"]


@dataclass(frozen=True, eq=False)
class Edit:
    """`line` counts in today's file. `old` and `new` say where the words stand, and may be of any length.

    `was` and `now` are what to show, and are bounded. In code and data they take in a little of what is around
    the difference. `key` stands for this very edit of this old version, wherever other edits push it.
    A setting is what the words stand under: "Refunds > <forbidden> > Never:".
    An edit is `trivial` only if code can prove that no word and no meaning changed.
    """

    kind: EditKind
    file: str
    line: int
    old: Place | None
    new: Place | None
    part: Part
    was: str | None
    now: str | None
    key: str
    setting_was: str = ""
    setting_now: str = ""
    trivial: bool = False
    header_key: str | None = None
