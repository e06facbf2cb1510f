from pathlib import Path

import pytest

from agent_audit import limits
from agent_audit.errors import AuditError
from agent_audit.formats.existing import read_existing_tests, read_tests_file, read_trigger_queries
from agent_audit.records.suite import Check
from agent_audit.skill.read import read_skill
from skill_folders import MAIN, write_skill, write_tree

CASE = {"prompt": "Halve it", "assertions": ["Says 100 g"]}


def read(tmp_path, files):
    return read_existing_tests(read_skill(write_skill(tmp_path, files)))


def read_case(tmp_path, fields, files=None):
    (source,) = read(
        tmp_path, {"evals/evals.json": {"evals": [{"prompt": "Halve it"} | fields]}} | (files or {})
    )
    return source.cases[0], " ".join(source.notes)


@pytest.mark.parametrize(
    "fields",
    [
        {"assertions": ["Says 100 g"]},
        {"expectations": ["Says 100 g"], "assertions": ["Says 100 g"], "files": None},
        {"assertions": "Says 100 g"},
        {"assertions": [{"text": "Says 100 g", "kind": "structure"}]},
        {"assertions": [{"name": "amount", "check": "Says 100 g"}]},
        {"assertions": [{"name": "amount", "description": "Says 100 g"}]},
        {"scorers": [{"type": "llm_judge", "name": "amount", "criterion": "Says 100 g"}]},
        {"expected_behavior": ["Says 100 g"], "expected_output": "Half."},
    ],
)
def test_prose_assertions_go_to_the_judge(tmp_path, fields):
    case, notes = read_case(tmp_path, fields)
    assert [(each.text, each.check, each.unsupported) for each in case.assertions] == [
        ("Says 100 g", None, None)
    ]
    assert notes == ""


@pytest.mark.parametrize(
    ("assertion", "check"),
    [
        ({"type": "content", "pattern": "(?i)a|b"}, Check(kind="matches", value="(?i)a|b")),
        ({"type": "must_not", "pattern": r"\bcups\b"}, Check(kind="not_matches", value=r"\bcups\b")),
        (
            {"type": "regex", "name": "n", "pattern": "a", "flags": "i"},
            Check(kind="matches", value="a", flags="i"),
        ),
        ({"type": "contains", "value": "1.5 (g)"}, Check(kind="contains", value="1.5 (g)")),
        (
            {"type": "not-icontains", "value": "oz"},
            Check(kind="not_contains", value="oz", case_sensitive=False),
        ),
        ({"text": "Short", "check": {"kind": "word_count", "max": 9}}, Check(kind="word_count", max=9)),
    ],
)
def test_patterns_become_checks(tmp_path, assertion, check):
    case, _ = read_case(tmp_path, {"assertions": [assertion]})
    assert [each.check for each in case.assertions] == [check]


