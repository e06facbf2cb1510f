"""What the commands that call models do first: settle the model, and start the services."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import anyio
import click

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.services import Services, open_services
from agent_audit.cli.flags import ARGUMENTS
from agent_audit.cli.progress import is_interactive, open_progress
from agent_audit.errors import AuditError
from agent_audit.models.default import THREE_WAYS, NoModelError, has_any_key
from agent_audit.records.options import Options
from agent_audit.records.run import Run

Result = TypeVar("Result")


def launch(
    options: Options,
    skills: Sequence[LoadedSkill],
    work: Callable[[Services], Awaitable[Result]],
    *,
    downloads: bool = True,
) -> Result:
    options = _offer_local_model(options)
    if downloads:
        _download_local_models(options)

    async def start() -> Result:
        with open_progress() as progress:
            async with open_services(options, skills, progress, os.environ) as services:
                return await work(services)

    try:
        return anyio.run(start)
    except NoModelError as error:
        raise AuditError(error.advise(click.get_current_context().meta[ARGUMENTS])) from None


def print_run(run: Run, *, as_json: bool) -> None:
    from agent_audit.report.published import publish
    from agent_audit.report.terminal import render_run

    click.echo(publish(run).model_dump_json(ensure_ascii=True) if as_json else "\n" + render_run(run))


def _offer_local_model(options: Options) -> Options:
    if options.model or not is_interactive() or has_any_key(os.environ):
        return options
    from agent_audit.models.local.weights import DEFAULT_DOWNLOAD, DEFAULT_REPO, Weights

    present = Weights.locate(DEFAULT_REPO, os.environ.get("AGENT_AUDIT_MODELS")).path.exists()
    size = "already downloaded" if present else f"a download of {DEFAULT_DOWNLOAD}"
    question = f"No model is chosen. {THREE_WAYS}\nUse the small local model {DEFAULT_REPO} ({size})?"
    return replace(options, model="local") if click.confirm(question, default=True, err=True) else options


def _download_local_models(options: Options) -> None:
    """Done before the live progress line starts, which would fight with the download's own bar."""
    provider, _, name = (options.model or "").partition(":")
    if is_interactive() and provider == "local":
        from agent_audit.models.local.model import LocalModel

        LocalModel(name, os.environ).weights.fetch()
