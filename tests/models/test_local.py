"""The smallest real model, through the same download, conversion and server as the default one."""

import os
from pathlib import Path
from typing import Literal

import pytest

from agent_audit.models.budget import Budget
from agent_audit.models.local.model import LocalModel
from agent_audit.models.scheduler import Meter, Scheduler
from agent_audit.models.structured import Question, StructuredModel, sized
from agent_audit.records.record import Record
from harness import cli, load_suite, write_skill

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("AGENT_AUDIT_THREADS", "1")


def children():
    return {pid for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()}


def test_a_whole_audit(tmp_path):
    """This proves the plumbing. The model is far too small for its verdict to mean anything."""
    body = "- Keep the reply under 400 words.\n- Never write in French.\n- Never swear."
    skill = write_skill(
        tmp_path, body, evals=[{"id": 1, "prompt": "What is the capital of France? One word."}]
    )
    before = children()
    result = cli("run", skill, "--model", f"local:{TINY}", "--json")
    assert result.code in (0, 1, 3) and "small-model" in result.summary["labels"]
    assert (result.summary["cost_usd"], result.summary["usage"]["output_tokens"] > 0) == (0, True)
    assert result.summary["calls"]["trial"] >= 2
    assert load_suite(skill)["evals"][0]["prompt"].startswith("What is")
    assert children() == before


class Note(Record):
    n: int
    t: str = sized(5)


class Facts(Record):
    city: Literal["Paris", "Oslo", 'Ré"me']
    notes: tuple[Note, ...] = sized(2, 2)


@pytest.mark.anyio
async def test_it_knows_a_fact_and_keeps_to_a_schema():
    model = LocalModel(TINY, os.environ)
    question = Question(
        "json_only", "The capital of France is Paris.", {"schema": "the capital of France"}, Facts
    )
    try:
        answer = await StructuredModel(model, Scheduler(1, Budget(None)), Meter()).ask(question)
    finally:
        await model.close()
    assert (answer.city, [len(note.t) <= 5 for note in answer.notes]) == ("Paris", [True, True])


def test_a_file_that_is_not_a_model(tmp_path):
    (tmp_path / "broken.gguf").write_text("not a model")
    result = cli("run", write_skill(tmp_path, "Never swear."), "--model", f"local:{tmp_path / 'broken.gguf'}")
    assert result.code == 2 and "broken.gguf: the model did not load" in result.err
