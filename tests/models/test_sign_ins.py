"""Each sign-in, through its real client, with made-up credentials and every endpoint on loopback."""

import base64
import json
import shlex
import socket
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_audit.models.anthropic.sign_in import sign_in
from harness import cli, scripted, wants, write_skill
from loopback import _message, _message_events, text

SECRET = "made-up-secret-0123456789"
MINTED = "made-up-minted-0123456789"
CHAT = ("--runner", "chat", "--no-baseline", "--json")
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "METADATA_SERVER_DETECTION": "none",
    "no_proxy": "127.0.0.1",
}


def frame(event: str) -> bytes:
    """One event in AWS's binary stream format."""
    fields = {":event-type": "chunk", ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event.partition("data: ")[2].encode()).decode()}).encode()
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, reply = self.answer(data)
        reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header(
            "content-type", "text/event-stream" if reply[:6] == b"event:" else "application/json"
        )
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def answer(self, data):
        if self.path.startswith("/token"):
            if self.server.refuses_tokens:
                return 400, {"error": "invalid_grant"}
            return 200, {
                "access_token": MINTED,
                "expires_in": 3600,
                "expires_on": 4102444800,
                "resource": "r",
            }
        body = json.loads(data)
        self.server.seen.append(
            (self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        )
        if self.server.respond:
            return self.server.respond(self)
        if "generateContent" in self.path:
            return 200, answer_as_gemini(body)
        events = _message_events(_message(text("ok"), "claude"))
        return 200, b"".join(map(frame, events)) if "/model/" in self.path else "".join(events).encode()


def answer_as_gemini(body):
    schema = body["generationConfig"].get("responseJsonSchema")
    asked = {
        "system": body.get("systemInstruction", {"parts": [{"text": ""}]})["parts"],
        "messages": [{"role": "user", "content": body["contents"][-1]["parts"]}],
        "output_config": {"format": {"schema": schema}},
    }
    parts = [{"text": "Hm", "thought": True}, {"text": scripted(trial=lambda s, p: "ok")(asked).text}]
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "thoughtsTokenCount": 95}
    return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}


@pytest.fixture
def cloud(monkeypatch):
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a client tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.respond, server.refuses_tokens = [], None, False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def skill(tmp_path):
    return write_skill(tmp_path, "Say ok.", evals=[wants("ok")])


