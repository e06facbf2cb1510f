"""Write each command's help at the end of docs/commands.md: python tests/help_page.py"""

from pathlib import Path

import click

from agent_audit.cli.main import COMMANDS, main

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
HEADING = "## The help of each command\n"


def render_help():
    return "".join(f"\n### {name}\n\n```text\n{_help_of(name)}\n```\n" for name in COMMANDS)


def _help_of(name):
    command = main.get_command(click.Context(main), name)
    settings = {"terminal_width": 100, "help_option_names": ["-h", "--help"]}
    # Click keeps the help option that it first built, which may be another context's.
    command._help_option = None
    return command.get_help(click.Context(command, info_name=f"agent-audit {name}", **settings))


if __name__ == "__main__":
    prose = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    PAGE.write_text(prose + HEADING + render_help(), encoding="utf-8")
