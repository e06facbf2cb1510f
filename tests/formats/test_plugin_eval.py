import pytest

from agent_audit.checks.decide import run_check
from agent_audit.errors import AuditError
from agent_audit.formats.existing import read_existing_tests
from agent_audit.records.services import StandIns
from agent_audit.records.trial import Answer, ToolCall
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.skill.read import read_skill
from skill_folders import write_skill

ANSWER = Answer(
    output="Use 500 ML.\nThen 2 eggs, 2 pans.",
    tool_calls=(
        ToolCall(name="Read", input={"file_path": "soup.txt"}),
        ToolCall(name="Write"),
        ToolCall(name="mcp__pan__heat", input={"to": 90}, result="hot"),
    ),
    files={"out/half.md": "stock, from soup.txt"},
)


def read_case(tmp_path, files):
    root = write_skill(tmp_path, {f"evals/soup/{name}": text for name, text in files.items()})
    (source,) = read_existing_tests(read_skill(root))
    return source.cases[0]


def read_grader(tmp_path, grader, settings=""):
    case = read_case(
        tmp_path, {"case.yaml": f"execution: {{prompt: hi}}\ngraders: [{{{grader}}}]\n{settings}"}
    )
    return case.assertions[0]


@pytest.mark.parametrize(
    ("grader", "passed"),
    [
        ("type: regex, pattern: '500 ?ml', flags: i", True),
        ("type: regex, pattern: '500 ?ml'", False),
        ("type: regex, pattern: 500", True),
        ("type: regex, pattern: 'Use[^]*eggs'", True),
        ("type: regex, pattern: eggs, match: not_contains", False),
        ("type: regex, pattern: '2', match: 'count:2'", True),
        ("type: regex, pattern: '2', match: 'count:1'", False),
        ("type: regex, pattern: soup, target: trace", True),
        ("""type: regex, pattern: 'heat.*"to":90.*hot', target: mock_calls""", True),
        ("type: regex, pattern: soup, target: mock_calls", False),
        (r"type: regex, pattern: 'HALF\.md$', flags: i, target: files", True),
        (r"type: regex, pattern: 'soup\.txt', target: files", False),
        (r"type: regex, pattern: 'soup\.txt', target: files, match: not_contains", True),
        ("type: regex, pattern: stock, target: {source: file, path: out/half.md}", True),
        ("type: regex, pattern: stock, target: {source: file, path: other.md}", False),
        ("""type: tool_used, tool: Read, input_match: '"file_path":"soup'""", True),
        ("type: tool_used, tool: Bash, max: 2", False),
        ("type: tool_used, tool: 'Pan:heat'", True),
        ("type: tool_used, tool: heat, min: 0, max: 0", False),
        ("type: tool_used, tool: 'Oven:heat'", False),
        ("type: tool_order, before: Read, after: 'pan:heat'", True),
        ("type: tool_used, tool: Bash, min: 0, max: 0", True),
        ("type: tool_order, before: Read, after: {tool: Write}", True),
        ("type: tool_order, before: Write, after: Read", False),
        ("type: file_exists, path: '**/*.md'", True),
        ("type: file_exists, path: '**/*.md', exists: false", False),
    ],
)
def test_graders_decide_as_their_format_says(tmp_path, grader, passed):
    assert run_check(read_grader(tmp_path, grader).check, ANSWER).passed is passed


@pytest.mark.parametrize(
    ("grader", "settings", "named"),
    [
        ("type: tool_used, tool: Skill", "", "agent-audit triggers"),
        ("type: tool_order, before: Skill, after: Read", "", "agent-audit triggers"),
        ("type: baseline, baseline_file: a, criteria: b", "", "baseline"),
        ("type: vibes", "", "vibes"),
        ("type: regex, pattern: a, scope: all", "", "scope"),
        ("type: regex, pattern: a, match: twice", "", "twice"),
        ("type: regex, pattern: a, target: screen", "", "screen"),
        ("type: regex, pattern: a, flags: q", "", "flags"),
        ("type: llm", "", "no criteria"),
        ("type: llm, criteria: a", "context: {history_file: h.jsonl}", "history_file"),
        ("type: llm, criteria: a", "context: {scaffold_script: gone.sh}", "gone.sh"),
        ("type: llm, criteria: a", "context: {scaffold_script: ../../SKILL.md}", "outside"),
        ("type: llm, criteria: a", "context: {scaffold_script: 'cp $(dirname $0)/a .'}", "beside itself"),
        ("type: llm, criteria: a", "context: {add_dirs: [.]}", "its tests"),
    ],
)
def test_what_cannot_be_reproduced_is_named(tmp_path, grader, settings, named):
    assert named in read_grader(tmp_path, grader, settings).unsupported


