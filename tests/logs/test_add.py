"""`add --log`."""

from agent_logs import call, load, row, write_log
from harness import cli, load_suite
from patch_server import write_fruit


def test_a_conversation_becomes_a_case(tmp_path):
    answer = 'User has answered your questions: "Size?"="Small". You can now continue with the answers.'
    rows = [
        row("user", "Hello"),
        row(
            "user", "<command-name>/kit:notes</command-name>\n<command-args>on /home/ada/shop</command-args>"
        ),
        *load(),
        *call("Read", "     1→one\n     2→two", file_path="/home/ada/shop/docs/a.txt"),
        *call("Read", "PIN=1234", file_path="/home/ada/shop/.env"),
        *call("Read", "private", file_path="/home/ada/diary.txt"),
        *call("Write", "Done", file_path="/home/ada/shop/new.txt"),
        *call("Read", "made by the agent", file_path="/home/ada/shop/new.txt"),
        *call("Bash", "a.txt", command="ls docs"),
        *call("Bash", "Exit code 4\nnot signed in", failed=True, command="cd x && gh pr view 7 2>&1 | head"),
        *call("Bash", "title: Pears", command="gh pr view 7"),
        *call("mcp__shop__stock", '{"pears": 3, "token": "hunter2hunter2"}', fruit="pears"),
        *call("AskUserQuestion", answer),
        row("assistant", "Which orchard?"),
        row("user", "The north one"),
        row("user", "[Request interrupted by user]"),
    ]
    skill, log = write_fruit(tmp_path), write_log(tmp_path / "a.jsonl", rows)
    told, _ = (cli("add", skill, "--log", log, "--expect", "Names the orchard") for _ in range(2))
    (case,) = load_suite(skill)["evals"][2:]
    assert (case["prompt"], case["inputs"]) == ("on ~/shop", {"docs/a.txt": "one\ntwo"})
    assert case["user"]["facts"] == [
        'You chose: "Size?"="Small"',
        'You said "The north one" when asked: Which orchard?',
        'Earlier, you said "Hello"',
    ]
    assert case["commands"] == {
        "gh": [
            {"match": "pr view", "stdout": "not signed in", "exit_code": 4, "times": 1},
            {"match": "pr view", "stdout": "title: Pears"},
        ]
    }
    assert case["mcp"] == {"shop": {"stock": {"replies": [{"text": '{"pears": 3, "token": "[hidden]"}'}]}}}
    for words in (
        "on ~/shop",
        "The north one",
        "docs/a.txt",
        "title: Pears",
        "mcp__shop__stock",
        "Names the orchard",
    ):
        assert words in told.out


def test_a_file_that_is_no_log_adds_nothing(tmp_path):
    skill = write_fruit(tmp_path)
    result = cli("add", skill, "--log", skill / "SKILL.md")
    assert result.code == 2 and "holds no conversation" in result.err and len(load_suite(skill)["evals"]) == 2


def test_a_bare_command_is_not_taken_for_the_request(tmp_path):
    rows = [
        row("user", "<command-name>/clear</command-name>"),
        row("user", "[Request interrupted by user]"),
        row("user", "Count my pears"),
    ]
    skill, log = write_fruit(tmp_path), write_log(tmp_path / "a.jsonl", rows)
    assert "request: Count my pears" in cli("add", skill, "--log", log).out
