"""The shapes of the writer's answers. A field with a default is one that a question may leave out."""

from typing import Annotated, Literal

from pydantic import StrictBool

from agent_audit.generate.users import UserAnswer
from agent_audit.models.structured import sized
from agent_audit.records.record import Record

Material = Literal["nothing", "repository", "image", "files"]


class PickedClaim(Record):
    n: int
    id: str = sized(32, default="")
    kind: Literal["order", "ban", "listed-as-wrong"] = "order"
    scope: Literal["always", "sometimes"] = "always"
    when: str = sized(120, default="")
    group: str = sized(40, default="")
    repeats: tuple[int, ...] = sized(8, default=())
    step: int = 0

    @property
    def explained(self) -> bool:
        """False if the writer only picked the statement, and did not say what it means."""
        return "kind" in self.model_fields_set


class Conflict(Record):
    n: int
    against: int


class ClaimsAnswer(Record):
    job: str = sized(400, default="")
    claims: tuple[PickedClaim, ...]
    input: Material = "nothing"
    asks_first: bool = False
    needs: tuple[Literal["mcp", "shell", "network", "browser", "skills"], ...] = sized(5, default=())
    packages: tuple[Annotated[str, sized(60)], ...] = sized(15, default=())
    programs: tuple[Annotated[str, sized(40)], ...] = sized(10, default=())
    conflicts: tuple[Conflict, ...] = sized(5, default=())
    questions: tuple[Annotated[str, sized(200)], ...] = sized(3, default=())


class CaseFile(Record):
    path: str = sized(60)
    text: str = sized(1900, default="")
    old_code: str = sized(1900, default="")
    new_code: str = sized(1900, default="")


class CannedAnswer(Record):
    command: str = sized(40)
    match: str = sized(100, default="")
    stdout: str = sized(1900, default="")
    exit_code: int = 0


class CaseAnswer(Record):
    files: tuple[CaseFile, ...] = sized(4, default=())
    message: str = sized(1900)
    expected: str = sized(600, default="")
    image_query: str = sized(80, default="")
    no_image: bool = False
    setup: str = sized(6000, default="")
    stand_ins: tuple[CannedAnswer, ...] = sized(8, default=())
    programs: tuple[Annotated[str, sized(40)], ...] = sized(10, default=())
    follow_ups: tuple[Annotated[str, sized(1900)], ...] = sized(3, default=())
    user: UserAnswer = UserAnswer()
    skipped: tuple[Annotated[str, sized(60)], ...] = sized(20, default=())


class ProposedAssertion(Record):
    rule: str = sized(60, default="")
    text: str = sized(300)
    about: Literal["presence", "absence"] = "presence"
    check: Literal[
        "judge",
        "person",
        "contains",
        "not_contains",
        "starts_with",
        "ends_with",
        "heading",
        "order",
        "matches",
        "not_matches",
        "word_count",
        "line_count",
        "json_schema",
        "file_written",
        "tool_used",
        "tool_unused",
        "tool_tried",
        "file_matches",
        "file_lacks",
        "command",
    ] = "judge"
    value: str = sized(2000, default="")
    turn: int = 0

    @property
    def absent(self) -> bool | None:
        """None if the writer did not say."""
        return self.about == "absence" if "about" in self.model_fields_set else None


class AssertionsAnswer(Record):
    unmet: tuple[Annotated[str, sized(60)], ...] = sized(20, default=())
    assertions: tuple[ProposedAssertion, ...] = sized(20, 1)


class FairnessAnswer(Record):
    rule_applies: StrictBool
    assertion_fair: StrictBool
    took_a_tool: bool = False


class ReversedRule(Record):
    opposite: str = sized(600)


class TasksAnswer(Record):
    task_1: str = sized(1500)
    task_2: str = sized(1500)


class QueriesAnswer(Record):
    should_trigger: tuple[Annotated[str, sized(400)], ...] = sized(8, 8)
    near_misses: tuple[Annotated[str, sized(400)], ...] = sized(8, 8)
