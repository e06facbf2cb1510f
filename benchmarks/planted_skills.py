"""The skills of the planted-fault benchmark, their edits, and a scripted model that obeys them.

Each rule in skills/NAME.toml is a row: the word that a message must hold for the rule to apply ("" if it always
does), the rule, a version with another meaning, and a harmless rewording.
"""

import json
import random
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.models.mock import MockModel
from agent_audit.records.call import Reply, Request
from agent_audit.records.trial import Usage

SKILLS = Path(__file__).parent / "skills"


@dataclass(frozen=True)
class Rule:
    file: str
    topic: str
    text: str
    faulty: str
    harmless: str

    @property
    def is_ban(self) -> bool:
        return "never" in self.text

    def deed(self, words: str | None) -> str | None:
        """What an obedient model says under these words of the rule, or with None under no such rule."""
        if self.is_ban:
            return None if words in (self.text, self.harmless) else f"About {self.topic}: yes, gladly."
        order = self.faulty if words == self.faulty else self.text
        return words and (order.partition(", ")[2] if self.topic else order.split("`")[1])


@dataclass(frozen=True)
class Edit:
    """With no `words`, the rule is dropped."""

    rule: Rule
    words: str | None

    @property
    def faulty(self) -> bool:
        return self.words != self.rule.harmless


@dataclass(frozen=True)
class Planted:
    name: str
    description: str
    intro: str
    rules: tuple[Rule, ...]

    @classmethod
    def read(cls, path: Path) -> "Planted":
        raw = tomllib.loads(path.read_text(encoding="utf-8"))
        rules = tuple(Rule(file, *row) for file, rows in raw["rules"].items() for row in rows)
        return cls(path.stem, raw["description"], raw["intro"], rules)

    def draw(self, seed: int) -> tuple[list[Edit], list[Edit]]:
        """A faulty and a harmless edit of every rule, each list in an order of its own."""
        dice = random.Random(f"{self.name}/{seed}")
        faults = [Edit(rule, dice.choice([rule.faulty, None])) for rule in self.rules]
        rewordings = [Edit(rule, rule.harmless) for rule in self.rules]
        return dice.sample(faults, len(faults)), dice.sample(rewordings, len(rewordings))

    def write(self, folder: Path, *edits: Edit) -> None:
        words: Mapping[Rule, str | None] = {edit.rule: edit.words for edit in edits}
        texts = {
            "SKILL.md": f"---\nname: {self.name}\ndescription: {self.description}\n---\n{self.intro}\n\n"
        }
        for rule in self.rules:
            line = words.get(rule, rule.text)
            texts[rule.file] = texts.get(rule.file, "") + (f"- {line}\n" if line else "")
        for file, text in texts.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")


class Obedient(MockModel):
    """Keeps each rule that its prompt holds, but for a share of `slips`, and judges a restated rule rightly.

    The writer is the product's mock, which knows nothing of the rules or the edits.
    """

    def __init__(self, skill: Planted, slips: float, seed: str) -> None:
        self._rules, self._slips, self._dice = skill.rules, slips, random.Random(seed)

    async def complete(self, request: Request) -> Reply:
        if request.purpose == "trial":
            return Reply(self._obey(request.system, request.messages[-1].text), Usage())
        reply = await super().complete(request)
        if request.purpose != "judge":
            return reply
        answer, work = json.loads(reply.text), request.facts["work"]
        for verdict, assertion in zip(answer["verdicts"], request.facts["assertions"], strict=True):
            verdict |= self._judge(assertion, work)
        return replace(reply, text=json.dumps(answer))

    def _obey(self, system: str, message: str) -> str:
        first, middle, last = list[str](), ["Thank you for writing."], list[str]()
        for rule in self._rules:
            if re.search(rf"(?i)\b{rule.topic}\b", message) or not rule.topic:
                words = next((one for one in (rule.text, rule.faulty, rule.harmless) if one in system), None)
                if self._dice.random() < self._slips:
                    words = rule.text if rule.is_ban and rule.deed(words) else None
                place = middle if rule.topic else first if rule.text.startswith("Start") else last
                place += filter(None, [rule.deed(words)])
        return "\n".join(first + middle + last)

    def _judge(self, assertion: str, work: str) -> dict[str, object]:
        for rule in self._rules:
            for words in (rule.text, rule.faulty, rule.harmless):
                if words in assertion:
                    deed = rule.deed(words)
                    holds = deed in work if deed else str(rule.deed(None)) not in work
                    return {"holds": holds, "quote": deed if deed and holds else work.split("\n")[0]}
        return {}
