"""`agent-audit merge`."""

from pathlib import Path

import click

from agent_audit.cli.flags import PATH, json_flag


@click.command("merge")
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@click.option("--output", type=PATH, metavar="DIR", help="Where the merged collection goes. [default: runs]")
@json_flag
def command(paths: tuple[Path, ...], output: Path | None, as_json: bool) -> None:
    """Join the shards of a collection into one result. Calls no model.

    PATH is a shard's collection.json, its folder, or a folder with shards below it. The exit code is
    that of one whole run, except that a missing shard turns 0 into 3.
    """
    from agent_audit.commands.collection.merge import merge_collections
    from agent_audit.report.collection import render_collection
    from agent_audit.skill.layout import find_repository

    root = find_repository(Path.cwd()) or Path.cwd()
    collection = merge_collections(paths, root, output or root / "runs")
    click.echo(collection.model_dump_json(ensure_ascii=True) if as_json else render_collection(collection))
    raise click.exceptions.Exit(collection.exit_code)
