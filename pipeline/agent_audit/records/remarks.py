"""What a step has to say beside its results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Remarks:
    """Each of `stops` says why part of the audit could not be carried out. `questions` are for the author."""

    notes: tuple[str, ...] = ()
    stops: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    rewritten: tuple[str, ...] = ()

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(
            tuple(dict.fromkeys(self.notes + other.notes)),
            tuple(dict.fromkeys(self.stops + other.stops)),
            self.questions + other.questions,
            self.rewritten + other.rewritten,
        )


def note(text: str) -> Remarks:
    return Remarks(notes=(text,))


def stop(text: str) -> Remarks:
    return Remarks(stops=(text,))
