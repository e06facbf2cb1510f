"""Every report tells of the same findings in the same order, in the same few words."""

import ast
import csv
import html
import io
import json
import re
from pathlib import Path
from typing import get_args
from urllib.parse import unquote
from xml.etree import ElementTree

import click
import pytest

import agent_audit
from agent_audit.records.change import FAILING, Change, ChangeFinding
from agent_audit.records.result import Contrast, Count
from agent_audit.records.status import MEANINGS, Status
from agent_audit.report.annotations import render_annotations
from agent_audit.report.csv import render_csv
from agent_audit.report.html import render_report
from agent_audit.report.junit import render_junit
from agent_audit.report.markdown import render_markdown
from agent_audit.report.page.trend import split_cases
from agent_audit.report.published import publish
from agent_audit.report.terminal import render_run
from agent_audit.store.saved_runs import load_run
from harness import ROOT, cli, wants, write_skill
from loopback import text
from shop_audits import audit, edit, obey, write_shop

RETIRED = re.compile(
    r"(?i)(?<![-\w`.=])(regress(ed|ions?)|broke|unverified|untest(ed|able)|stale"
    r"|pending(?! your)|unproved|no-rule|claims?)(?![-\w`=])"
)


def make_change(number, finding):
    tried = Contrast(outcome="worse", after=Count(trials=4), before_reply="yes\n" * 3000, after_reply="no")
    return Change(
        id=f"change-{number}",
        title=f"Title{number}x",
        kind="altered",
        finding=finding,
        reason="Two\nlines.",
        blocking=finding in (*FAILING, "undecided"),
        edits=(f"edit-{number}",),
        file="SKILL.md",
        line=5,
        was="old\nwords",
        now="new\nwords",
        prompt="A message",
        assertion="Says yes",
        tried=tried,
        try_with="all" if finding == "not-tried" else None,
    )


@pytest.fixture(scope="module")
def shop_run(tmp_path_factory):
    skill = write_shop(tmp_path_factory.mktemp("shop"))
    audit(skill)
    return load_run(skill / "run/run-1")


def reviewed(run, findings, **fields):
    changes = sorted((make_change(*pair) for pair in enumerate(findings)), key=lambda change: change.rank)
    verdict = "failed" if any(one.fails for one in changes) else "passed"
    update = {"changes": tuple(changes), "verdict": verdict, "exit_code": int(verdict == "failed"), **fields}
    return run.model_copy(update={"summary": run.summary.model_copy(update=update)})


def page_of(run):
    return render_report(run, Path(run.summary.run_dir))


def test_every_format_has_the_same_changes_in_the_same_order_with_the_same_commands(shop_run):
    run = reviewed(shop_run, reversed(get_args(ChangeFinding)))
    changes = publish(run).changes
    titles = [change.title for change in changes]
    whole = {
        "page": html.unescape(page_of(run)),
        "markdown": render_markdown([run]),
        "junit": html.unescape(render_junit([run])),
        "csv": render_csv([run]),
    }
    partial = {"terminal": render_run(run), "annotations": unquote(render_annotations([run]))}
    for name, shown in (whole | partial).items():
        found = list(dict.fromkeys(re.findall(r"Title\d+x", shown)))
        assert found == [title for title in titles if name in whole or title in found], name
        assert found[:3] == titles[:3], name
        for change in changes:
            assert change.title not in found or all(one.command in shown for one in change.steps), (
                name,
                change.id,
            )
    assert all(change.steps for change in changes if change.needs_look)
    root = ElementTree.fromstring(render_junit([run]))
    assert (root.attrib["failures"], root.attrib["errors"]) == (str(len(FAILING)), "1")


def test_an_offered_accept_names_one_change(shop_run):
    run = reviewed(shop_run, ["lost"] * 5 + ["kept-anyway", "errored"])
    for shown in (page_of(run), render_run(run), render_markdown([run])):
        offers = re.findall(r"agent-audit accept \S+ (\S+ \S+)", shown)
        assert offers and set(offers) <= {f"--claim change-{number}" for number in range(5)}


@pytest.mark.parametrize("finding", get_args(ChangeFinding))
@pytest.mark.parametrize("number", [1, 2, 5, 400])
def test_any_commit_fits_the_terminal_and_the_rest_is_counted(shop_run, finding, number):
    run = reviewed(
        shop_run, [finding] * number, notes=("A note.",) * 30, stopped="A\ncause.", mode="comprehensive"
    )
    shown = render_run(run)
    rest = re.search(r"(\d+) more in the report", shown)
    assert len(shown.splitlines()) <= 25
    assert len(re.findall(r"Title\d+x", shown)) + int(rest[1] if rest else 0) == number


@pytest.mark.parametrize(
    ("findings", "advice"),
    [
        (["works", "lost"], "Do not merge yet. 2 changes"),
        (["works", "kept-anyway"], "Nothing blocks a merge, but look at 1 change first."),
        (["works", "not-tried"], "Nothing blocks a merge, but no test tried 1 change."),
        (["works", "wording"], "Nothing blocks a merge. 2 changes"),
    ],
)
def test_the_second_line_says_whether_to_merge(shop_run, findings, advice):
    run = reviewed(shop_run, findings)
    assert render_run(run).splitlines()[1].startswith(advice)
    assert render_markdown([run]).split("\n\n")[1].startswith(advice)
    assert f"<b>{advice}" in page_of(run)