def variables_for(way, url, folder):
    """The variables of one way to sign in."""
    bedrock = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": url, "AWS_REGION": "eu-west-1"}
    foundry = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": f"{url}/anthropic"}
    source = folder.parent / f"{folder.name}-identity"
    source.write_text(SECRET)
    google = {
        "type": "external_account",
        "audience": "made-up",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{url}/token",
        "credential_source": {"file": str(source)},
    }
    source.with_suffix(".json").write_text(json.dumps(google))
    keys = {"Version": 1, "AccessKeyId": "MADEUP", "SecretAccessKey": SECRET, "SessionToken": MINTED}
    source.with_suffix(".keys").write_text(json.dumps(keys))
    source.with_suffix(".ini").write_text(f"[profile work]\ncredential_process = cat {source}.keys\n")
    return {
        "token": {"ANTHROPIC_AUTH_TOKEN": SECRET, "ANTHROPIC_BASE_URL": url},
        "headers": {
            "ANTHROPIC_API_KEY": "none",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: a\r\nX-Gateway: Key {SECRET}\n",
            "ANTHROPIC_WORKSPACE_ID": "wrkspc_1",
        },
        "bedrock keys": bedrock
        | {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": MINTED},
        # The SDK keeps a session for each region, so this one must differ from the others.
        "bedrock profile": bedrock
        | {"AWS_PROFILE": "work", "AWS_CONFIG_FILE": f"{source}.ini", "AWS_REGION": "eu-west-3"},
        "bedrock bearer": bedrock | {"AWS_BEARER_TOKEN_BEDROCK": SECRET},
        "vertex": {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "GOOGLE_CLOUD_PROJECT": "shop",
            "CLOUD_ML_REGION": "global",
            "GOOGLE_APPLICATION_CREDENTIALS": str(source.with_suffix(".json")),
        },
        "foundry key": foundry | {"ANTHROPIC_FOUNDRY_API_KEY": SECRET},
        "foundry entra": foundry
        | {
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"{url}/token",
            "IDENTITY_HEADER": SECRET,
        },
    }[way]


BEDROCK = "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream"
VERTEX = "/v1/projects/shop/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict"
WAYS = [
    ("token", "/v1/messages", "authorization", f"Bearer {SECRET}"),
    ("headers", "/v1/messages", "x-gateway", f"Key {SECRET}"),
    ("headers", "/v1/messages", "anthropic-workspace-id", "wrkspc_1"),
    ("bedrock keys", BEDROCK, "authorization", "/eu-west-1/bedrock/aws4_request"),
    ("bedrock profile", BEDROCK, "x-amz-security-token", MINTED),
    ("bedrock bearer", BEDROCK, "authorization", f"Bearer {SECRET}"),
    ("vertex", VERTEX, "authorization", f"Bearer {MINTED}"),
    ("foundry key", "/anthropic/v1/messages", "api-key", SECRET),
    ("foundry entra", "/anthropic/v1/messages", "authorization", f"Bearer {MINTED}"),
]


@pytest.mark.parametrize(("way", "path", "header", "proof"), WAYS, ids=[way[0] for way in WAYS])
def test_claude_is_reached_and_no_credential_is_shown_or_saved(
    cloud, skill, tmp_path, way, path, header, proof
):
    variables = variables_for(way, cloud.url, tmp_path)
    passed = cli("run", skill, *CHAT, env=variables)
    assert (passed.code, passed.summary["cost_usd"]) == (0, pytest.approx(0.003))
    assert cloud.seen[0][0] == path and proof in cloud.seen[0][1][header]

    def echo(request):
        sent = [value for value in request.headers.values() if "made-up" in value]
        return 401, {"error": {"message": f"Not you: {sent}"}}

    cloud.respond = echo
    refused = cli("run", skill, *CHAT, env=variables)
    saved = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert (refused.code, "[key]" in refused.out) == (3, True)
    assert b"made-up" not in saved + (passed.out + passed.err + refused.out + refused.err).encode()


@pytest.mark.parametrize(("way", "remedy"), [("vertex", "gcloud auth"), ("foundry entra", "az login")])
def test_a_refused_token_names_the_remedy(cloud, skill, tmp_path, way, remedy):
    cloud.refuses_tokens = True
    result = cli("run", skill, *CHAT, env=variables_for(way, cloud.url, tmp_path))
    assert (result.code, cloud.seen, remedy in result.out) == (3, [], True)


def test_bedrock_without_credentials_names_the_remedy(cloud, skill, tmp_path):
    # The SDK keeps a session for each region, so this one must differ from the other tests'.
    unset = {"AWS_BEARER_TOKEN_BEDROCK": "", "AWS_REGION": "eu-west-2"}
    variables = variables_for("bedrock bearer", cloud.url, tmp_path) | unset
    result = cli("run", skill, *CHAT, env=variables)
    assert (result.code, cloud.seen, "AWS_PROFILE" in result.out) == (3, [], True)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"CLAUDE_CODE_OAUTH_TOKEN": SECRET}, "subscription"),
        ({"ANTHROPIC_AUTH_TOKEN": f"sk-ant-oat01-{SECRET}"}, "subscription"),
        ({"ANTHROPIC_API_KEY": f"sk-ant-oat01-{SECRET}"}, "subscription"),
        ({"ANTHROPIC_API_KEY": "k", "ANTHROPIC_CUSTOM_HEADERS": SECRET}, "Line 1 of"),
        ({"ANTHROPIC_PROFILE": "work"}, "ANTHROPIC_PROFILE is not supported"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "AWS_REGION"),
        ({"CLAUDE_CODE_USE_VERTEX": "true", "CLOUD_ML_REGION": "eu"}, "ANTHROPIC_VERTEX_PROJECT_ID"),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, "ANTHROPIC_FOUNDRY_RESOURCE"),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1", "CLAUDE_CODE_USE_VERTEX": "1"}, "just one"),
    ],
)
def test_a_sign_in_that_cannot_work_is_explained(cloud, skill, variables, words):
    result = cli("run", skill, "--dry-run", env=variables)
    assert (result.code, words in result.err, SECRET in result.err) == (2, True, False)


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"])
def test_another_vendors_key_gets_a_command_that_works(cloud, skill, variable):
    refused = cli("run", "--dry-run", "--json", "--", skill, env={variable: SECRET})
    command = shlex.split(refused.err.partition("run: ")[2])
    assert (refused.code, command[0]) == (2, "agent-audit")
    assert cli(*command[1:], env={variable: SECRET}).summary["cost_usd"] > 0


