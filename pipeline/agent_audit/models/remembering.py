"""A model whose answers are kept, so that the same question is not paid for twice."""

from dataclasses import dataclass

from agent_audit.models.structured import Question, Shape, StructuredModel
from agent_audit.prompts.render import render
from agent_audit.records.record import digest
from agent_audit.store.cache import Cache


@dataclass(frozen=True, kw_only=True)
class RememberingModel(StructuredModel):
    cache: Cache

    async def ask(self, question: Question[Shape]) -> Shape:
        asked = render(question.prompt, **question.facts)
        key = digest(self.profile.model, self.profile.endpoint, question.system, asked)
        if (answer := self.cache.get(key, question.shape)) is None:
            answer = await super().ask(question)
            self.cache.put(key, answer.model_dump_json(exclude_unset=True))
        return answer


def remember(model: StructuredModel, cache: Cache) -> StructuredModel:
    return RememberingModel(**vars(model), cache=cache)
