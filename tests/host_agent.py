"""A scripted host: it answers a waiting command's requests from their files alone, as subagents would."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import Outcome, cli, scripted

WAITING = 4


def read_request(text: str):
    """The request as the body that a server would be sent, so that any scripted responder can answer it."""
    roles = {"instructions": "system", "user-message": "user", "your-earlier-reply": "assistant"}
    parts = re.findall(rf"(?ms)^<(({'|'.join(roles)}|schema)(?:-\w{{8}})?)>\n(.*?)\n</\1>", text)
    schema = next((json.loads(words) for _, tag, words in parts if tag == "schema"), {})
    return {
        "messages": [{"role": roles[tag], "content": words} for _, tag, words in parts if tag in roles],
        "response_format": {"json_schema": {"schema": schema}},
    }


@dataclass
class Host:
    """`rounds` holds each round's waiting list, with the `text` of every request."""

    respond: Callable = field(default_factory=scripted)
    rounds: list = field(default_factory=list)

    @property
    def asked(self):
        return [one for waiting in self.rounds for one in waiting]

    def reply(self, text: str) -> str:
        return self.respond(read_request(text)).text

    def answer(self, outcome: Outcome):
        assert outcome.code == WAITING, outcome
        self.rounds.append(waiting := outcome.summary["waiting"])
        for one in waiting:
            one["text"] = Path(one["request"]).read_text(encoding="utf-8")
            Path(one["answer"]).write_text(self.reply(one["text"]), encoding="utf-8")

    def finish(self, *arguments) -> Outcome:
        self.rounds = []
        while (outcome := cli(*arguments, "--json")).code == WAITING:
            assert len(self.rounds) < 60
            self.answer(outcome)
        return outcome
