"""How `grade --logs` grows with its input, with the mock as judge: python benchmarks/grade_logs.py"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_BODY = "Write notes.\n\n" + "".join(f"- Always mention topic {n}.\n" for n in range(20))
# Each tool call adds about 10 KB.
_SIZES = {
    "no work": (1, 0),
    "20 logs of 1 MB": (20, 100),
    "200 logs of 1 MB": (200, 100),
    "one of 100 MB": (1, 10_000),
}


def _write_log(path: Path, calls: int) -> None:
    with path.open("w") as log:

        def say(role: str, content: object, **more: object) -> None:
            print(json.dumps({"type": role, "message": {"content": content}, **more}), file=log)

        say("user", f"Write a note about {path.stem}")
        say("user", f"Base directory for this skill: /skills/notes\n\n{_BODY}", isMeta=True)
        for n in range(calls):
            say(
                "assistant",
                [{"type": "tool_use", "id": str(n), "name": "Bash", "input": {"command": "make"}}],
            )
            say(
                "user",
                [{"type": "tool_result", "tool_use_id": str(n), "content": "compiling a file\n" * 560}],
            )
        say("assistant", "This note has a word on every topic.")


def measure(logs: int, calls: int) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of the command."""
    with tempfile.TemporaryDirectory() as name:
        skill, folder = Path(name, "notes"), Path(name, "logs")
        for made in (skill, folder):
            made.mkdir()
        (skill / "SKILL.md").write_text(f"---\nname: notes\ndescription: Writes notes.\n---\n{_BODY}")
        for number in range(logs):
            _write_log(folder / f"{number}.jsonl", calls)
        command = [sys.executable, "-m", "agent_audit", "grade", str(skill), "--logs", str(folder), "--mock"]
        _, status, used = os.wait4(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
        )
        if status:
            raise SystemExit(f"{' '.join(command)} did not pass.")
        return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


if __name__ == "__main__":
    for title, size in _SIZES.items():
        seconds, megabytes = measure(*size)
        print(f"{title:18} {seconds:6.1f} s {megabytes:5.0f} MB", flush=True)
