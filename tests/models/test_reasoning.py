"""Reasoning is taken off a reply, and nothing else is."""

import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.models.json_answer import read_answer
from agent_audit.models.reasoning import strip_reasoning
from agent_audit.records.call import Reply
from agent_audit.records.record import Record
from agent_audit.records.trial import Usage

MARKS = [
    ("<think>", "</think>"),
    ("<THINK>", "</THINK>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("<mm:think>", "</mm:think>"),
    ("<scratchpad >", "</scratchpad >"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("", "</think>"),
]
PIECES = [
    "Ahoy,",
    "I think",
    " ",
    "\n",
    "\r\n",
    "{",
    "}",
    "<b>",
    "a < b",
    "退款",
    "`</think>`",
    "think>",
    ".",
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
spaces = st.sampled_from(["", " ", "\n", "\r\n\r\n"])


@given(texts)
def test_a_reply_without_reasoning_is_untouched(reply):
    assert strip_reasoning(reply) == reply


@given(st.sampled_from(MARKS), spaces, texts, spaces, texts)
def test_only_the_reply_is_left(marks, before, thoughts, gap, rest):
    reply = f"Dear member{rest}"
    assert strip_reasoning(f"{before}{marks[0]}{thoughts}{marks[1]}{gap}{reply}") == reply


@given(st.sampled_from(MARKS[:-1]), texts)
def test_reasoning_that_never_ends_leaves_no_reply(marks, thoughts):
    assert strip_reasoning(marks[0] + thoughts) == ""


@given(st.lists(st.sampled_from([*PIECES, *(mark for pair in MARKS for mark in pair)])).map("".join))
def test_nothing_is_ever_added_or_reordered(text):
    remaining = iter(text)
    assert all(letter in remaining for letter in strip_reasoning(text))


@pytest.mark.parametrize(
    "reply",
    [
        "Qwen ends its reasoning with </think>, then answers.",
        "Qwen writes </think> when it is done.",
        "Like this:\n```\nhm\n</think>\nHello\n```",
        "Models write <think>their notes</think> first.",
    ],
)
def test_a_reply_about_the_marks_is_untouched(reply):
    assert strip_reasoning(reply) == reply


def test_marks_that_the_skill_orders_are_part_of_the_reply():
    reply = "<thinking>Plan</thinking> Done"
    assert strip_reasoning(f"<think>hm</think>{reply}", "Plan in <thinking> tags.") == reply


@pytest.mark.parametrize(
    "text",
    [
        "<think>hm</think>\n<answer>\nHi\nBye\n</answer>",
        "<|START_THINKING|>hm<|END_THINKING|><|START_RESPONSE|>Hi\nBye<|END_RESPONSE|>",
        "analysisWe greet.assistantfinalHi\nBye",
        "Hi\nBye<|im_end|>",
        "<think>hm</think>Hi\n<think>and then\n```\n</think>\nBye",
    ],
)
def test_what_a_chat_template_adds_is_not_the_reply(text):
    assert strip_reasoning(text) == "Hi\nBye"


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        ("<answer>4</answer>", "Put it in <answer> tags."),
        ("<reflection>Easy</reflection> 4", "Open with a Reflection element."),
        ("Like so:\n```\n<think>a</think>\n```", ""),
        ("Yes.\n<think> opens a block.", ""),
    ],
)
def test_the_replys_own_tags_outlast_the_reasoning(reply, asked):
    assert strip_reasoning(f"<think>hm</think>{reply}", asked) == reply


class Vote(Record):
    quote: str = ""
    holds: bool = False


YES, NO = '{"holds": true}', '{"holds": false}'


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        (f"<think>Maybe {NO}</think>{YES}", True),
        (f"Maybe {NO}\n</think>\n\n```json\n{YES}\n```", True),
        (f"{NO} is my first guess.</think>{YES}", True),
        (f'Each is {{quote, holds}}, not {{"a": 1}} or {{}}:\n{YES}', True),
        ("```json\n" + json.dumps({"quote": "a</think>b", "holds": True}) + "\n```", True),
        (f"{NO} or rather {YES}", None),
        (f"<think>Maybe {YES}", None),
    ],
)
def test_the_answer_is_found_among_reasoning_and_prose(text, holds):
    answer = read_answer(Reply(text, Usage()), Vote, Vote.model_json_schema())
    assert (answer and answer.holds) == holds


class Mark(Record):
    score: Literal["4", "n/a"]


@pytest.mark.parametrize(("given", "score"), [(4, "4"), ("N/A", "n/a"), (7, None), (True, None)])
def test_a_choice_is_read_whatever_its_case_or_type(given, score):
    answer = read_answer(Reply(json.dumps({"score": given}), Usage()), Mark, Mark.model_json_schema())
    assert (answer and answer.score) == score


def test_a_draft_in_a_reply_that_was_cut_is_no_answer():
    assert read_answer(Reply(f"Maybe {YES}, but", Usage(), True), Vote, Vote.model_json_schema()) is None