def test_there_are_at_most_twelve_status_words_and_reports_use_no_others(shop_run):
    assert tuple(MEANINGS) == get_args(Status) and len(MEANINGS) == len(set(MEANINGS.values())) <= 12
    old = load_run(ROOT / "tests/fixtures/format-1/ticket-reply/run/run-1")
    for run in (reviewed(shop_run, get_args(ChangeFinding)), old):
        page = page_of(run).partition('<section id="lint">')[0]
        words = [
            *re.findall(r'class="chip (?!label)\w+"[^>]*>([^<]*)<', page),
            *re.findall(r"(?m)^([A-Z]{3,}(?: RUN)?) ", click.unstyle(render_run(run))),
            *re.findall(r"\*\*(.*?)\*\*", render_markdown([run])),
            *(row["outcome"] for row in csv.DictReader(io.StringIO(render_csv([run])))),
        ]
        assert words and {word.lower() for word in words} <= set(MEANINGS)
        assert all(html.escape(meaning) in page_of(run) for meaning in MEANINGS.values())


def list_sentences(path):
    """The text of a template, or the strings of a module that have several words and are not for its readers."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".html":
        return [re.sub(r"<[^>]*>", " ", re.sub(r"(?s){[{%#].*?[}%#]}", " ", source))]
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr) and "cli" not in path.parts}
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [one for one in strings if isinstance(one, str) and " " in one]


def test_no_report_or_help_speaks_of_a_retired_status_or_of_claims():
    package = Path(agent_audit.__file__).parent
    files = [path for name in ("report", "results", "cli") for path in (package / name).rglob("*")]
    found = {
        f"{path.relative_to(package)}: {word[0]}"
        for path in files
        if path.suffix in (".py", ".html")
        for sentence in list_sentences(path)
        for word in RETIRED.finditer(sentence)
    }
    assert not found


def test_the_help_lists_the_everyday_commands_first_and_the_specialist_ones_apart():
    _, everyday, *_, specialist = re.split(r"\n\n(?=[\w ]*(?:commands|results):)", cli("--help").out)
    assert re.findall(r"(?m)^  (\w+) ", everyday) == ["run", "accept", "fix", "add", "lint"]
    assert {"calibrate", "compile", "merge"} <= set(re.findall(r"(?m)^  (\w+) ", specialist))


def test_a_failed_summary_explains_itself_in_pytest(tmp_path):
    skill = write_skill(tmp_path, "Say `ok`.", evals=[wants("21 days")])
    summary = agent_audit.run(skill, agent_audit.Options(model="mock"))
    with pytest.raises(AssertionError) as caught:
        assert summary.verdict == "passed", summary
    for told in (str(caught.value), str(summary)):
        assert "notes failed: 0 of 1 case passed" in told and 'no "21 days" in the reply' in told
    assert summary.run_dir in str(summary)


def test_a_line_that_spoils_two_rules_is_blamed_for_both_and_each_has_its_reply_from_before(tmp_path):
    def respond(body):
        return text("Welcome to the shop") if "Stop after" in json.dumps(body["messages"][0]) else obey(body)

    skill = write_shop(tmp_path)
    audit(skill, respond=respond)
    edit(skill, '"Goodbye".\n', '"Goodbye".\n\nStop after the greeting.\n')
    printed = audit(skill, respond=respond).stdout
    page = (skill / "run/run-2/report.html").read_text()
    assert printed.count("FAILED") == 2 and "made worse: refund, sign-off" in printed
    assert page.partition('id="cases"')[2].count("Before the change") == 2
    assert "agent-audit fix" not in printed + page + (skill / "run/run-2/summary.json").read_text()


def test_the_place_where_two_trials_differ_may_be_a_tool_call(shop_run):
    chatter = "I will commit the work now. " * 200
    before, after = (
        f"{start} {chatter}[Bash] git add {what} {chatter}"
        for start, what in (("Hi.", "a.py"), ("Sure!", "-A"))
    )
    tried = Contrast(outcome="worse", before_reply=before, after_reply=after)
    change = make_change(0, "lost").model_copy(
        update={"was": "Stage by name.", "now": "Run `git add -A`.", "tried": tried}
    )
    run = reviewed(shop_run, [], changes=(change,))
    assert re.search(r"before: ….*git add a.py.*\n +after:  ….*git add -A", render_run(run))


def test_the_page_counts_an_outdated_case_as_the_headline_does_and_accepting_it_is_the_next_step(tmp_path):
    rules = "- If they ask the price, say it costs £45.\n- If a pet ate poison, say to ring 020 7946 0555."
    skill = write_skill(tmp_path, rules)
    cli("run", skill, "--mock")
    main = skill / "SKILL.md"
    main.write_text(main.read_text(encoding="utf-8").replace("£45", "£52"), encoding="utf-8")
    meant = cli("run", skill, "--mock", "--intent", "It costs £52")
    assert meant.code == 0 and "agent-audit accept" in meant.out and "Next:" not in meant.out
    main.write_text(main.read_text(encoding="utf-8").partition("- If a pet")[0], encoding="utf-8")
    summary = load_run(Path(cli("run", skill, "--mock", "--json").summary["run_dir"])).summary
    drawn = dict(split_cases(summary))
    assert f"{drawn['failed']} failed, {drawn['accepted']} accepted" in summary.headline
