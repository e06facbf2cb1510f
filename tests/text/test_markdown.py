from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.text.markdown import read_as_prose, read_blocks


def outline(text):
    return [(block.kind, text[block.start : block.end]) for block in read_blocks(text, 1)]


def test_a_block_knows_its_lines_heading_and_lead_in():
    text = "---\na: b\n---\n# Title\n## Tone\nNever:\n- [ ] Shout\n  loudly\n\n| a |\nBye"
    assert [(b.kind, b.line, b.end_line, b.text, b.heading, b.lead_in) for b in read_blocks(text, 4)] == [
        ("heading", 4, 4, "Title", "", ""),
        ("heading", 5, 5, "Tone", "", ""),
        ("paragraph", 6, 6, "Never:", "Tone", ""),
        ("item", 7, 8, "Shout\nloudly", "Tone", "Never:"),
        ("row", 10, 10, "| a |", "Tone", ""),
        ("paragraph", 11, 11, "Bye", "Tone", ""),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```md\n```js\nx\n```\n```\nA", [("fence", "```md\n```js\nx\n```\n```"), ("paragraph", "A")]),
        ("```js\n## A", [("heading", "## A")]),
        ("- ```\n  x\n  ```\nA", [("fence", "```\n  x\n  ```"), ("paragraph", "A")]),
        (
            "<a>\n    ```\n    x\n    ```\nA",
            [("paragraph", "<a>"), ("fence", "```\n    x\n    ```"), ("paragraph", "A")],
        ),
        ("<a>\n\n    Do:\n    - A", [("paragraph", "<a>"), ("indented", "Do:"), ("item", "A")]),
        ("    # comment", [("indented", "# comment")]),
        ("A\n---", [("paragraph", "A")]),
    ],
)
def test_loosely_written_markdown_hides_nothing(text, expected):
    assert outline(text) == expected


def test_a_heading_in_a_fence_reaches_no_further_than_the_fence():
    text = "## Out\n```md\nA\n## In\nB\n```\nC"
    _, fence, after = read_blocks(text, 1)
    inner = [b for b in read_as_prose(text, fence) if b.kind == "paragraph"]
    assert [(text[b.start : b.end], b.line, b.heading) for b in (*inner, after)] == [
        ("A", 3, "Out"),
        ("B", 5, "In"),
        ("C", 7, "Out"),
    ]


@given(
    st.lists(
        st.sampled_from(["- ", "> ", "a", "\n", "\r", "\t", "    ", "```", "md", "# ", "|", ":", "\xa0"])
    )
)
def test_blocks_are_in_order_and_on_their_lines(pieces):
    text = "".join(pieces)
    blocks = read_blocks(text, 1)
    assert all(one.end <= following.start for one, following in pairwise(blocks))
    assert all(text.count("\n", 0, block.start) + 1 == block.line for block in blocks)