def test_must_not_keeps_its_sense(tmp_path):
    case, _ = read_case(tmp_path, {"must_not": ["Say no cups fit", "Niemals raten", {"pattern": "oz"}]})
    lead = "The reply does not say or do what this entry in a list of bans forbids: "
    texts = [f"{lead}Say no cups fit", f"{lead}Niemals raten", "Does not match /oz/"]
    assert [each.text for each in case.assertions] == texts


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"assertions": [{"type": "python", "value": "len(output) > 3"}]}, "python"),
        ({"assertions": [{"type": "script", "description": "Builds", "command": "make"}]}, "script"),
        ({"assertions": [{"type": "regex", "pattern": "a", "negate": True}]}, "negate"),
        ({"assertions": [{"type": "regex", "pattern": "("}]}, "does not compile"),
        ({"assertions": [{"type": "regex", "pattern": "((a{999}){999}){999}"}]}, "repeats over"),
        ({"assertions": [{"weird": 1}]}, "weird"),
        ({"assertions": [7]}, "shape"),
        ({"asertions": ["Says 100 g"]}, "asertions"),
        ({"graders": [{"x": 1}]}, "graders"),
        ({"verboten": ["Tassen"]}, "verboten"),
        ({"assertions": [{"text": "Says cups", "negate": True}]}, "negate"),
        ({"assertions": [{"type": "llm", "value": "Says cups", "should_pass": False}]}, "should_pass"),
        ({"assertions": [{"text": "Gives the weight", "contains": "100"}]}, "contains"),
        ({"assertions": [{"text": "Says cups", "invert": "yes"}]}, "invert"),
        ({"assertions": [{"text": "Says cups", "expect": "fail"}]}, "expect"),
        ({"assertions": [{"text": "Gives no cups", "pattern": "cups"}]}, "not_regex"),
        ({"assertions": [{"name": "no-cups", "pattern": "cups"}]}, "not_regex"),
        ({"assertions": [{"check": "fehlt", "pattern": "cups"}]}, "fehlt"),
        ({"assertions": [{"type": "regex", "check": "absent", "pattern": "cups"}]}, "absent"),
        ({"assertions": [{"text": "Says cups", "max_count": 0}]}, "max_count"),
        ({"assertions": [{"text": "Says cups", "operator": "!="}]}, "operator"),
        ({"assertions": [{"text": "Says cups", "category": "forbidden"}]}, "forbidden"),
        ({"assertions": [{"type": "contains", "value": "cups", "weight": -1}]}, "weight"),
        ({"avoid": "cups"}, "avoid"),
        ({**CASE, "should_trigger": False}, "agent-audit triggers"),
    ],
)
def test_what_cannot_be_checked_is_named_and_never_dropped(tmp_path, fields, named):
    case, _ = read_case(tmp_path, fields)
    assert [bool(each.unsupported) for each in case.assertions] == [True]
    assert named in case.assertions[0].unsupported


@pytest.mark.parametrize(
    ("assertion", "kind", "value"),
    [
        ({"assertion": "Gives no cups", "check": "absent_regex", "pattern": "cups"}, "not_matches", "cups"),
        ({"op": "notContains", "value": "cups"}, "not_contains", "cups"),
        ({"type": "output_not_contains", "value": "cups"}, "not_contains", "cups"),
        ({"type": "must_not", "value": "(?i)(cups|oz)"}, "not_matches", "(?i)(cups|oz)"),
        ({"type": "must_not", "value": "cups|oz"}, "not_matches", "cups|oz"),
        ({"type": "not_contains", "value": r"\bcups\b"}, "not_matches", r"\bcups\b"),
        ({"type": "not_regex", "pattern": "/cups/gi"}, "not_matches", "cups"),
        *(
            ({"type": "must_not", "value": pattern}, "not_matches", pattern)
            for pattern in ("[Cc]ups", "flavou?r", "cups.*", "cups$", "(cup)+")
        ),
        ({"type": "not_contains", "value": "/cups/i"}, "not_matches", "cups"),
        *(
            ({"type": kind, "value": plain}, "not_contains", plain)
            for kind in ("must_not", "not_contains")
            for plain in (
                "[TODO]",
                "$5.00",
                "C++",
                "| a | b |",
                "a || b",
                "java.util.*",
                "/etc/hosts",
                "f(x)?",
                "/a?page=2",
                "US$",
            )
        ),
    ],
)
def test_a_ban_stays_a_ban_and_a_pattern_a_pattern(tmp_path, assertion, kind, value):
    case, _ = read_case(tmp_path, {"assertions": [assertion]})
    assert [(each.check.kind, each.check.value) for each in case.assertions] == [(kind, value)]


def test_a_banned_text_that_may_be_a_pattern_cannot_pass(tmp_path):
    plain, doubt = read_case(tmp_path, {"must_not_contain": ["cups|oz"]})[0].assertions
    assert (
        plain.check == Check(kind="not_contains", value="cups|oz") and "may be a pattern" in doubt.unsupported
    )


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        *((key, "negative") for key in ("type", "polarity", "check")),
        *(("type", kind) for kind in ("red_flag", "failIf", "MUSTNOT", "shouldn't", "must.not", "!includes")),
        ("mode", "must not be present"),
    ],
)
def test_a_type_that_bans_is_judged_as_a_ban(tmp_path, key, kind):
    case, _ = read_case(tmp_path, {"assertions": [{key: kind, "text": "Uses cups"}]})
    assert case.assertions[0].text.endswith("forbids: Uses cups")