def test_a_short_name_is_sent_as_the_apis_own(cloud, skill):
    result = cli(
        "run", skill, "--model", "anthropic:opus", "--dry-run", "--json", env={"ANTHROPIC_API_KEY": "k"}
    )
    assert result.summary["cost_usd"] > 0


def test_a_header_that_is_a_plain_label_is_not_blanked_out_of_replies():
    headers = "X-Team: customer-support\nProxy-Authorization: Basic madeuplettersonly"
    access = sign_in(None, {"ANTHROPIC_API_KEY": "k", "ANTHROPIC_CUSTOM_HEADERS": headers})
    assert access.clean("customer-support madeuplettersonly") == "customer-support [key]"


def gemini(skill, cloud):
    flags = ("--model", "gemini:gemini-3.8-flash", "--base-url", cloud.url, "--concurrency", 1)
    return cli("run", skill, *flags, *CHAT, env={"GEMINI_API_KEY": SECRET})


def test_gemini_writes_answers_and_judges_and_its_thinking_is_billed(cloud, tmp_path):
    evals = [{"id": 1, "prompt": "Hi", "assertions": ["Agrees"]}, {"id": 2, "prompt": "Hello"}]
    result = gemini(write_skill(tmp_path, "Always say ok.", evals=evals), cloud)
    path, headers, _ = cloud.seen[0]
    assert (path, headers["x-goog-api-key"]) == ("/v1beta/models/gemini-3.8-flash:generateContent", SECRET)
    assert {"assertions", "trial", "judge"} <= result.summary["calls"].keys()
    assert (result.evals[0]["verdict"], result.summary["usage"]["output_tokens"]) == (
        "pass",
        100 * len(cloud.seen),
    )


QUOTA = "You exceeded your current quota"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (200, {"promptFeedback": {"blockReason": "OTHER"}}, "refusal"),
        (200, {"candidates": [{"finishReason": "SAFETY"}]}, "refusal"),
        (200, {"candidates": [{"content": {}, "finishReason": "MAX_TOKENS"}]}, "truncated"),
        (400, {"error": {"message": SECRET, "details": [{"reason": "API_KEY_INVALID"}]}}, "auth"),
        (
            429,
            {"error": {"message": QUOTA, "details": [{"quotaId": "RequestsPerDay", "retryDelay": "9s"}]}},
            "quota",
        ),
        (429, {"error": {"message": QUOTA, "details": [{"retryDelay": "900s"}]}}, "rate_limit"),
    ],
)
def test_geminis_failures_are_named(cloud, skill, status, body, kind):
    cloud.respond = lambda request: (status, body)
    result = gemini(skill, cloud)
    trial = result.saved("run.json")["cases"][0]["trials"][0]
    assert (result.code, trial["answer"]["fault"]["kind"], SECRET in result.out) == (3, kind, False)


@pytest.mark.parametrize(
    ("model", "is_old"),
    [
        ("us.anthropic.claude-sonnet-4-6", True),
        ("anthropic.claude-sonnet-4-20250514-v1:0", True),
        ("anthropic.claude-3-7-sonnet-20250219-v1:0", True),
        ("global.anthropic.claude-opus-4-7", False),
        ("global.anthropic.claude-sonnet-5", False),
    ],
)
def test_an_older_model_on_bedrock_gets_the_version_that_it_takes(cloud, skill, tmp_path, model, is_old):
    variables = variables_for("bedrock bearer", cloud.url, tmp_path) | {"ANTHROPIC_MODEL": model}
    assert cli("run", skill, *CHAT, env=variables).code == 0
    assert (cloud.seen[0][2]["anthropic_version"] == "bedrock-2023-05-31") is is_old


@pytest.mark.parametrize(
    ("named", "model"),
    [
        ({"ANTHROPIC_MODEL": "house-model[1m]"}, "house-model"),
        ({"ANTHROPIC_MODEL": "opus[1m]"}, "claude-opus-5-6"),
        ({"ANTHROPIC_DEFAULT_SONNET_MODEL": "house-sonnet[1M]"}, "house-sonnet"),
    ],
)
def test_a_proxy_gets_its_token_and_its_model_and_never_the_personal_key(
    cloud, skill, tmp_path, named, model
):
    variables = variables_for("token", cloud.url, tmp_path) | named | {"ANTHROPIC_API_KEY": "personal-key"}
    assert cli("run", skill, *CHAT, env=variables).code == 0
    ((_, headers, body),) = cloud.seen
    assert (headers["authorization"], body["model"]) == (f"Bearer {SECRET}", model)
    assert "personal-key" not in repr([headers, sign_in(None, variables).variables])
