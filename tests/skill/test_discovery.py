from pathlib import Path

import pytest

from agent_audit.errors import AuditError
from agent_audit.skill.discovery import find_skills
from skill_folders import MAIN, write_skill, write_tree


def found(root):
    return [path.relative_to(root).as_posix() for path in find_skills(root)]


def test_a_skill_folder_gives_that_skill_alone(tmp_path):
    assert found(write_skill(tmp_path, {"inner/SKILL.md": MAIN, "agents/a.md": MAIN})) == ["SKILL.md"]


def test_a_collection_gives_its_skills_and_agents_and_nothing_else(tmp_path):
    wanted = [
        *(".claude/agents/a.md", ".claude/agents/docs/writer.md", ".github/b.agent.md", "design/c.md"),
        *("plugin/agents/d.md", "plugin/skills/e/SKILL.md", "plugin/skills/e/inner/SKILL.md", "run/skill.md"),
    ]
    others = [
        *(
            "README.md",
            "CLAUDE.md",
            "plugin/agents/code-of-conduct.md",
            "plugin/agents/README.md",
            "plugin/commands/go.md",
            "docs/agents/guide.md",
        ),
        *("plugin/skills/e/agents/grader.md", "plugin/skills/e/notes.md", "node_modules/p/SKILL.md"),
        *("plugin/skills/e/evals/files/SKILL.md", "plugin/skills/e/assets/sample/SKILL.md", "x.prompt.md"),
    ]
    plain = {"design/notes.md": "# Notes", "post.md": "---\ntitle: T\ndescription: D\n---\n"}
    assert found(write_tree(tmp_path, dict.fromkeys(wanted + others, MAIN) | plain)) == wanted


def test_a_damaged_agent_is_found_so_that_it_is_reported(tmp_path):
    write_tree(
        tmp_path, {"a.md": "---\nname: a\ndescription: never closed\n", "b.md": MAIN.encode() + b"\xe9"}
    )
    assert found(tmp_path) == ["a.md", "b.md"]


def test_links_give_each_skill_once_and_dead_ones_are_passed_over(tmp_path):
    real = write_skill(tmp_path / "all")
    installed = write_skill(tmp_path / "elsewhere")
    write_skill(tmp_path / "unrelated")
    links = {"again": real, "m/SKILL.md": real / "SKILL.md", "dead/SKILL.md": Path("gone"), "up": Path("..")}
    write_tree(tmp_path / "all", links | {"loop": Path("loop"), "self": Path(), "installed": installed})
    assert find_skills(tmp_path / "all") == [real / "SKILL.md", installed / "SKILL.md"]


def test_no_skill_is_an_error_that_names_the_main_file(tmp_path):
    with pytest.raises(AuditError, match=r"no SKILL\.md"):
        find_skills(write_tree(tmp_path, {"README.md": "# Hi"}))


def test_a_maiden_agent_is_found_only_when_its_prompt_is_certain(tmp_path):
    case = {"evals/echo.toml": 'prompt = "hi"', "README.md": "About"}
    assert found(write_tree(tmp_path / "a", case | {"instructions.md": "Echo.", "x.md": "X"})) == [
        "instructions.md"
    ]
    assert found(write_tree(tmp_path / "b", case | {"AGENT.md": "Echo."})) == ["AGENT.md"]
    with pytest.raises(AuditError, match=r"no SKILL\.md"):
        find_skills(write_tree(tmp_path / "c", case | {"one.md": "1", "two.md": "2"}))