def test_every_statement_of_what_is_expected_is_judged(tmp_path):
    case, _ = read_case(tmp_path, {"expected_output": "Green", "ground_truth": "Not blue"})
    assert case.assertions[0].text.endswith("Green\nNot blue")


def test_tests_kept_outside_evals_are_hidden_from_trials(tmp_path):
    skill = read_skill(write_skill(tmp_path, {"tests/evals.json": [CASE], "tests/notes.md": "x"}))
    assert sorted(skill.texts) == ["SKILL.md"]


def test_expected_output_alone_makes_one_judged_assertion(tmp_path):
    case, _ = read_case(tmp_path, {"expected_output": "Green"})
    assert [(each.text, each.check) for each in case.assertions] == [
        ("The reply meets this expectation: Green", None)
    ]


def test_ids_are_kept_filled_in_and_made_unique(tmp_path):
    (source,) = read(
        tmp_path, {"evals/evals.json": [CASE | {"id": 0.0}, CASE, CASE | {"id": "x"}, CASE | {"id": "0"}]}
    )
    assert [case.id for case in source.cases] == [0, 2, "x", "0-2"]


@pytest.mark.parametrize(
    "document", [{"suite": {}}, "3", ["just a prompt"], [{"id": 1}], [{"prompt": ["a"]}]]
)
def test_an_unknown_file_shape_is_an_error(tmp_path, document):
    with pytest.raises(AuditError, match=r"evals\.json: "):
        read(tmp_path, {"evals/evals.json": document})


def test_a_file_of_no_known_format_is_named(tmp_path):
    (source,) = read(tmp_path, {"evals/cases.yaml": "- prompt: hi"})
    assert source.cases == ()
    assert [(one.what, one.blocks) for one in source.unread] == [("evals/cases.yaml", True)]


@pytest.mark.parametrize(
    "name", ["evals/files/a.toml", "evals\\files\\a.toml", "files", "demo/evals/files/a.toml"]
)
def test_input_files_become_relative_to_the_skill(tmp_path, name):
    case, notes = read_case(tmp_path, CASE | {"files": [name]}, {"evals/files/a.toml": "x"})
    assert (case.files, notes) == (("evals/files/a.toml",), "")


@pytest.mark.parametrize(
    "name",
    [
        "gone.txt",
        "/data/a.txt",
        "C:\\a.txt",
        "../out.txt",
        "link.txt",
        "SKILL.md",
        "evals/evals.json",
        ".env",
        "run",
    ],
)
def test_a_bad_input_file_blocks_only_its_own_case(tmp_path, name):
    write_tree(tmp_path, {"out.txt": "x"})
    files = {"link.txt": Path("../out.txt"), ".env": "x", "run/a": "x"}
    (source,) = read(tmp_path, files | {"evals/evals.json": [CASE | {"files": [name]}, CASE]})
    blocked, sound = source.cases
    assert blocked.files == ()
    assert name in blocked.assertions[0].unsupported
    assert sound.assertions[0].unsupported is None


@pytest.mark.parametrize(("link", "target"), [("evals", "out"), ("evals/evals.json", "out/evals.json")])
def test_tests_behind_a_link_out_of_the_skill_are_refused(tmp_path, link, target):
    write_tree(tmp_path, {"out/evals.json": [CASE]})
    with pytest.raises(AuditError, match="leads outside"):
        read(tmp_path, {link: tmp_path / target})


def test_every_source_is_labelled_and_left_untouched(tmp_path):
    files = {
        "evals/evals.json": [CASE],
        "evals/a.toml": 'prompt = "hi"',
        "evals/b.toml": 'prompt = "hi"',
        "evals/c/case.yaml": "execution: {prompt: hi}\ngraders: [{type: regex, pattern: a}]",
        "evaluations/wiki.json": {
            "query": "Save it",
            "context": "We chose tea",
            "success_criteria": ["Saves"],
        },
    }
    sources = read(tmp_path, files)
    assert [(source.label, [case.id for case in source.cases]) for source in sources] == [
        ("evals/evals.json", [1]),
        ("evals/*.toml", ["a", "b"]),
        ("evals/*/", ["c"]),
        ("evaluations/*.json", ["wiki"]),
    ]
    assert sources[-1].cases[0].prompt == "Context: We chose tea\n\nSave it"
    skill = read_skill(tmp_path / "demo")
    counts = {name: len(read_tests_file(skill.root / name, skill).cases) for name in (*files, "evals")}
    assert counts == dict.fromkeys(files, 1) | {"evals": 4}


