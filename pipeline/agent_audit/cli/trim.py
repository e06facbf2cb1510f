"""`agent-audit trim`."""

from pathlib import Path
from typing import Any

import click

from agent_audit.cli.fix import offer_patch, patch_flags
from agent_audit.cli.flags import PATH


@click.command("trim")
@click.argument("path", type=PATH)
@patch_flags
def command(path: Path, apply: bool, **flags: Any) -> None:
    """Offer a patch that cuts what the model does anyway.

    Takes the rules that held without the skill in the last run. It never cuts a safeguard, or text with no test.
    """
    from agent_audit.commands.fix import Wish

    offer_patch(path, Wish("trim", apply=apply), **flags)
