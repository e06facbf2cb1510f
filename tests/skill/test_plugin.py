"""What is installed beside a skill."""

import json
import subprocess

from agent_audit.skill.plugin import read_plugin
from agent_audit.skill.read import read_skill
from plugin_folders import DESK, page, write_files

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def read(root, files, skill="skills/plan"):
    subprocess.run(["git", "init", "-q", write_files(root, files)], check=True)
    return read_plugin(read_skill(root / skill))


def test_a_plugin_comes_without_the_skill_its_tests_or_anything_private(tmp_path):
    root, outside = tmp_path / "desk", write_files(tmp_path / "outside", {"SKILL.md": page("out", "x")})
    unwanted = {
        ".gitignore": "mine*\n",
        ".mcp.json": "{}",
        "README.md": "How plan works",
        "tests/answers.md": "42",
        "evals/one/prompt.md": "hi",
        "skills/write/evals/evals.json": "[]",
        "skills/write/refs/schemas.json": "{}",
        "skills/write/mine.md": "private",
        "skills/write/.env": "A=1",
        "skills/write/style.md": "See `run.sh`, mine.md and ../../evals/one/prompt.md",
        "skills/mine/SKILL.md": page("mine", "x"),
        "skills/plan-old/SKILL.md": page("plan", "An old copy."),
        "skills/torn/SKILL.md": "No frontmatter",
        "agents/mine.md": page("mine", "x"),
        "agents/leaky.md": page("leaky", f"Use {TOKEN}"),
        "hooks/key": TOKEN,
    }
    write_files(root, DESK | unwanted | {"skills/write/run.sh": "echo"})
    (root / "skills" / "out").symlink_to(outside)
    plugin = read(root, {})
    assert sorted(file.path.replace("../", "") for file in plugin.files) == [
        *(
            "agents/checker.md",
            "commands/ship.md",
            "hooks/greet",
            "hooks/hooks.json",
            "hooks/run",
            "scripts/total.sh",
            "shared/list.md",
        ),
        *("write/SKILL.md", "write/run.sh", "write/style.md"),
    ]
    assert (plugin.name, plugin.root, list(plugin.hooks), plugin.left_out) == (
        "desk",
        "../..",
        ["SessionStart"],
        ("torn",),
    )
    assert (list(plugin.skills), list(plugin.agents), list(plugin.commands)) == (
        ["write"],
        ["checker"],
        ["ship"],
    )


def test_an_agent_has_its_plugins_skills_and_not_itself(tmp_path):
    plugin = read(tmp_path, DESK, "agents/checker.md")
    assert (sorted(plugin.skills), plugin.agents) == (["plan", "write"], {})


def test_without_a_manifest_only_the_neighbours_that_it_names_come(tmp_path):
    bodies = {
        "plan": "Write a draft. Then use `review`.",
        "review": "End with the sign skill.",
        "sign": "x",
        "draft": "x",
    }
    files = {f".claude/skills/{name}/SKILL.md": page(name, body) for name, body in bodies.items()}
    assert sorted(read(tmp_path, files, ".claude/skills/plan").skills) == ["review", "sign"]
    assert read(tmp_path, {}, ".claude/skills/draft") is None


def test_a_marketplace_says_which_skills_belong_together(tmp_path):
    entries = [
        {"name": "art", "source": "./", "skills": ["./skills/draw"]},
        {"name": "office", "source": "./", "skills": ["./skills/plan", "./skills/write"]},
    ]
    files = {f"skills/{name}/SKILL.md": page(name, "x") for name in ("plan", "write", "draw")}
    plugin = read(tmp_path, files | {".claude-plugin/marketplace.json": json.dumps({"plugins": entries})})
    assert (plugin.name, list(plugin.skills)) == ("office", ["write"])
