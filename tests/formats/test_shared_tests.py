"""A collection's skills find the same tests as each would alone, without each reading all the others'."""

import json
import os
from collections import Counter

from agent_audit.formats.existing import read_existing_tests
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.skill.read import read_skill
from agent_collections import write


def make_collection(root, size):
    def cases(name, **more):
        return json.dumps({"evals": [{"prompt": f"Ask {name}", "expectations": ["Is polite"]}], **more})

    (root / ".git").mkdir(parents=True)
    write(root / "evals/evals.json", cases("anyone"))
    for name in (f"desk-{number}" for number in range(size)):
        write(root / f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: Helps.\n---\nBe polite.\n")
        write(root / f"evals/{name}/evals.json", cases(name))
        write(root / f"tests/skills/test_{name.replace('-', '_')}.json", cases(name))
        write(root / f"evals/more/{name[::-1]}.json", cases(name, skill_name=f"shop:{name}"))
        write(root / f"evals/cases/{name[::-1]}/prompt.md", f"Use {name}.")
        write(root / f"evals/cases/{name[::-1]}/graders/kind.md", "---\ntype: llm\n---\nIt is kind.")
    return [read_skill(folder) for folder in sorted((root / "skills").iterdir())]


def test_each_skill_gets_what_it_would_alone(tmp_path):
    reads = SharedReads()
    for skill in make_collection(tmp_path, 12):
        together = read_existing_tests(skill, reads)
        assert together == read_existing_tests(skill)
        assert sum(len(source.cases) for source in together) == 4


def test_the_disk_is_read_in_proportion_to_the_skills(tmp_path, monkeypatch):
    calls = Counter()

    def count(call):
        return lambda *given, **named: calls.update([size]) or call(*given, **named)

    for size in (10, 40):
        skills, reads = make_collection(tmp_path / str(size), size), SharedReads()
        with monkeypatch.context() as patch:
            for name in ("stat", "lstat", "listdir"):
                patch.setattr(os, name, count(getattr(os, name)))
            for skill in skills:
                read_existing_tests(skill, reads)
    assert calls[40] < 4.2 * calls[10]
