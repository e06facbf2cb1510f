"""Whatever qualifies a verdict is shown beside it."""

from comparisons import save_targets
from harness import audit, scripted, write_skill
from loopback import Server, error


def test_a_mock_writer_is_labelled_whatever_it_wrote(tmp_path):
    with Server(scripted()) as server:
        result = audit(write_skill(tmp_path, "Answer."), server, "--writer", "mock", "--rubric", "--no-grade")
    assert result.summary["calls"]["tasks"] == 1 and "mock" in result.summary["labels"]


def test_a_comparison_keeps_the_provisional_label(tmp_path):
    """If --model gives no reply, a target's assertions have to be chosen on its own."""
    claims, evals = [{"id": "ok", "quote": "Say `okay`."}], [{"claim": "ok", "prompt": "hi"}]
    skill = write_skill(tmp_path, "Say `okay`.", claims=claims, evals=evals)
    targets = save_targets(tmp_path, {"type": "model", "id": "other", "model": "mock"})
    with Server(scripted(trial=lambda system, prompt: error(400))) as server:
        result = audit(skill, server, "--targets", targets)
    assert result.summary["assertions"]["provisional"] and "provisional" in result.summary["labels"]
