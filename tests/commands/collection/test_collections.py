"""Whole collections: what is picked, what is saved, and how shards are merged."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.commands.collection.pick import pick_changed, pick_shard
from agent_audit.errors import AuditError
from agent_audit.skill.discovery import find_skills
from agent_collections import TASKS, build_shelf, commit, respond, write, write_agent
from harness import cli, git, via, write_skill
from loopback import Server


@pytest.fixture
def server():
    with Server(respond) as running:
        yield running


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    monkeypatch.chdir(build_shelf(tmp_path / "shelf", ash="55555", bay="12345", cob="44444"))
    return Path.cwd()


def run(server, *flags, model="fake"):
    return cli("run", ".", "--rubric", *via(server, model), *flags)


def saved(number):
    return json.loads(Path(f"runs/collection-{number}/collection.json").read_text(encoding="utf-8"))


def test_a_collection_is_saved_worst_first_past_a_bad_file(shelf, server):
    (shelf / "garden/bad.md").write_bytes(b"---\nname: bad\ndescription: \xff\n---\n")
    write(shelf / "garden/ash.md", (shelf / "garden/ash.md").read_text().replace("name: ash", "name: <b>ash"))
    result, collection = run(server), saved(1)
    assert (result.code, collection["exit_code"], collection["totals"]["mean"]) == (1, 1, 4)
    assert [one["path"] for one in collection["members"]] == [
        "garden/bay.md",
        "garden/cob.md",
        "garden/ash.md",
    ]
    assert collection["unreadable"][0].startswith("garden/bad.md") and str(shelf) not in json.dumps(
        collection
    )
    assert re.search(r"failed +0/2 +3\.00 +garden/bay\.md +Task completion 1\.0", result.out)
    page = Path("runs/collection-1/report.html").read_text(encoding="utf-8")
    links = re.findall(r'href="(\./[^"]+)"', page)
    assert [Path("runs/collection-1", link).is_file() for link in links] == [True] * 3
    assert "&lt;b&gt;ash" in page and "<b>ash" not in page


def test_a_skill_that_cannot_be_saved_is_incomplete_in_the_collection_too(shelf, server):
    (shelf / "garden/bay.md").unlink()
    write(shelf / "runs/garden/cob.md", "a file where its runs should go")
    result = run(server, "--shard", "1/1")
    assert "cannot be written" in result.err
    assert (result.code, saved(1)["exit_code"], cli("merge", "runs").code) == (3, 3, 3)


def test_results_are_set_against_the_last_ones_or_a_baseline(shelf, server):
    run(server)
    write_agent(shelf / "garden/ash.md", "22222")
    assert "their last results: 1 failed that passed before, 0 fixed" in run(server).out
    write(shelf / ".agent-audit/baseline.json", json.dumps(saved(1)))
    third = run(server).out
    assert "-3.00 passed before" in third and "with the baseline" in third and "4.00, 3.00, 3.00" in third
    other = run(server, model="other").out
    assert "The baseline is not comparable: it had another model and judge." in other
    assert saved(4)["trend"] == [] and [one["earlier"] for one in saved(4)["members"]] == [None] * 3


def test_merged_shards_equal_one_run(shelf, server):
    whole, expected = run(server), saved(1)
    shutil.rmtree("runs")
    for index in range(1, 5):
        run(server, "--shard", f"{index}/4")
    for _ in range(2):
        merged = cli("merge", "runs", "--json")
        assert merged.code == whole.code == 1
        assert merged.summary | {"number": 1, "origins": expected["origins"]} == expected


def test_merge_names_what_is_missing_repeated_or_mixed(shelf, server):
    for shard, model in (("1/3", "fake"), ("1/3", "fake"), ("2/3", "other"), ("2/2", "fake")):
        run(server, "--shard", shard, model=model)
    alone = shutil.copy("runs/collection-1/collection.json", shelf.parent)
    partial = cli("merge", alone, "--output", "merged")
    assert partial.code == 3 and "Missing shards: 2/3, 3/3" in partial.out
    assert 'href="./' not in Path("merged/collection-1/report.html").read_text(encoding="utf-8")
    for number, cause in enumerate(
        ("given twice", "both hold shard 1/3", "model openai:other", "split differently"), 1
    ):
        refused = cli("merge", "runs/collection-1", f"runs/collection-{number}")
        assert refused.code == 2 and cause in refused.err
    assert "no shard's collection.json" in cli("merge", "garden").err


@given(st.lists(st.text("abC-", min_size=1, max_size=4), unique=True), st.integers(1, 6))
def test_shards_partition_wherever_and_however_listed(names, count):
    def split(root, order):
        mains = [Path(root, name, "SKILL.md") for name in order]
        return [[main.parent.name for main in pick_shard(mains, f"{i + 1}/{count}")] for i in range(count)]

    shards = split("/one", names)
    assert shards == split("/other/place", reversed(names))
    assert sorted(name for shard in shards for name in shard) == sorted(names)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "1/0", "a/b"])
def test_a_bad_shard_is_refused(shard):
    with pytest.raises(AuditError, match="such as 2/4"):
        pick_shard([], shard)


@pytest.mark.parametrize(
    ("touched", "picked"),
    [
        ("garden/ash.md", ["ash.md"]),
        ("garden/new é.md", ["new é.md"]),
        (".agent-audit/garden/bay.md/schemas.json", ["bay.md"]),
        ("evals/tasks/garden.yaml", ["ash.md", "bay.md", "cob.md"]),
        ("evals/tasks/orchard.yaml", ["fig.md"]),
        ("notes/references/style.txt", ["SKILL.md"]),
        ("README.txt", []),
    ],
)
def test_changed_since_picks_what_the_branch_touched(shelf, touched, picked):
    write_skill(shelf, "Be brief.")
    write_agent(shelf / "orchard/fig.md")
    commit(shelf)
    git(shelf, "branch", "work")
    write_agent(shelf / "garden/cob.md", "11111")
    commit(shelf)
    git(shelf, "switch", "work")
    write_agent(shelf / touched, "33333") if touched.endswith(".md") else write(shelf / touched, TASKS + "#")
    for _ in ("uncommitted", "committed"):
        assert [main.name for main in pick_changed(find_skills(shelf), "main")] == picked
        git(shelf, "add", ".")
        git(shelf, "commit", "--allow-empty", "-m", "edit")


@pytest.mark.parametrize("ref", ["absent", "--all"])
def test_a_ref_is_a_commit_and_never_an_option(shelf, ref):
    commit(shelf)
    with pytest.raises(AuditError, match=f"--changed-since {ref}"):
        pick_changed(find_skills(shelf), ref)
