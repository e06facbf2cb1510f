"""What the writer made of a skill's edits. It lives in the runs until they are accepted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from agent_audit.files import write_atomically
from agent_audit.records.change import ReadChange
from agent_audit.records.edit import EditTest, EditTests, Intent
from agent_audit.store.runs import list_runs, peek_record

_FILE = "edits.json"
# A run that was cut short has saved only some, so a few earlier runs are read too.
_MOST_RUNS = 5


@dataclass
class SavedReview:
    """`earlier` holds other runs' files, newest first. Whatever this run uses of them, it saves again."""

    folder: Path
    writer: str
    earlier: Sequence[EditTests]
    _tests: dict[str, EditTest] = field(default_factory=dict)
    _readings: dict[str, tuple[ReadChange, ...]] = field(default_factory=dict)
    _intents: dict[str, Intent] = field(default_factory=dict)

    @classmethod
    def open(cls, runs: Path, folder: Path, writer: str) -> Self:
        files = [file for run in list_runs(runs) if (file := run / _FILE).exists()][:_MOST_RUNS]
        return cls(folder, writer, list(filter(None, (peek_record(file, EditTests) for file in files))))

    @property
    def _by_this_writer(self) -> list[EditTests]:
        return [one for one in self.earlier if one.writer == self.writer]

    def find_reading(self, key: str) -> tuple[ReadChange, ...] | None:
        return next((one.readings[key] for one in self._by_this_writer if key in one.readings), None)

    def keep_reading(self, key: str, changes: Sequence[ReadChange]) -> None:
        self._readings[key] = tuple(changes)
        self._save()

    def find_test(self, key: str) -> EditTest | None:
        found = (one.tests[key] for one in self._by_this_writer if key in one.tests)
        return self._tests.get(key) or next(found, None)

    def find_test_of(self, edits: Collection[str]) -> EditTest | None:
        """The test of the change that is made of the edits with these keys."""
        readings = (self._readings, *(one.readings for one in self._by_this_writer))
        read = (
            one for some in readings for part in some.values() for one in part if {*one.edits} == {*edits}
        )
        return next(filter(None, (self.find_test(one.key) for one in read)), None)

    def keep_test(self, key: str, test: EditTest) -> None:
        self._tests[key] = test
        self._save()

    def recall_intents(self, skill_digest: str, edits: Collection[str]) -> list[str]:
        """What was said of other versions of the skill, as long as an edit that it described still stands."""
        for one in reversed(self.earlier):
            self._intents |= {
                version: said for version, said in one.intents.items() if {*said.edits} & {*edits}
            }
        self._intents.pop(skill_digest, None)
        return [said.text for said in self._intents.values()]

    def keep_intent(self, skill_digest: str, text: str, edits: Sequence[str]) -> None:
        self._intents[skill_digest] = Intent(text=text, edits=tuple(edits))
        self._save()

    def _save(self) -> None:
        saved = EditTests(
            writer=self.writer, tests=self._tests, readings=self._readings, intents=self._intents
        )
        write_atomically(self.folder / _FILE, saved.model_dump_json(indent=2, exclude_defaults=True))