def test_a_large_suite_is_read_and_one_past_the_limit_is_not(tmp_path):
    assert len(read(tmp_path, {"evals/evals.json": [CASE] * 20_001})[0].cases) == 20_001
    with pytest.raises(AuditError, match="over the limit of 50,000"):
        read(tmp_path, {"evals/evals.json": [CASE] * (limits.MAX_CASES + 1)})


def test_maiden_cases(tmp_path):
    files = {
        "evals/km.toml": 'prompt = "3 miles"\nexpect = ["4.8", "Km"]',
        "evals/up.toml": 'prompt = "hi"\nexpect = []',
    }
    agent = write_tree(tmp_path / "my-agent", files | {"instructions.md": "Convert."})
    km, up = read_existing_tests(read_skill(agent))[0].cases
    assert (km.id, km.protocol) == ("km", "maiden")
    assert [each.check for each in km.assertions] == [
        Check(kind="contains", value=v, exact=True) for v in ("4.8", "Km")
    ]
    assert [each.check for each in up.assertions] == [Check(kind="succeeds")]


@pytest.mark.parametrize("line", ['expects = ["a"]', 'Expect = "a"', 'contains = ["a"]', "expect = [4.8]"])
def test_a_maiden_slip_never_becomes_a_case_that_always_passes(tmp_path, line):
    with pytest.raises(AuditError, match=r"a\.toml: .*expect"):
        read(tmp_path, {"evals/a.toml": f'prompt = "hi"\n{line}'})


def test_an_agent_gets_only_the_tests_that_name_it(tmp_path):
    tests = [CASE | {"id": 1, "skill": "demo"}, CASE | {"id": 2, "skill": "other"}, CASE | {"id": 3}]
    write_tree(tmp_path, {"a.md": MAIN, "evals/evals.json": tests})
    assert [case.id for case in read_existing_tests(read_skill(tmp_path / "a.md"))[0].cases] == [1]


def test_a_plugins_tests_belong_to_its_only_skill_but_not_to_one_of_several(tmp_path):
    write_tree(tmp_path, {".claude-plugin/plugin.json": {}, "evals/evals.json": [CASE]})
    skill = read_skill(write_skill(tmp_path / "skills"))
    assert [source.label for source in read_existing_tests(skill)] == ["../../evals/evals.json"]
    write_tree(tmp_path, {"skills/other/SKILL.md": MAIN})
    (source,) = read_existing_tests(skill)
    assert source.cases == () and 'no "skill" are left out' in source.notes[0]


def test_trigger_sets_are_queries_and_not_cases(tmp_path):
    queries = [{"query": "Halve it", "should_trigger": True}, {"prompt": "Hi", "should_trigger": False}]
    files = {"evals/evals.json": queries, "evals/trigger_eval.json": queries[:1], "evals/input.json": "{bad"}
    skill = read_skill(write_skill(tmp_path, files))
    assert not any(source.cases or source.unread for source in read_existing_tests(skill))
    assert [(q.query, q.should_trigger) for q in read_trigger_queries(skill)] == [
        ("Halve it", True),
        ("Hi", False),
    ]
    write_tree(skill.root, {"refs/triggers.json": queries[1:]})
    assert [q.query for q in read_trigger_queries(skill)] == ["Hi"]


@pytest.mark.parametrize("document", [[], [{"query": "a", "should_trigger": "false"}], [{"query": "a"}]])
def test_a_bad_trigger_set_is_refused(tmp_path, document):
    skill = read_skill(write_skill(tmp_path, {"q.json": document}))
    with pytest.raises(AuditError, match="should_trigger"):
        read_trigger_queries(skill, skill.root / "q.json")
