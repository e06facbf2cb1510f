"""The model is given what a skill points to, and shared files belong to it."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.patches.changes import is_editable
from agent_audit.skill.discovery import find_skills
from agent_audit.skill.read import read_skill
from agent_audit.skill.versions import restore, to_version
from agent_audit.text.pointers import Home, list_shared_targets, measure_distances
from agent_collections import commit
from agent_trials import bash, needs_sandbox, play, trial_root
from harness import audit, calls, cli, git, save_suite, scripted, system_of, wants
from loopback import Server
from sandboxed import run_agent
from skill_folders import HEADER, MAIN, write_skill, write_tree

LOANS = "references/loans.md"
OTHERS = {
    "README.md": "A renewal lasts 21 days.",
    "tests/eval.yaml": "expected: 21 days",
    "tests/cases.yaml": "answer: 21 days",
    "tests/golden/1.txt": "21 days",
    "LICENSE.txt": "MIT",
}


def reached(body, *paths, **texts):
    files = (
        {"SKILL.md": f"---\nlicense: See LICENSE.txt\n---\n{body}"}
        | OTHERS
        | dict.fromkeys(paths, "")
        | texts
    )
    return set(measure_distances(files, Home("/plugin/skills/demo", "../.."))) - {"SKILL.md"}


@pytest.mark.parametrize(
    "body",
    [
        "Read references/loans.md.",
        "Read [this](./references/loans.md#renewals), first",
        "Read **references/loans.md**",
        "Read _references/loans.md_",
        "Follow @references/loans.md",
        "Read references\\loans.md",
        "Read LOANS.md",
        "Read `loans`",
        "Read the loans reference",
        "Read [[loans]]",
        "Read references/loans",
        "Read what is in references/",
        "Look in the references folder",
        "Read references/*.md",
        "Read references/**/*.md",
        "Read `references/{topic}.md`",
        "Read references/<topic name>.md",
        "Read references/{loans,fines}.md",
        "Read references/$TOPIC.md",
        "Read ${CLAUDE_SKILL_DIR}/references/loans.md",
        "Read {baseDir}/references/loans.md",
        'Read "${CLAUDE_PLUGIN_ROOT}"/skills/demo/references/loans.md',
        "Read ~/.claude/skills/other-name/references/loans.md",
        "Read ../demo/references/loans.md",
        "请阅读references/loans.md了解规则",
    ],
)
def test_each_way_to_point_reaches_the_file_and_no_other(body):
    assert reached(body, LOANS) == {LOANS}


@pytest.mark.parametrize(
    "body",
    [
        "Answer questions on loans, with references.",
        "Find `*.md` and `**/*.yaml` in the user's project.",
        "See https://example.com/references/loans.md and docs/README.md.",
        "Work in ${CLAUDE_SKILL_DIR}/ or in ./",
        "Read references/old-loans.md",
        "Put the user's tests in `tests/`, and leave the tests folder tidy.",
    ],
)
def test_other_words_point_to_nothing(body):
    assert reached(body, LOANS) == set()


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("[a](references/late%20fees.md)", "references/late fees.md"),
        ("Read late fees (2).md now", "late fees (2).md"),
        ("请阅读规则.md了解", "资料/规则.md"),
        ("Read caf\u00e9.md", "cafe\u0301.md"),
        ("Follow notice-periods.md", "notice-periods.md"),
        ("Use the Makefile.", "Makefile"),
        ("Quote FINES.", "assets/FINES"),
        ("Copy .editorconfig", "assets/.editorconfig"),
        ("Run `python -m scripts.count`", "scripts/count.py"),
    ],
)
def test_any_name_can_be_pointed_to(written, name):
    assert reached(written, name) == {name}


def test_pointers_are_followed_through_pages_and_imports():
    texts = {
        "a.md": "Run scripts/go.py",
        "scripts/go.py": "from lib import (\n    sums,\n)\nopen(HERE / 'forms' / name)",
    }
    needed = {"scripts/lib/__init__.py", "scripts/lib/sums.py", "forms/a.docx"}
    assert reached("Read a.md", *needed, "scripts/test_go.py", **texts) == {*texts, *needed}


@given(st.text("ab./*\\ $[]{}<>`\n_%2\0", max_size=40))
def test_any_text_can_be_searched(text):
    assert reached(text, "a/b.md") <= {"a/b.md", *OTHERS}
    assert all(list_shared_targets("../a.py", text, Home("/a/b", "..")))


def share(tmp_path, body, files=None):
    git(tmp_path, "init", "-b", "main")
    shared = {
        "shared/loans.md": "A renewal lasts 21 days. See fines.md.",
        "shared/fines.md": "A fine is 10 pence.",
        "shared/unused.md": "UNUSED",
    }
    write_tree(tmp_path, {"skills/demo/SKILL.md": HEADER + body, "skills/other/SKILL.md": MAIN} | shared)
    write_tree(tmp_path, files or {})
    save_suite(tmp_path / "skills/demo", {"evals": [wants("Done")]})
    commit(tmp_path)
    return tmp_path / "skills/demo"


WAYS = {
    "path": ("Read ../../shared/loans.md.", {}),
    "pattern": ("Read ../../shared/l*.md.", {}),
    "plugin": ("Read ${CLAUDE_PLUGIN_ROOT}/shared/loans.md.", {}),
    "link": ("Read loans.md.", {"skills/demo/loans.md": Path("../../shared/loans.md")}),
    "linked folder": ("Read all/loans.md.", {"skills/demo/all": Path("../../shared")}),
}


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("a.md", "Read {{CLAUDE_PLUGIN_ROOT}}/shared/loans.md"),
        ("a.md", "Read %CLAUDE_PLUGIN_ROOT%\\shared\\loans.md"),
        ("a.md", "Read <plugin-root>/shared/loans.md"),
        ("bin/a.sh", 'cat "${0%/*}/../../../shared/loans.md"'),
        ("bin/a.js", "read(`${__dirname}/../../../shared/loans.md`)"),
        ("bin/a.js", 'read(path.join(__dirname, "../../..", "shared", "loans.md"))'),
        ("bin/a.py", 'Path(__file__).resolve().parents[3] / "shared" / "loans.md"'),
        ("bin/a.py", 'Path(__file__).parent.parent.parent.parent / "shared/loans.md"'),
        ("bin/a.py", "join(dirname(dirname(__file__)), '..', '..', 'shared', 'loans.md')"),
    ],
)
def test_a_path_that_is_put_together_leads_to_a_shared_file(page, text):
    places = list_shared_targets(page, text, Home("/plugin/skills/demo", "../.."))
    assert "../../shared/loans.md" in [likeliest for likeliest, *_ in places]


def test_a_script_may_open_any_file_but_the_answers_to_the_tests(tmp_path):
    files = OTHERS | {"SKILL.md": HEADER + "Run go.sh", "go.sh": "ls", "tests/test_go.py": "assert 1"}
    installed = {file.path for file in read_skill(write_skill(tmp_path, files)).installed}
    assert files.keys() - installed == {"tests/eval.yaml", "tests/cases.yaml", "tests/golden/1.txt"}


@pytest.mark.parametrize("way", WAYS)
def test_a_shared_file_is_given_and_its_edit_is_seen(tmp_path, way):
    skill = share(tmp_path, *WAYS[way])
    write_tree(tmp_path, {"shared/loans.md": "A renewal lasts 28 days. See fines.md."})
    with Server(scripted(trial=lambda system, prompt: "Done")) as server:
        summary = audit(tmp_path / "skills", server, "--changed-since", "main", "--since", "main").summary
    assert summary["path"] == str(skill / "SKILL.md")
    assert [(edit["kind"], edit["now"]) for edit in summary["edits"]] == [
        ("changed", "A renewal lasts 28 days.")
    ]
    assert any("28 days" in system_of(body) for body in calls(server, "trial"))
    assert "UNUSED" not in json.dumps(server.bodies)


@pytest.mark.parametrize("way", ["path", "plugin", "link"])
def test_a_skill_is_picked_when_its_shared_file_is_deleted_and_not_for_another(tmp_path, way):
    share(tmp_path, *WAYS[way])
    for name, is_picked in (("unused.md", False), ("loans.md", True)):
        (tmp_path / "shared" / name).unlink()
        outcome = cli("run", tmp_path / "skills", "--mock", "--dry-run", "--changed-since", "main")
        assert ("No skill was picked" not in outcome.out + outcome.err) is is_picked


def test_a_linked_file_brings_what_it_points_to_where_it_really_lies(tmp_path):
    files = {"shared/go.py": "import sums, mine", "shared/sums.py": "A = 1", "shared/mine.py": "HIDDEN"}
    files |= {"skills/demo/bin/go.py": Path("../../../shared/go.py"), ".gitignore": "mine.py"}
    skill = share(tmp_path, "Read loans.md and run bin/go.py.", files | WAYS["link"][1])
    assert read_skill(skill).given == {"SKILL.md", "loans.md", "fines.md", "bin/go.py", "bin/sums.py"}
    assert not is_editable(read_skill(skill), "fines.md")
    write_tree(tmp_path, {"shared/sums.py": "A = 2"})
    summary = cli("run", skill, "--mock", "--json", "--since", "main", "--edits", "list").summary
    assert [(edit["file"], edit["was"], edit["now"]) for edit in summary["edits"]] == [
        ("bin/sums.py", "A = 1", "A = 2")
    ]


def test_a_moved_submodule_picks_the_skills_that_reach_into_it(tmp_path):
    inner = write_tree(tmp_path / "vendor", {"a.md": "Round up."})
    git(inner, "init")
    commit(inner)
    skill = share(tmp_path, "Read ../../vendor/a.md.")
    commit(write_tree(inner, {"a.md": "Round down."}))
    outcome = cli("run", tmp_path / "skills", "--mock", "--json", "--changed-since", "main")
    assert outcome.summary["path"] == str(skill / "SKILL.md")


def test_nothing_private_or_outside_the_repository_is_shared(tmp_path):
    names = ["../diary.md", "mine.md", ".env", ".git/config", "evals/a.md", "skills/other/refs/schemas.json"]
    top = write_tree(tmp_path / "top", dict.fromkeys(set(names) - {".git/config"}, "HIDDEN"))
    links = {f"skills/demo/links/{number}": Path("../../..", name) for number, name in enumerate(names)}
    links |= {"door": Path(".."), ".gitignore": "mine.md"}
    body = " ".join(
        f"../../{name}" for name in (*names, "door/diary.md", "door/", "", "*", "skills/*/SKILL.md")
    )
    assert [file.path for file in read_skill(share(top, body, links)).files] == ["SKILL.md"]


@pytest.mark.parametrize(("files", "is_read"), [({}, False), ({".claude-plugin/plugin.json": {}}, True)])
def test_without_git_a_skill_reaches_as_far_as_its_plugin(tmp_path, files, is_read):
    write_tree(tmp_path, files | {"a.md": "A", "skills/demo/SKILL.md": HEADER + "Read ../../a.md"})
    assert ("../../a.md" in read_skill(tmp_path / "skills/demo").given) is is_read


def test_an_agent_reaches_files_by_its_plugins_root_only(tmp_path):
    text = HEADER + "Read ${CLAUDE_PLUGIN_ROOT}/a.md, then ../b.md and other.md."
    share(tmp_path, "", {"agents/desk.md": text, "agents/other.md": MAIN, "a.md": "A", "b.md": "B"})
    assert read_skill(tmp_path / "agents/desk.md").given == {"desk.md", "../a.md"}


def test_a_folder_of_the_skills_own_may_be_called_run_or_evaluations(tmp_path):
    own = {"run/steps.md": "A", "evaluations/scale.md": "B"}
    main = HEADER + "Read run/steps.md, evaluations/scale.md and evaluations/tests.json."
    skill = read_skill(write_skill(tmp_path, own | {"SKILL.md": main, "evaluations/tests.json": {}}))
    assert skill.given == {"SKILL.md", *own}


@needs_sandbox
def test_a_trial_finds_shared_files_where_they_are_pointed_to_and_nothing_unpointed(tmp_path):
    body = "Read ../../shared/loans.md and ${CLAUDE_PLUGIN_ROOT}/shared/fines.md."
    skill = share(tmp_path, body, {"skills/demo/tests/eval.yaml": "answer: UNUSED"})

    def look(body):
        paths = '"$CLAUDE_SKILL_DIR"/../../shared/loans.md "$CLAUDE_PLUGIN_ROOT"/shared/fines.md'
        return bash(f'cat {paths}; grep -rh answer: "{trial_root(body)}/skill"')

    with Server(play(look)) as server:
        run_agent(skill, server)
    sent = json.dumps(server.bodies)
    assert "21 days" in sent
    assert "10 pence" in sent
    assert "UNUSED" not in sent


def test_only_given_files_are_saved_as_text_and_the_rest_come_back_by_digest(tmp_path):
    root = write_skill(tmp_path, OTHERS | {"SKILL.md": HEADER + f"Read {LOANS}", LOANS: "A", "go.sh": "ls"})
    (root / "go.sh").chmod(0o755)
    skill = read_skill(root)
    version = to_version(skill)
    assert ([*version.texts], {*version.binaries}) == (["SKILL.md", LOANS], {*OTHERS, "go.sh"})
    assert restore(version, skill).files == skill.files
    write_tree(root, {"README.md": "Other."}).joinpath("go.sh").chmod(0o644)
    assert to_version(restore(version, read_skill(root))) == version


def test_a_search_passes_over_a_workspace_and_finds_agents_whatever_their_name(tmp_path):
    found = ["agents/QA.md", "agents/changelog-writer.md", "s/demo/SKILL.md", "s/google-workspace/SKILL.md"]
    passed_over = [
        "agents/README.zh-CN.md",
        "s/demo-workspace/v1/SKILL.md",
        "x-workspace/skill-snapshot/SKILL.md",
    ]
    write_tree(tmp_path, dict.fromkeys(found + passed_over, MAIN))
    assert find_skills(tmp_path) == [tmp_path / name for name in found]
