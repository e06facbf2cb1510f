"""Audit a skill under Claude Code with one way to sign in, and print what happened as JSON.

    python cloud_trial.py WAY SKILL [refused]

Run it with no network but loopback, since the clouds' clients have addresses of their own.
"""

import json
import re
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from agent_trials import bash, play, read_skill
from harness import cli, purpose_of, scripted
from loopback import _message, _message_events
from models.test_sign_ins import MINTED, OFFLINE, Handler, frame, variables_for

LOOK = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' ' '; grep -rs made-[u]p ..; true"
WRITTEN = {"assertions": [{"rule": "", "text": "Says it is done", "check": "judge", "value": ""}]}


class ClaudeHandler(Handler):
    """It also stands in for the server from which a machine on Google's cloud gets its token."""

    def answer(self, data):
        if "/service-accounts/" in self.path:
            return 200, {"access_token": MINTED, "expires_in": 3600, "email": "a@example.com", "scopes": []}
        if self.path == "/" or self.path.startswith("/computeMetadata/"):
            return 200, b"shop"
        return super().answer(data) if data or self.path.startswith("/token") else (404, {})

    def end_headers(self):
        self.send_header("metadata-flavor", "Google")
        super().end_headers()

    def send_header(self, name, value):
        if name == "content-type" and self.path.endswith("-response-stream"):
            value = "application/vnd.amazon.eventstream"
        elif name == "content-type" and self.command == "GET" and not re.search("token|recursive", self.path):
            value = "text/plain"
        super().send_header(name, value)


def respond(request):
    body = request.server.seen[-1][2]
    script = play(read_skill, bash(LOOK)) if body.get("tools") else scripted(assertions=lambda *_: WRITTEN)
    events = _message_events(_message(script(body), "claude"))
    return 200, b"".join(map(frame, events)) if "/model/" in request.path else "".join(events).encode()


def main(way, skill, refused=False):
    with ThreadingHTTPServer(("127.0.0.1", 0), ClaudeHandler) as server:
        server.seen, server.respond, server.refuses_tokens = [], respond, bool(refused)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        variables = OFFLINE | variables_for(way, f"http://{address}", Path(skill))
        if way == "vertex" and not refused:
            # Claude Code refuses a file of credentials whose token server is not Google's, so it gets none.
            variables |= dict.fromkeys(
                ("GOOGLE_APPLICATION_CREDENTIALS", "NO_GCE_CHECK", "METADATA_SERVER_DETECTION")
            )
            variables |= {"GCE_METADATA_HOST": address, "GCE_METADATA_IP": address}
        result = cli("run", skill, "--no-baseline", "--json", "--concurrency", 1, env=variables)
    seen = [(purpose_of(body), path, headers, body) for path, headers, body in server.seen]
    print(json.dumps({"code": result.code, "out": result.out, "err": result.err, "seen": seen}))


if __name__ == "__main__":
    main(*sys.argv[1:])