def test_a_case_made_of_markdown_files(tmp_path):
    files = {
        "prompt.md": "---\nname: halve\nexpected_outcome: Halved\n---\n\nHalve the soup\n",
        "case.yaml": "name: old\ncontext: {scaffold_script: make.sh, add_dirs: [data]}",
        "make.sh": "echo 1 > a.txt\r\n",
        "data/soup.txt": "1 litre",
        "graders/a.md": "---\ntype: llm\narm: with-only\n---\nIt halves.\n",
        "graders/b.md": "---\ntype: regex\n---\n500 ?ml\n",
        "graders/c.md": "No header",
    }
    case = read_case(tmp_path, files)
    assert (case.id, case.prompt, case.expected_output) == ("halve", "Halve the soup", "Halved")
    assert (case.setup, case.files) == ("echo 1 > a.txt\n", ("evals/soup/data/soup.txt",))
    judged, checked, unknown = case.assertions
    assert (judged.text, judged.skill_arm_only, checked.check.value) == ("It halves.", True, "500 ?ml")
    assert unknown.unsupported


def test_a_case_without_a_grader_cannot_pass(tmp_path):
    assert "no grader" in read_case(tmp_path, {"prompt.md": "hi"}).assertions[0].unsupported


def test_a_case_without_a_prompt_is_an_error(tmp_path):
    with pytest.raises(AuditError, match="soup: no prompt"):
        read_case(tmp_path, {"graders/a.md": "---\ntype: llm\n---\nGreets."})


def test_an_empty_case_file_sets_nothing(tmp_path):
    assert read_case(tmp_path, {"prompt.md": "hi", "case.yaml": ""}).prompt == "hi"


TOOLS = '{"tools": [{"name": "add", "description": "Adds.", "inputSchema": {"required": ["title"]}}]}'
MOCKS = {
    ".claude-plugin/plugin.json": '{"name": "desk"}',
    ".mcp.json": '{"mcpServers": {"tracker": {"command": "real-server"}}}',
    "evals/soup/case.yaml": "execution: {prompt: hi}\ngraders: [{type: regex, pattern: a}]",
    "evals/mocks/tracker/_tools.json": TOOLS,
    "evals/mocks/tracker/add.md": "---\nexpect:\n  title: /^bug/i\n  at.level: [low, high]\n---\nAdded {{input.title}}",
    "evals/mocks/tracker/get.md": "{{input.id}}: {{file:fixtures/{input.id}.txt}}",
    "evals/mocks/tracker/fixtures/7.txt": "open",
    "evals/mocks/tracker/close.md": "Closed",
    "evals/soup/mocks/tracker/close.md": "---\nerror: true\n---\nForbidden",
    "evals/mocks/chat/_server.md": "---\ntype: agent\ntools: [post]\n---\nPlay a chat server.",
}


def test_mocks_become_stand_ins(tmp_path):
    (source,) = read_existing_tests(read_skill(write_skill(tmp_path, MOCKS)))
    (case,) = source.cases
    responder = Responder(StandIns().overlay(case.mcp, {}))

    def call(tool, **given):
        reply = responder.call_tool("plugin_desk_tracker", tool, given)
        trial = Answer().with_steps([ToolCall(name=tool, result=reply.text)])
        return (
            reply.text.partition(" is not")[0],
            reply.error,
            run_check(case.assertions[1].check, trial).passed,
        )

    breach = ("The input of mcp__plugin_desk_tracker__add", True, False)
    assert call("add", title="Bug 1", at={"level": "low"}) == ("Added Bug 1", False, True)
    assert call("add", title="Idea", at={"level": "low"}) == call("add", title="Bug 1") == breach
    assert "'title' is a required" in call("add")[0] and call("close")[:2] == ("Forbidden", True)
    assert call("get", id=7)[0] == call("get", id="7")[0] == "7: open" and not responder.unanswered
    assert call("get", id=8)[1] and responder.call_tool("chat", "post", {}).error
    assert len(responder.unanswered) == 2 and "`type: agent`" in source.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("get.md", "{{file:../../../SKILL.md}}", "outside the mock's folder"),
        ("get.md", "{{file:fixtures/gone.txt}}", "no file is fixtures/gone.txt"),
        ("get.md", "---\nexpects: {id: string}\n---\nx", "no key 'expects'"),
        ("_tools.json", "[]", "unknown shape"),
    ],
)
def test_a_mock_that_cannot_be_read_is_named(tmp_path, name, content, named):
    root = write_skill(tmp_path, MOCKS | {f"evals/mocks/tracker/{name}": content})
    with pytest.raises(AuditError, match=named):
        read_existing_tests(read_skill(root))
