"""The `agent-audit` command. Each subcommand's module is loaded only when it is needed."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from agent_audit.cli.flags import ARGUMENTS
from agent_audit.errors import AuditError, SaveError, WaitingError
from agent_audit.exit_codes import INTERRUPTED, WAITING, exit_code_of
from agent_audit.report.plain import printable

GROUPS = {
    "Everyday commands": ("run", "accept", "fix", "add", "lint"),
    "Look at a skill or its results": ("show", "report", "diff", "review"),
    "Specialist commands": ("trim", "triggers", "grade", "calibrate", "compile", "merge"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
_MANY_MODULES = 50


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"agent_audit.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in GROUPS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), one.get_short_help_str(90)) for name, one in commands.items()]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[ARGUMENTS] = tuple(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except WaitingError as error:
            from agent_audit.cli.waiting import print_waiting

            print_waiting(error, as_json="--json" in ctx.meta[ARGUMENTS])
            ctx.exit(WAITING)
        except AuditError as error:
            complain(error)
            ctx.exit(exit_code_of(error))
        except (KeyboardInterrupt, click.Abort):
            click.echo(f"Interrupted.{_offer_resume()}", err=True)
            ctx.exit(INTERRUPTED)


def complain(error: AuditError) -> None:
    click.echo(printable(f"error: {error}{_offer_resume() * isinstance(error, SaveError)}"), err=True)


def _offer_resume() -> str:
    """Nothing, for a command that has no such flag."""
    context = click.get_current_context().find_root()
    command = main.get_command(context, context.invoked_subcommand or "")
    takes_it = command is not None and any(param.name == "resume" for param in command.params)
    return " Finished trials are saved: add --resume to go on." * takes_it


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="agent-audit")
def main() -> None:
    """Find out which rules of an Agent Skill work, and what your last change did.

    Exit codes: 0 passed, 1 the skill failed, 2 bad usage or input, 3 incomplete,
    4 waiting for the answers of --model host.
    """


def _spare_the_collector() -> None:
    """Imports and results live until exit, so searching them for cycles is wasted, and most of all at exit."""
    modules = len(sys.modules)

    def skip_imports(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) - modules > _MANY_MODULES:
            gc.freeze()
        modules = len(sys.modules)

    gc.set_threshold(100_000, 50, 100)
    gc.callbacks.append(skip_imports)
    atexit.register(gc.freeze)


def start() -> None:
    """The process's entry point."""
    _spare_the_collector()
    # Pydantic would search every installed package for plugins, and show them our records.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    main(prog_name="agent-audit")
