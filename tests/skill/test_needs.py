import pytest

from agent_audit.skill.needs import guess_needs, infer_needs
from agent_audit.skill.read import read_skill
from skill_folders import HEADER, write_skill, write_tree


def needs_of(tmp_path, text):
    return infer_needs(read_skill(write_skill(tmp_path, {"SKILL.md": text, "scripts/sum.py": "pass"})))


def test_header_grants(tmp_path):
    assert needs_of(tmp_path, "---\nname: a\nallowed-tools: Read Bash(gh *) WebFetch mcp__a__b\n---\n") == {
        "shell": "SKILL.md:3 grants Bash(gh *)",
        "network": "SKILL.md:3 grants WebFetch",
        "mcp": "SKILL.md:3 grants mcp__a__b",
    }


@pytest.mark.parametrize(
    ("body", "needs"),
    [
        ("1. Run `gh pr view` first.", {"shell": "SKILL.md:5 runs gh"}),
        ("Totals:\n\n```bash\npython scripts/sum.py a\n```", {"shell": "SKILL.md:8 runs scripts/sum.py"}),
        ("Run this:\n\n```sh\ngit diff --staged\n```", {"shell": "SKILL.md:8 runs git"}),
        ("- Call `mcp__wiki__find`.", {"mcp": "SKILL.md:5 calls mcp__wiki__find"}),
        ("Draft it with `Wiki:new-page`.\n\nNeeds the MCP.", {"mcp": "SKILL.md:5 calls Wiki:new-page"}),
        ("Run the test for two weeks. Use `Title:sub-title` headings.", {}),
        ("Never run `git push`.", {}),
        ("Tell the user to run `npm install`.", {}),
        ("If it helps, run `python scripts/sum.py`.", {}),
        ("Use `mcp__wiki__find` when available.", {}),
        ("A good README shows:\n\n```bash\nnpm install thing\n```", {}),
        ("Write a message for `git commit`.", {}),
    ],
)
def test_only_orders_count_in_the_body(tmp_path, body, needs):
    assert needs_of(tmp_path, HEADER + body) == needs


def test_an_agent_does_not_need_a_broad_tool_that_it_never_mentions(tmp_path):
    write_tree(tmp_path, {"a.md": "---\nname: a\ntools: WebFetch, Bash\n---\nList files with Bash."})
    assert list(infer_needs(read_skill(tmp_path / "a.md"))) == ["shell"]


@pytest.mark.parametrize(
    ("body", "needs"),
    [
        ("Ask one question at a time.", ["dialogue"]),
        ("Wait for the user's approval, then invoke the `tidy-up` skill.", ["dialogue", "skills"]),
        ("Look at the attached photo, and test the page with Playwright.", ["browser", "vision"]),
        ("Today: !`date`. Fetch it with `curl https://example.com`.", ["shell", "network"]),
        ("Save it through the Wiki MCP.", ["mcp"]),
        (
            "Never ask the user. Use this skill to inspect a Docker image. Use the `tidy` skill if available.",
            [],
        ),
    ],
)
def test_weaker_signs_are_listed_and_excuse_nothing(tmp_path, body, needs):
    skill = read_skill(write_skill(tmp_path, {"SKILL.md": HEADER + body}))
    assert (list(guess_needs(skill)), infer_needs(skill)) == (needs, {})
