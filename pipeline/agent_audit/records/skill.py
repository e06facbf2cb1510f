"""A skill as read from disk, and what lint says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from agent_audit.records.record import Record, digest
from agent_audit.text.pointers import Home, is_program, may_hold_answers, measure_distances

Severity = Literal["error", "warning", "advice"]


class Finding(Record):
    """One lint result. The message ends with the remedy."""

    rule: str
    severity: Severity
    file: str
    line: int
    message: str


@dataclass(frozen=True)
class SkillFile:
    """One file of a skill's content. `text` is None for binary data. Only a script's has CR or a BOM.

    If only a digest of the content is at hand, `stands_for` holds it. `secrets` are those that were found in the
    file. The main file has them masked, and any other is withheld.
    """

    path: str
    data: bytes
    text: str | None
    executable: bool = False
    stands_for: str | None = None
    secrets: tuple[Finding, ...] = ()

    @classmethod
    def from_digest(
        cls, path: str, mark: str, executable: bool = False, secrets: tuple[Finding, ...] = ()
    ) -> "SkillFile":
        return cls(path, mark.encode(), None, executable, mark, secrets)

    @property
    def withheld(self) -> bool:
        return bool(self.secrets) and self.text is None

    @cached_property
    def digest(self) -> str:
        """Changes with the content, but not with line ends or encoding."""
        return self.stands_for or digest(self.data if self.text is None else self.text)


@dataclass(frozen=True)
class Skill:
    """What is audited. `files` is its whole content, main file first, and never holds tests or runs.

    A file is named by the way to it from `root`, so a shared one starts with `../`. So does `plugin`, the root of the
    skill's plugin. `sources` are the places on disk that the content depends on.
    """

    kind: Literal["skill", "agent"]
    path: Path
    name: str
    description: str
    files: tuple[SkillFile, ...]
    body_line: int = 1
    allowed_tools: tuple[str, ...] = ()
    header: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    plugin: str | None = None
    sources: frozenset[Path] = field(default=frozenset(), compare=False)

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def main(self) -> SkillFile:
        return self.files[0]

    @property
    def body(self) -> str:
        """The main file from `body_line` on: everything after the frontmatter."""
        return "\n".join((self.main.text or "").split("\n")[self.body_line - 1 :])

    @cached_property
    def distances(self) -> dict[str, int]:
        """For each file that the main file leads to, how many pointers lie on the way."""
        texts = {file.path: file.text for file in self.files}
        return measure_distances(texts, Home(self.root.as_posix(), self.plugin))

    @cached_property
    def given(self) -> frozenset[str]:
        """The files that the model is given: the main file, and what that points to, directly or not."""
        return frozenset(self.distances)

    @cached_property
    def texts(self) -> dict[str, str]:
        """The text of each file that the model is given."""
        return {
            file.path: file.text for file in self.files if file.text is not None and file.path in self.given
        }

    @cached_property
    def installed(self) -> tuple[SkillFile, ...]:
        """The files that a trial's folder holds. A program may open any file unnamed, but needs no answers."""
        runs = any(is_program(path, text) for path, text in self.texts.items())

        def may_be_opened(file: SkillFile) -> bool:
            return runs and (is_program(file.path, file.text) or not may_hold_answers(file.path, file.text))

        files = (file for file in self.files if not file.withheld)
        return tuple(file for file in files if file.path in self.given or may_be_opened(file))

    @cached_property
    def digest(self) -> str:
        """Changes with the content and its modes, but not with line ends or encoding."""
        contents = ((file, file.data if file.text is None else file.text) for file in self.files)
        return digest([(file.path, content, *["executable"] * file.executable) for file, content in contents])

    def with_texts(self, texts: Mapping[str, str]) -> "Skill":
        """A copy with some files rewritten. The frontmatter must keep its length."""
        files = tuple(
            replace(file, text=texts[file.path], data=texts[file.path].encode())
            if file.path in texts
            else file
            for file in self.files
        )
        return replace(self, files=files)
