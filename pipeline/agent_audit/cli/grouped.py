"""Help that lists a command's many flags under headings, with an example."""

from collections.abc import Mapping, Sequence

import click

# A flag that is not named here is listed under the last heading.
RUN_GROUPS: Mapping[str, Sequence[str]] = {
    "Start here": ("--model", "--mock", "--mode", "--dry-run", "--budget", "--json", "--help"),
    "After an edit": ("--since", "--intent", "--edits"),
    "Which tests are written and run": (
        "--cover",
        "--extend",
        "--case",
        "--frozen",
        "--suite",
        "--image",
        "--no-grade",
    ),
    "How much evidence is gathered": ("--repeat", "--mutants", "--no-baseline"),
    "Models and runners": (
        *("--runner", "--writer", "--judge", "--base-url", "--price"),
        *("--max-tokens", "--context", "--trial-budget", "--max-turns", "--install"),
    ),
    "Many skills, or many models": ("--rubric", "--judge-runs", "--changed-since", "--shard", "--targets"),
    "Speed and saved results": (),
}
RUN_EXAMPLES = {
    "agent-audit run my-skill --mock": "Try it with scripted replies, and no key.",
    "agent-audit run my-skill": "Audit it with Claude. Do so again after each edit.",
    "agent-audit run my-skill --cover all": "Add cases for the rules that have none.",
    "agent-audit run skills --frozen --since main": "In CI, test what this branch's edits did.",
}


class RunCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write_dl(list(RUN_EXAMPLES.items()), col_max=48)
        flags = (param for param in self.get_params(ctx) if isinstance(param, click.Option))
        rows = {max(param.opts, key=len): row for param in flags if (row := param.get_help_record(ctx))}
        *first, last = RUN_GROUPS
        groups = {title: [rows.pop(flag) for flag in RUN_GROUPS[title] if flag in rows] for title in first}
        for title, own in {**groups, last: list(rows.values())}.items():
            with formatter.section(title):
                formatter.write_dl(own)
