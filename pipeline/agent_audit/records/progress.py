"""How an audit tells whoever is watching what it is doing."""

from dataclasses import dataclass
from typing import Protocol


class Progress(Protocol):
    def say(self, text: str) -> None:
        """Report a finished step, or a warning."""

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        """Report what is under way."""

    def confirm(self, question: str) -> bool:
        """Ask, if someone is there to answer. The default is no."""


class Silent:
    def say(self, text: str) -> None:
        """Progress that nobody watches."""

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        """Progress that nobody watches."""

    def confirm(self, question: str) -> bool:
        return False


@dataclass(frozen=True)
class Named:
    """The progress of one audit among several."""

    name: str
    whole: Progress

    def say(self, text: str) -> None:
        self.whole.say(f"{self.name}: {text}")

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        self.whole.show(f"{self.name}: {activity}", done, total)

    def confirm(self, question: str) -> bool:
        return self.whole.confirm(question)
