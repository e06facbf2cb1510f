"""What to do next."""

from pydantic import Field

from agent_audit.records.record import Record


class Step(Record):
    """A sentence, and the command that it leads up to, if any. A report adds the path and the run's flags."""

    text: str
    verb: str | None = None
    arguments: tuple[str, ...] = ()
    command: str | None = Field(default=None, description="The whole command, ready for a shell.")


def step(text: str, verb: str | None = None, *arguments: object) -> Step:
    return Step(text=text, verb=verb, arguments=tuple(map(str, arguments)))
