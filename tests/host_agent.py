"""A scripted host: it answers a waiting command's requests from their files alone, as subagents would."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness import Outcome, cli, purpose_of, scripted

WAITING = 4


def read_request(text: str):
    """The purpose, the instructions and the last message."""

    def find(tag):
        return [body for _, body in re.findall(rf"(?s)<({tag}(?:-\w{{8}})?)>\n(.*?)\n</\1>", text)]

    schema = json.loads(find("schema")[-1]) if find("schema") else None
    purpose = purpose_of({"response_format": {"json_schema": {"schema": schema}}})
    return purpose, "".join(find("instructions")), find("user-message")[-1]


@dataclass
class Host:
    """`rounds` holds each round's waiting list, with the `text` of every request."""

    parts: dict = field(default_factory=lambda: scripted().parts)
    rounds: list = field(default_factory=list)

    @property
    def asked(self):
        return [one for waiting in self.rounds for one in waiting]

    def reply(self, text: str) -> str:
        purpose, system, prompt = read_request(text)
        answer = self.parts[purpose](system, prompt)
        return answer if isinstance(answer, str) else json.dumps(answer)

    def answer(self, outcome: Outcome, skip=lambda one: False):
        assert outcome.code == WAITING, outcome
        self.rounds.append(waiting := outcome.summary["waiting"])
        for one in waiting:
            one["text"] = Path(one["request"]).read_text(encoding="utf-8")
            if not skip(one):
                Path(one["answer"]).write_text(self.reply(one["text"]), encoding="utf-8")

    def finish(self, *arguments, skip=lambda one: False) -> Outcome:
        self.rounds = []
        while (outcome := cli(*arguments, "--json")).code == WAITING:
            assert len(self.rounds) < 60
            self.answer(outcome, skip)
        return outcome
