"""Which programs and Python modules a trial's commands would find."""

import os
import re
from collections.abc import Iterable, Sequence

from agent_audit.records.call import Provisions
from agent_audit.sandbox.bubblewrap import find_program, plan_sandbox
from agent_audit.sandbox.packages import locate_packages
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import attach_packages

_LIST_MISSING = (
    "import importlib.util, sys; print(*(n for n in sys.argv[1:] if not importlib.util.find_spec(n)))"
)


def find_missing_programs(programs: Iterable[str], packages: Sequence[str]) -> list[str]:
    """Until the packages are installed, each is taken to bring the program of its own name."""
    folder = locate_packages(packages) / "bin"
    promised = set() if folder.exists() else {re.split(r"[^\w.-]", package)[0] for package in packages}
    return [
        name
        for name in dict.fromkeys(programs)
        if not (
            name in promised
            or (folder / name).exists()
            or find_program({"python": "python3"}.get(name, name))
        )
    ]


async def find_missing_modules(modules: Sequence[str], provisions: Provisions) -> list[str]:
    """The packages must be installed. Their Python is asked inside the sandbox, since starting it runs their code."""
    with TrialFolder() as folder:
        attach_packages(folder, provisions.packages)
        sandbox = plan_sandbox(os.environ, provisions.hidden, "SKILL_DIR")
        code, output = await sandbox.run(folder, ["python3", "-I", "-c", _LIST_MISSING, *modules], 20_000)
    return [name for name in modules if code or name in output.split()]
