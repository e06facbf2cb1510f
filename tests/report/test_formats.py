import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agent_audit.report.annotations import render_annotations
from agent_audit.report.csv import render_csv
from agent_audit.report.html import render_report
from agent_audit.report.junit import render_junit
from agent_audit.report.markdown import render_markdown
from agent_audit.store.saved_runs import load_run
from loopback import error, text
from shop_audits import asks_about, audit, call, commit_all, edit, obey, write_shop


@pytest.fixture
def shop(tmp_path):
    """In the second run case 1 passes, case 2 errors and case 3 fails."""
    skill = write_shop(tmp_path / "skills")
    commit_all(tmp_path)
    audit(skill)
    edit(skill, "Goodbye", "Bye")
    audit(skill, respond=lambda body: error(400) if asks_about(body, "refund") else obey(body))
    return skill


def report(path, form, *flags):
    result = call("report", path, "--format", form, *flags)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def totals(junit):
    root = ElementTree.fromstring(junit)
    return [int(root.attrib[name]) for name in ("tests", "failures", "errors", "skipped")]


def test_every_format_keeps_errors_apart_from_failures(shop):
    assert totals(report(shop, "junit")) == [4, 2, 1, 0]
    assert totals(report(shop / "run/run-1", "junit")) == [3, 0, 0, 0]
    rows = csv.DictReader(io.StringIO(report(shop, "csv")))
    assert [row["case_status"] for row in rows] == ["edit", "passed", "errored", "failed"]
    assert [line.partition(",title")[0] for line in report(shop, "github").splitlines()] == [
        "::error file=skills/shop/SKILL.md,line=6",
        "::warning file=skills/shop/SKILL.md",
    ]
    assert re.findall(r"(?m)^\d\. \*\*(\w+)", report(shop, "markdown")) == ["Failed", "Errored"]
    assert "FAILED shop: 1 of 3 cases passed, 1 failed, 1 errored" in report(shop, "terminal")


def test_an_accepted_failure_fails_nothing(tmp_path):
    skill = write_shop(tmp_path)
    for command in ("run", "accept", "run"):
        result = audit(skill, respond=text("Welcome to the shop, 14 days"), command=command)
    assert result.exit_code == 0 and "ACCEPTED shop: 2 of 3 cases passed, 1 accepted" in result.stdout
    assert totals(report(skill, "junit")) == [3, 0, 0, 1]
    assert report(skill, "github").startswith("::notice ")
    assert "::error" not in report(skill, "github")


def test_a_run_without_results_does_not_read_as_a_pass(tmp_path):
    case = {"id": 1, "prompt": "Hi", "assertions": [{"text": "Is kind", "human_review": True}]}
    skill = write_shop(tmp_path, suite={"evals": [case]})
    assert audit(skill).exit_code == 3
    assert totals(report(skill, "junit")) == [2, 0, 1, 1]
    assert "The audit is incomplete" in report(skill, "github")


def test_mock_output_is_labelled_in_every_format(tmp_path):
    case = {
        "id": 1,
        "prompt": "Hi",
        "assertions": [{"text": "X", "check": {"kind": "contains", "value": "Zq"}}],
    }
    skill = write_shop(tmp_path, suite={"evals": [case]})
    call("run", skill, "--mock")
    assert ElementTree.fromstring(report(skill, "junit"))[0].attrib["name"] == "shop [mock]"
    assert report(skill, "markdown").splitlines()[0].endswith("(mock)")
    assert " [mock]::" in report(skill, "github")
    assert next(csv.DictReader(io.StringIO(report(skill, "csv"))))["labels"] == "mock"
    assert "<title>shop: failed (mock)" in render_report(load_run(skill / "run/run-1"), skill / "run/run-1")


def test_a_collection_is_found_in_its_run_dir_and_skills_without_runs_are_named(tmp_path):
    for name in "ab":
        write_shop(tmp_path / "all" / name)
    flags = ("--run-dir", tmp_path / "elsewhere")
    audit(tmp_path / "all", *flags)
    write_shop(tmp_path / "all/c")

    result = call("report", tmp_path / "all", *flags, "--output", tmp_path / "out")

    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["shop-2.html", "shop.html"]
    assert re.search(r"Left out: \S+c/shop/SKILL.md: no finished run", result.stderr)
    assert report(tmp_path / "all", "markdown", *flags).startswith("## 2 skills: 2 passed")
    assert totals(report(tmp_path / "all/a/shop", "junit", *flags))[0] == 3
    assert "Name a folder" in call("report", tmp_path / "all", *flags, "--output", tmp_path / "x.html").stderr
    report(tmp_path / "all", "skill-creator", *flags, "--output", tmp_path / "export")
    assert (tmp_path / "export/shop-2/eval-1/with_skill/run-1/grading.json").exists()


