"""Gemini through its own API, which Gemini CLI speaks too, so that one address serves both."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, check_endpoint, read_key
from agent_audit.models.json_server import JsonServer, Response
from agent_audit.models.prices import find_price
from agent_audit.models.usage import count_usage, read_count, unknown_usage
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError, Message, Price, Profile, Reply, Request
from agent_audit.records.trial import Usage

GEMINI_URL = "https://generativelanguage.googleapis.com"
_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_REFUSED = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")


def find_model(
    name: str, base_url: str | None, environ: Mapping[str, str], price: Price | None
) -> tuple[Access, Profile]:
    """How to reach the model, and its profile under the chat runner."""
    url = check_endpoint(base_url or environ.get("GOOGLE_GEMINI_BASE_URL") or GEMINI_URL).removesuffix(
        "/v1beta"
    )
    variable = next((one for one in _KEYS if environ.get(one, "").strip()), _KEYS[0])
    key = read_key(environ, variable)
    if url == GEMINI_URL and not key:
        raise AuditError(f"gemini:{name} needs a key. Set GEMINI_API_KEY.")
    remedies = {
        401: f"Check {variable}.",
        403: f"Check that {variable} may use this model.",
        404: "Check the model's name. For a server that speaks OpenAI's protocol, use openai:MODEL.",
    }
    return Access(url, key, remedies, {"x-goog-api-key": key} if key else {}), Profile(
        model=f"gemini:{name}",
        endpoint=url,
        abilities=("vision",),
        price=price or find_price("google", name),
        context_tokens=1_000_000,
    )


def measure_usage(price: Price | None, reported: object) -> Usage:
    if not isinstance(reported, dict):
        return unknown_usage(price)
    # The API leaves out a count that is zero.
    parts = [read_count(reported.get(name, 0)) for name in ("candidatesTokenCount", "thoughtsTokenCount")]
    return count_usage(
        price,
        sent=reported.get("promptTokenCount"),
        received=None if None in parts else sum(filter(None, parts)),
        total=reported.get("totalTokenCount"),
        cached=reported.get("cachedContentTokenCount"),
    )


class GeminiModel:
    """Google advises leaving the temperature alone, so `Request.temperature` has no effect."""

    def __init__(self, name: str, profile: Profile, access: Access) -> None:
        self.profile = profile
        model = quote(name.removeprefix("models/"), safe="")
        self._server = JsonServer(replace(access, url=f"{access.url}/v1beta/models/{model}:generateContent"))
        self._takes_schema = True

    async def start(self) -> None:
        await self._server.start()

    async def close(self) -> None:
        await self._server.close()

    async def complete(self, request: Request) -> Reply:
        constrained = request.schema is not None and self._takes_schema
        response = await self._server.post(_build(request, constrained))
        if constrained and response.status == 400 and "schema" in response.message.lower():
            self._takes_schema = False
            response = await self._server.post(_build(request, False))
        if response.status == 200:
            return self._read(response)
        # The API sends a bad key as a 400.
        raise self._server.explain(
            replace(response, status=401) if "API_KEY_INVALID" in response.text else response
        )

    def _read(self, response: Response) -> Reply:
        access = self._server.access
        try:
            payload = json.loads(response.data)
            usage = measure_usage(self.profile.price, payload.get("usageMetadata"))
            blocked = (payload.get("promptFeedback") or {}).get("blockReason")
            candidate = {} if blocked else payload["candidates"][0]
            parts = (candidate.get("content") or {}).get("parts") or ()
            text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
            ending = access.excerpt(str(blocked or candidate.get("finishReason")))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            message = f"{access.url} did not answer as Gemini does: {access.excerpt(response.message)}"
            raise CallError("server", message) from error
        if blocked or ending in _REFUSED:
            raise CallError("refusal", f"the provider refused the request ({ending})", usage=usage)
        if ending not in ("STOP", "MAX_TOKENS"):
            raise CallError("server", f"the reply did not finish: Gemini ended it with {ending}", usage=usage)
        return Reply(access.clean(text), usage, truncated=ending == "MAX_TOKENS")


def _build(request: Request, constrained: bool) -> dict[str, Any]:
    system = request.system
    config: dict[str, Any] = {"maxOutputTokens": request.max_tokens}
    if constrained:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
    elif request.schema is not None:
        system += "\n\n" + render("json_only", schema=json.dumps(request.schema))
    body = {"contents": [_encode(message) for message in request.messages], "generationConfig": config}
    return body | ({"systemInstruction": {"parts": [{"text": system}]}} if system.strip() else {})


def _encode(message: Message) -> dict[str, Any]:
    images = [
        {"inlineData": {"mimeType": image.media_type, "data": base64.b64encode(image.data).decode()}}
        for image in message.images
    ]
    return {"role": "user" if message.role == "user" else "model", "parts": [*images, {"text": message.text}]}
