import subprocess

from agent_audit.skill.read import read_skill
from harness import write_skill


def test_a_shared_page_leads_to_the_files_that_it_names_and_not_to_folders(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    files = {"INDEX.md": "See [tone](rules/tone.md), and others/ for more.", "rules/tone.md": "Be kind."}
    for name, text in {**files, "others/far.md": "Be rude."}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    skill = read_skill(write_skill(tmp_path, "Follow ../INDEX.md."))
    assert set(skill.given) == {"SKILL.md", "../INDEX.md", "../rules/tone.md"}
