"""Whatever qualifies a verdict is shown beside it."""

from comparisons import save, save_targets
from harness import audit, cli, copy_ticket, scripted, write_skill
from loopback import Server


def test_a_mock_writer_is_labelled_whatever_it_wrote(tmp_path):
    with Server(scripted()) as server:
        result = audit(write_skill(tmp_path, "Answer."), server, "--writer", "mock", "--rubric", "--no-grade")
    assert result.summary["calls"]["tasks"] == 1 and "mock" in result.summary["labels"]


def test_a_comparison_keeps_the_provisional_label(tmp_path):
    """Another tool's file is never rewritten, so each target's assertions are chosen on its own replies."""
    skill = copy_ticket(tmp_path)
    tests = save(tmp_path / "evals.json", {"evals": [{"id": 1, "prompt": "hi"}]})
    targets = save_targets(tmp_path, {"type": "model", "id": "same", "model": "mock"})
    result = cli("run", skill, "--mock", "--targets", targets, "--suite", tests, "--json")
    assert result.summary["assertions"]["provisional"] and "provisional" in result.summary["labels"]