def test_bad_input_names_the_remedy(shop, tmp_path):
    def complaint(*arguments):
        result = call("report", *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert f"Run `agent-audit run {tmp_path}/new/shop/SKILL.md` first" in complaint(
        write_shop(tmp_path / "new")
    )
    assert "Name it with --output" in complaint(shop, "--format", "skill-creator")
    assert "Name another place" in complaint(shop, "--format", "csv", "--output", shop / "SKILL.md/x.csv")
    (shop / "run/run-2/run.json").write_text("{")
    assert "run.json" in complaint(shop)
    (shop / "run/run-2/run.json").unlink()
    assert "--resume" in complaint(shop / "run/run-2")


_TRICKS = [
    *(
        "<script>",
        "</pre>",
        "</details>",
        "<!--",
        "]]>",
        "&amp;",
        '"',
        "'",
        "`",
        "```",
        "~~~",
        "\\",
        "|",
        "**",
        "_",
    ),
    *("[a](http://x.invalid)", "![a](b)", "@someone", "#1", "www.x.invalid", "# ", "1. ", "- ", "    ", "x"),
    *(
        "::error::",
        "##[group]",
        "%0A",
        ",",
        "=1+1",
        "+",
        "＝",
        "\n",
        "\n\n",
        "\r",
        "\t",
        "\0",
        "\x1b[2J",
        "\x85",
    ),
]
_FREE_TEXT = {
    *("skill", "prompt", "output", "evidence", "text", "reason", "title", "details", "advice", "quote"),
    *("current_words", "stopped", "notes", "model", "message", "file", "SKILL.md"),
    *(
        "was",
        "now",
        "before",
        "after",
        "assertion",
        "id",
        "before_reply",
        "after_reply",
        "before_quote",
        "after_quote",
        "meant_by",
        "arguments",
    ),
}


def _with_text(run, words):
    """The run, with `words` around all that a skill's author, a model or a server could have written."""

    def rewrite(value, key=None):
        if isinstance(value, dict):
            return {name: rewrite(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [rewrite(inner, key) for inner in value]
        return f"{words}{value}{words}" if key in _FREE_TEXT and isinstance(value, str) else value

    raw = json.loads(run.model_dump_json())
    raw["summary"] |= {"notes": ["a note"], "stopped": "a cause"}
    return type(run).model_validate(rewrite(raw))


def _blocks_and_prose(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    marks = [child.type for child in inline if child.type not in ("text", "code_inline")]
    return [token.type for token in tokens] + marks, " ".join(c.content for c in inline if c.type == "text")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(_TRICKS) | st.text(max_size=3), min_size=1, max_size=6).map("".join))
@example("".join(_TRICKS))
@example("1. ")
def test_text_stays_text(shop, words):
    folder = shop / "run/run-2"
    tame, wild = (_with_text(load_run(folder), each) for each in ("x", words))

    tags = [[node.tag for node in ElementTree.fromstring(render_junit([run])).iter()] for run in (tame, wild)]
    assert tags[0] == tags[1]

    blocks, prose = _blocks_and_prose(render_markdown([wild, wild]))
    assert blocks == _blocks_and_prose(render_markdown([tame, tame]))[0]
    assert not re.search(r"[@#<]|www\.x|://", prose)

    rows = list(csv.reader(io.StringIO(render_csv([wild]))))
    assert [len(row) for row in rows] == [14] * 5
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]

    lines = render_annotations([wild]).splitlines()
    assert len(lines) == len(render_annotations([tame]).splitlines())
    assert all(re.fullmatch(r"::\w+ file=[^,:]*(,line=\d+)?,title=[^,:]*::.*", line) for line in lines)
    assert "##[" not in "".join(lines)

    before, after = (render_report(run, folder) for run in (_with_text(load_run(folder), ""), wild))
    assert set(re.findall(r"<[/!]?[\w-]+", after)) <= set(re.findall(r"<[/!]?[\w-]+", before))
    for tag in ("<script", "</pre", "</details"):
        assert after.count(tag) == (render_report(tame, folder) if words else before).count(tag)
    assert not re.search("[\0\x1b\x85]", after)


def test_a_collection_written_to_a_folder_has_a_page_that_links_to_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_shop(tmp_path / "all" / name)
    audit(tmp_path / "all")
    call("report", "runs/collection-1", "--output", "out")
    links = re.findall(r'href="\./(.*?)"', (tmp_path / "out/index.html").read_text())
    assert sorted([*links, "index.html"]) == sorted(path.name for path in (tmp_path / "out").iterdir())
    assert len(links) == 2


def test_a_failing_case_that_now_passes_is_called_fixed_once(tmp_path):
    skill = write_shop(tmp_path)
    audit(skill, respond=text("Welcome to the shop, 14 days"))
    mended = audit(skill).stdout
    assert "3 of 3 cases passed (1 fixed)" in mended and "FIXED case 3" in mended
    assert json.loads((skill / "run/run-2/summary.json").read_text())["fixed"] == [3]
    assert "**Fixed** case 3" in report(skill, "markdown") and totals(report(skill, "junit")) == [3, 0, 0, 0]
    assert "fixed" not in audit(skill).stdout.lower().replace(str(tmp_path).lower(), "")
