"""Images, input files, repositories, follow-ups, and what a target cannot test."""

import base64
import json

import pytest

from agent_trials import PNG
from harness import (
    audit,
    calls,
    cli,
    copy_ticket,
    load_suite,
    prompt_of,
    scripted,
    system_of,
    via,
    wants,
    write_skill,
)
from loopback import Server, text


def needing(material, **more):
    usual = scripted().parts
    return scripted(
        claims=lambda s, p: usual["claims"](s, p) | {"input": material, "asks_first": "follow_ups" in more},
        case=lambda s, p: usual["case"](s, p) | more,
    )


@pytest.fixture
def searches(monkeypatch):
    """The search library, with no network behind it."""
    from ddgs.exceptions import DDGSException

    queries = []

    def offline(self, query, **options):
        queries.append(query)
        raise DDGSException("ConnectError")

    monkeypatch.setattr("ddgs.ddgs.DDGS.images", offline)
    return queries


def shown_images(server):
    encoded = base64.b64encode(PNG).decode()
    return [encoded in json.dumps(body) for body in calls(server, "trial")]


def test_with_no_network_an_image_can_be_given_and_is_kept(tmp_path, searches):
    skill = copy_ticket(tmp_path)
    (tmp_path / "photo.png").write_bytes(PNG)
    with Server(needing("image", image_query="red bike")) as server:
        offline = cli("run", skill, *via(server))
        assert (offline.code, searches, calls(server, "trial")) == (3, ["red bike"] * 3, [])
        assert "--image FILE" in offline.out and "network" in offline.out
        assert audit(skill, server, "--image", tmp_path / "photo.png").code == 0
        (tmp_path / "photo.png").unlink()
        assert audit(skill, server).code == 0
    assert (shown_images(server), len(searches)) == ([True] * 15, 3)
    assert [path.read_bytes() for path in (skill / "refs" / "audit-images").iterdir()] == [PNG]


def test_a_found_image_is_downloaded_once_and_its_address_goes_in_the_prompt(tmp_path, monkeypatch):
    import httpx2

    from agent_audit.trials import images

    url, downloads = "https://pictures.invalid/bike.png", []

    def serve(request):
        downloads.append(request)
        return httpx2.Response(200, content=PNG, headers={"content-type": "image/png"})

    async def resolve(host):
        return ["93.184.216.34"]

    # The transport answers in memory, so no address is ever contacted.
    monkeypatch.setattr("ddgs.ddgs.DDGS.images", lambda self, query, **options: [{"image": url}])
    monkeypatch.setitem(images.download_image.__kwdefaults__, "transport", httpx2.MockTransport(serve))
    monkeypatch.setitem(images.download_image.__kwdefaults__, "resolve", resolve)
    skill = copy_ticket(tmp_path)
    with Server(needing("image", image_query="red bike")) as server:
        assert [audit(skill, server).code, audit(skill, server).code] == [0, 0]
    assert (shown_images(server), len(downloads)) == ([True] * 15, 1)
    assert all(case["prompt"].endswith(url) for case in load_suite(skill)["evals"])


def test_generated_files_stay_inside_the_trial(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(needing("files", files=[{"path": "/../.git/order.txt", "text": "Order 41"}])) as server:
        assert audit(skill, server).code == 0
    assert load_suite(skill)["evals"][0]["inputs"] == {"order.txt": "Order 41"}
    assert all("order.txt\nOrder 41" in prompt_of(body) for body in calls(server, "trial"))


def test_the_chat_runner_shows_a_repository_as_a_diff(tmp_path):
    change = {"path": "a.py", "old_code": "x = 1", "new_code": "x = 2"}
    with Server(needing("repository", files=[change])) as server:
        assert audit(copy_ticket(tmp_path), server).code == 0
    assert all("-x = 1\n+x = 2" in prompt_of(body) for body in calls(server, "trial"))


def test_the_writer_scripts_follow_ups_for_a_skill_that_asks_first(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(needing("nothing", follow_ups=["It is a refund and a brake."])) as server:
        assert audit(skill, server, "--no-baseline").code == 0
    roles = {tuple(message["role"] for message in body["messages"]) for body in calls(server, "trial")}
    assert roles == {("system", "user"), ("system", "user", "assistant", "user")}


def test_a_file_outside_the_skill_is_never_sent(tmp_path):
    (tmp_path / "secret.txt").write_text("canary")
    evals = [
        wants("ok", 1, files=["../secret.txt"]),
        wants("ok", 2, files=["link"]),
        wants("ok", 3, files=["evals/in.txt"]),
    ]
    skill = write_skill(tmp_path, "Say ok.", evals=evals)
    (skill / "link").symlink_to(tmp_path / "secret.txt")
    (skill / "evals").mkdir()
    (skill / "evals" / "in.txt").write_text("inside")
    with Server(text("ok")) as server:
        result = audit(skill, server)
    assert [entry["status"] for entry in result.evals] == ["errored", "errored", "passed"]
    assert "canary" not in str(server.bodies) and "in.txt\ninside" in prompt_of(server.bodies[0])


def test_the_chat_runner_says_what_it_left_out_and_never_sends_the_suite(tmp_path):
    skill = write_skill(
        tmp_path, "Follow short.md and long.md.", evals=[wants("ok", expected_output="canary")]
    )
    (skill / "short.md").write_text("Be kind.")
    (skill / "long.md").write_text("word " * 50_000)
    with Server(text("ok")) as server:
        audit(skill, server)
        notes = audit(skill, server).summary["notes"]
    assert "Be kind." in system_of(server.bodies[-1]) and "canary" not in str(server.bodies)
    assert any("long.md" in note for note in notes)


def test_what_the_target_lacks_is_not_a_failure(tmp_path):
    wrote = {
        "id": 3,
        "prompt": "p",
        "assertions": [{"text": "Writes", "check": {"kind": "file_written", "value": "*"}}],
    }
    skill = write_skill(
        tmp_path, "Say ok.", evals=[wants("ok", 1, needs=["network"]), wants("ok", 2, setup="true"), wrote]
    )
    with Server(text("no")) as server:
        result = audit(skill, server)
    assert (result.code, result.summary["cases"]["untestable"], server.requests) == (3, 3, [])


def test_another_tools_case_is_not_failed_for_a_missing_mcp_server(tmp_path):
    skill = write_skill(tmp_path, "Call `mcp__wiki__search` to find the page.")
    (skill / "evals").mkdir()
    (skill / "evals" / "evals.json").write_text(
        '[{"prompt": "Find it", "assertions": [{"type": "contains", "value": "page 4"}]}]'
    )
    with Server(text("I have no such tool.")) as server:
        result = audit(skill, server)
    assert (result.code, result.evals[0]["status"]) == (3, "untestable")
    assert not (skill / "refs" / "schemas.json").exists()


def test_maiden_cases_keep_their_own_rules(tmp_path):
    skill = write_skill(tmp_path, "Echo things.", evals=[wants("echo", "echo")])
    (skill / "evals").mkdir()
    (skill / "evals" / "echo.toml").write_text('prompt = "echo the phrase hello"\nexpect = ["echoed"]')
    (skill / "evals" / "miss.toml").write_text('prompt = "hi"\nexpect = ["hi", "zebra"]')
    result = cli("run", skill, "--mock", "--no-baseline")
    assert result.code == 1
    for expected in (
        "echo\n",
        "  ok   ",
        'miss — missing ["zebra"]',
        "answer: [mock]",
        "refs/schemas.json (1 case)",
        "3 calls",
    ):
        assert expected in result.out
