"""The files that pass between a command and its host, and the answers that have come in so far."""

import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from agent_audit.files import write_atomically, writing
from agent_audit.records.record import Record
from agent_audit.records.trial import Usage
from agent_audit.replay import replaying
from agent_audit.store.runs import peek_record
from agent_audit.text.phrases import shows_nothing

# The plugin's guard knows the files by these names.
_FOLDER_PREFIX, _REQUEST, _ANSWER = ".agent-audit-host-", ".request.txt", ".answer.txt"
_MOST_BYTES = 2_000_000


class HostAnswer(Record):
    """What came of one request: its `text`, or the `problem` that made it an error. `round` is when."""

    round: int
    text: str = ""
    problem: str | None = None
    usage: Usage = Usage(cost_usd=None)
    truncated: bool = False


class _State(Record):
    """`version` is a digest of the skills. `asked` counts the times that each open request has been listed."""

    version: str
    seed: str = Field(default_factory=lambda: secrets.token_hex(8))
    folder: Path | None = None
    rounds: int = 0
    asked: dict[str, int] = {}


@dataclass(frozen=True)
class Places:
    """`ledger` keeps the answers. Requests are put `near` a folder, or with none in the temporary one."""

    ledger: Path
    near: Path | None


class Exchange:
    """One command's requests and answers, from its first round to its end. `outdated` if the skill has changed."""

    def __init__(self, places: Places, version: str) -> None:
        self._places = places
        self._state = peek_record(places.ledger / "state.json", _State) or _State(version="")
        self.outdated = self._state.version not in ("", version)
        if self._state.version != version:
            self.discard()
            self._state = _State(version=version)

    @property
    def seed(self) -> str:
        return self._state.seed

    @property
    def rounds(self) -> int:
        return self._state.rounds

    def times_asked(self, name: str) -> int:
        return self._state.asked.get(name, 0) if self._folder else 0

    def recall(self, name: str) -> HostAnswer | None:
        return peek_record(self._places.ledger / f"{name}.json", HostAnswer)

    def remember(self, name: str, entry: HostAnswer) -> None:
        """The request's files go, so that no later trial can come upon what the writer or the judge was told."""
        if not (self._places.ledger / "state.json").exists():
            self._save()
        self._write(self._places.ledger / f"{name}.json", entry.model_dump_json())
        for path in self.locate(name) if self._folder else ():
            with suppress(OSError):
                path.unlink()

    def read_answer(self, name: str) -> tuple[str, str | None]:
        """The text of an answer file, and what is wrong with it."""
        path = self.locate(name)[1]
        try:
            if not path.is_file():
                return "", "no answer file was written"
            if path.stat().st_size > _MOST_BYTES:
                return "", f"the answer file was over {_MOST_BYTES:,} bytes"
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            return "", "the answer file was not UTF-8 text"
        except OSError as error:
            return "", f"the answer file could not be read ({error.strerror})"
        return text.rstrip("\n"), "the answer file was empty" if shows_nothing(text) else None

    def locate(self, name: str) -> tuple[Path, Path]:
        """The request's file and its answer's."""
        folder = self._folder or self._make_folder()
        return folder / f"{name}{_REQUEST}", folder / f"{name}{_ANSWER}"

    def post(self, requests: Sequence[tuple[str, str, bool]]) -> None:
        """Begin a round. Each request is a name, a text, and whether its answer file holds an unusable answer."""
        asked = self._state.asked | {name: self.times_asked(name) + 1 for name, _, _ in requests}
        for name, text, spoilt in requests:
            request, answer = self.locate(name)
            self._write(request, text)
            with suppress(OSError):
                if spoilt:
                    answer.unlink()
        self._state = self._state.model_copy(update={"rounds": self.rounds + 1, "asked": asked})
        self._save()

    def discard(self) -> None:
        # Without its state, what is left of a ledger is never read again.
        with suppress(OSError):
            (self._places.ledger / "state.json").unlink()
        shutil.rmtree(self._places.ledger, ignore_errors=True)
        if folder := self._folder:
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def _folder(self) -> Path | None:
        folder = self._state.folder
        return folder if folder and folder.name.startswith(_FOLDER_PREFIX) and folder.is_dir() else None

    def _make_folder(self) -> Path:
        with replaying(None), writing(self._places.near or Path(tempfile.gettempdir())):
            folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=self._places.near))
        self._write(folder / ".gitignore", "*\n")
        self._state = self._state.model_copy(update={"folder": folder, "asked": {}})
        self._save()
        return folder

    def _save(self) -> None:
        self._write(self._places.ledger / ".gitignore", "*\n")
        self._write(self._places.ledger / "state.json", self._state.model_dump_json())

    def _write(self, path: Path, text: str) -> None:
        with replaying(None):
            write_atomically(path, text)
