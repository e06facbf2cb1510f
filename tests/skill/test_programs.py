"""Which programs and modules a skill calls for."""

from agent_audit.skill.programs import find_uses
from agent_trials import make_skill


def test_only_what_an_ordered_script_always_starts_is_required():
    files = {
        "scripts/recalc.py": "import json, openpyxl\nfrom office.start import start\nimport office.__init__\n",
        "scripts/office/start.py": (
            "import subprocess\ndef start(args):\n    command = ['soffice'] + args\n    subprocess.run(command)\n"
            "    if args:\n        subprocess.run(['gcc', 'shim.c'])\n"
        ),
        "scripts/office/__init__.py": "def build(done):\n    if done:\n        return\n    os.system('make')",
        "scripts/extra.py": "import os\nos.system(f'ffmpeg -i {1}')\n",
        "scripts/broken.py": "def (",
    }
    body = "Run `python scripts/recalc.py FILE`.\n\nOr use scripts/, or:\n\n```bash\ncat a | pandoc -o b\n```"
    programs, modules = find_uses(make_skill(body=body, files=files))
    required = {name: use.required for name, use in programs.items()}
    assert required == {"soffice": True, "gcc": False, "make": False, "ffmpeg": False, "pandoc": False}
    assert (programs["soffice"].file, programs["soffice"].line, [*modules]) == (
        "scripts/office/start.py",
        4,
        ["openpyxl"],
    )
