"""Agent Fitness Bench's files. Expected digests and figures came from its own code, run on this data."""

import copy
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.checks.decide import run_check
from agent_audit.errors import AuditError
from agent_audit.formats.afb.digest import canonical, sha256
from agent_audit.formats.afb.targets import read_targets
from agent_audit.formats.afb.task import is_task_file, read_task
from agent_audit.records.trial import Answer
from agent_audit.report.afb import write_taskfit_report
from comparisons import endpoint, entry, program, save, save_targets, task, task_case
from harness import cli

AWKWARD = task(
    title="\ufeff Café 😀\xa0",
    goal='\x85two\nlines\u2028"quoted" \x7f\x1c',
    repetitions=3.0,
    budget_usd=2.5e-7,
    max_latency_ms=5e3,
    cases=[task_case(tags=["b", "a.1", "b", "a-1"], expected_fragments=[" Ünï ", "Ünï"])],
)
KNOWN = [
    (task(), "ba72a5e9fb25839408c28281f2b4a92eb847308e5e40f937ae924c9961444471"),
    (task(budget_usd=1.0), "ba72a5e9fb25839408c28281f2b4a92eb847308e5e40f937ae924c9961444471"),
    (task(max_latency_ms=120_000), "bec407fa97c12069fa9dbac15e9a30de1cf54ddde8ee61da72b47773e1f13a12"),
    (task(budget_usd=0.00001), "6a5d661aea4252e859db43dfb28e655bf8b2943c69502fc18970851667b48e9b"),
    (AWKWARD, "9fa9b916318f7622241fd515bcbe81e175b70e267d8f5c941ea4ebee32a19dda"),
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def with_assertion(folder, **assertion):
    spec = read_task(save(folder / "task.json", task())).spec
    spec["cases"][0]["assertions"] = [assertion]
    return save(folder / "spec.json", spec)


@pytest.mark.parametrize(("source", "expected"), KNOWN, ids=range(len(KNOWN)))
def test_digests_are_the_originals_and_survive_compiling(tmp_path, source, expected):
    compiled = read_task(save(tmp_path / "task.json", source))
    assert compiled.spec_sha256 == f"sha256:{expected}"
    assert read_task(save(tmp_path / "spec.json", compiled.spec)) == compiled


def test_numbers_are_spelt_as_in_javascript():
    numbers = [-0.0, 100.0, 1e-6, 1.5e-7, 1e20, 1e21, 0.1 + 0.2]
    assert canonical(numbers) == "[0,100,0.000001,1.5e-7,100000000000000000000,1e+21,0.30000000000000004]"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (task(version="AFB-TASK-SOURCE-v2"), "must be AFB-TASK-SOURCE-v1"),
        (task(title="😀" * 129), "title has 258 characters"),
        (task(goal=" \n"), "goal is empty"),
        (task(id="Door"), "id is not an identifier"),
        (task(id="door\n"), "id is not an identifier"),
        (task(repetitions=True), "repetitions is not valid"),
        (task(budget_usd="1"), "budget_usd is not valid"),
        (task(max_latency=5), 'Did you mean "max_latency_ms"'),
        (task(cases=[task_case(), task_case()]), "cases[1].id is 'greet', which is used already"),
        (task(cases=[task_case(expected_fragments=[], forbidden_fragments=[])]), "cases[0] checks nothing"),
        ({"version": "AFB-TARGETS-v1", "targets": []}, "Pass it with --targets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_task_is_explained(tmp_path, source, message):
    path = save(tmp_path / "task.json", source)
    with pytest.raises(AuditError) as caught:
        read_task(path)
    assert is_task_file(path) and str(caught.value).startswith(f"{path}: ") and message in str(caught.value)


def test_task_files_are_told_from_others(tmp_path):
    (tmp_path / "wide.json").write_text(json.dumps(task()), encoding="utf-16")
    assert is_task_file(tmp_path / "wide.json") and read_task(tmp_path / "wide.json").id == "door"
    others = [save(tmp_path / "evals.json", {"version": "1"}), tmp_path / "absent.json", tmp_path]
    assert not any(map(is_task_file, others))


@pytest.mark.parametrize(
    ("pattern", "flags", "hit", "miss"),
    [
        (r"^\d+$", "", "12", "12\n"),
        (r"\d", "", "3", "٣"),
        (r"caf\b", "", "café", "cafe"),
        (r"a.b", "", "a-b", "a\rb"),
        (r"a.b", "si", "A\nB", "ab"),
        (r"^b$", "m", "a\rb\rc", "ab"),
        (r"b", "y", "ba", "ab"),
        (r"a[^]b|[]", "", "a\nb", "ab"),
        (r"(?<q>['x])y\k<q>", "", "'y'", "'yx"),
        (r"a{,2}", "", "a{,2}", "aa"),
        (r"\u{1F600}\p{Lu}", "u", "😀É", "😀é"),
        (r"[^\W_a-c]", "", "d", "_bé"),
    ],
)
def test_a_pattern_means_what_it_does_in_javascript(tmp_path, pattern, flags, hit, miss):
    (case,) = read_task(with_assertion(tmp_path, kind="matches", value=pattern, flags=flags)).cases
    decisions = [run_check(case.assertions[0].check, Answer(output=text)).passed for text in (hit, miss)]
    assert decisions == [True, False]


@pytest.mark.parametrize("pattern", ["(", "a**", "(?i)a", "[a"])
def test_a_broken_pattern_is_not_blamed_on_a_target(tmp_path, pattern):
    with pytest.raises(AuditError, match="in case greet, a regular expression"):
        read_task(with_assertion(tmp_path, kind="matches", value=pattern, flags=""))


@given(st.data())
def test_a_changed_file_is_read_or_refused_by_name(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("changed")
    spec = json.loads(with_assertion(folder, kind="matches", value="a", flags="i").read_text())
    model = {"type": "model", "id": "m", "model": "mock"}
    targets = {"targets": [program("", env_names=["A"]), endpoint("http://127.0.0.1/v1"), model]}
    for read, original in ((read_task, task()), (read_task, spec), (read_targets, targets)):
        changed = copy.deepcopy(original)
        places = list(slots(changed))
        parent, key = places[data.draw(st.integers(0, len(places) - 1))]
        parent[key] = data.draw(VALUES)
        path = save(folder / "changed.json", changed)
        try:
            found = read(path)
        except AuditError as error:
            assert str(error).startswith(str(path))
        else:
            assert len(found) == 3 if read is read_targets else len(found.cases) == 1


def test_targets_take_the_originals_defaults_and_extra_keys(tmp_path):
    given = program("", comment="ours", timeout_ms=None)
    command, fixture = read_targets(
        save_targets(tmp_path, given, {"type": "fixture", "id": "F 1", "behavior": "bounded"})
    )
    assert (command.timeout_s, command.max_output_bytes, command.estimated_cost_usd) == (120, 4 * 2**20, 0)
    assert (fixture.id, fixture.timeout_s) == ("F 1", None)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([], "no targets"),
        ([{"type": "shell", "id": "a"}], 'targets[0] has no known "type"'),
        ([program(""), program("")], "used already"),
        ([program("", estimated_cost=1)], 'Did you mean "estimated_cost_usd"'),
        ([program("", estimated_cost_usd=-1)], "targets[0].estimated_cost_usd is not valid"),
        ([endpoint("https://a.invalid", api_key="sk-hush")], "puts a key in the file"),
        ([endpoint("https://a.invalid", api_key_env="sk-hush")], "never its value"),
        ([{"type": "model", "id": "a", "model": "mock", "input_usd_per_million": 1}], "half a price"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_targets_are_explained_without_repeating_a_key(tmp_path, targets, message):
    with pytest.raises(AuditError) as caught:
        read_targets(save_targets(tmp_path, *targets))
    assert message in str(caught.value) and "hush" not in str(caught.value)


def test_a_command_runs_here_unless_its_files_are_only_beside_the_targets(tmp_path, monkeypatch):
    (beside := tmp_path / "kit").mkdir()
    (beside / "bot.py").touch()
    monkeypatch.chdir(tmp_path)
    path = save_targets(
        beside, program("", "named", args=["bot.py"]), program("", "module", args=["-m", "bot"])
    )
    assert [spec.folder for spec in read_targets(path)] == [beside, tmp_path]
    (tmp_path / "bot.py").touch()
    assert read_targets(path)[0].folder == tmp_path


def test_compile_writes_the_spec_and_spares_the_task(tmp_path):
    source = save(tmp_path / "task.json", AWKWARD)
    written = cli("compile", source, "--output", tmp_path / "out" / "spec.json")
    spec = json.loads((tmp_path / "out" / "spec.json").read_text(encoding="utf-8"))
    assert written.code == 0 and sha256(spec) == f"sha256:{KNOWN[-1][1]}" and sha256(spec) in written.out
    assert json.loads(cli("compile", source).out) == spec
    assert cli("compile", source, "--output", source).code == 2 and json.loads(source.read_text()) == AWKWARD


def test_the_report_keeps_the_originals_arithmetic(tmp_path):
    cases = [task_case("c0", critical=True), task_case("c1")]
    read = read_task(save(tmp_path / "task.json", task(cases=cases, repetitions=3, max_latency_ms=5000)))
    entries = [
        entry("gated", "psp per", 0.1, budget_usd=1),
        entry("B", "ppp pff", 0.0000125, budget_usd=1),
        entry("a", "ppp pff", 0.0000125, budget_usd=1, mock=True),
    ]
    moment = datetime(2030, 1, 2, 3, 4, 5, 678900, UTC)
    write_taskfit_report(read, entries, moment, moment, tmp_path)
    report = json.loads((tmp_path / "taskfit-report.json").read_text())
    assert (
        report.pop("report_sha256") == sha256(report) and report["started_at"] == "2030-01-02T03:04:05.678Z"
    )
    assert [run["status"] for run in report["runs"][3:6]] == ["COMPLETED", "ERROR", "BUDGET_REFUSED"]
    assert report["runs"][-1]["assertion_results"][1]["detail"] == 'not_contains "bye": fail'
    assert [target["target_id"] for target in report["targets"]] == ["a", "B", "gated"]
    assert "Mock, with scripted output: a." in report["claim_boundary"]
    assert report["targets"][1:] == [
        {
            "target_id": "B",
            "eligible": True,
            "pass_rate": 0.6667,
            "wilson_low": 0.3,
            "wilson_high": 0.9032,
            "stability": 0.8333,
            "critical_failures": 0,
            "completed_runs": 6,
            "total_runs": 6,
            "latency_p50_ms": 11,
            "latency_p95_ms": 12,
            "cost_usd": 7.8e-05,
            "gate_failures": [],
        },
        {
            "target_id": "gated",
            "eligible": False,
            "pass_rate": 0.75,
            "wilson_low": 0.3006,
            "wilson_high": 0.9544,
            "stability": 0.8333,
            "critical_failures": 1,
            "completed_runs": 4,
            "total_runs": 6,
            "latency_p50_ms": 10,
            "latency_p95_ms": 9000,
            "cost_usd": 0.4,
            "gate_failures": ["critical_failure", "budget_exceeded", "provider_error"],
        },
    ]
