"""The anthropic SDK's client for each sign-in. Importing this module loads the SDK."""

from collections.abc import Awaitable, Callable
from typing import Any

import anthropic
import anyio.to_thread
import httpx2

from agent_audit.models.anthropic.credentials import open_entra
from agent_audit.models.endpoint import Access, is_loopback

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
_SIGN_IN_PACKAGES = ("botocore", "google", "azure")


def open_client(access: Access, watch: Callable[[httpx2.Request], Awaitable[None]]) -> Client:
    """`watch` sees each request once it is signed."""
    known = access.variables
    common: dict[str, Any] = {
        "base_url": access.url,
        "max_retries": 0,
        "timeout": anthropic.Timeout(None, connect=10),
        "default_headers": dict(access.headers),
        "http_client": anthropic.DefaultAsyncHttpxClient(
            follow_redirects=False, trust_env=not is_loopback(access.url), event_hooks={"request": [watch]}
        ),
    }
    match access.cloud:
        case "bedrock":
            client = anthropic.AsyncAnthropicBedrock(aws_region=known["AWS_REGION"], **common)
            # The client would send an empty variable, which is what CI makes of a missing secret, as the key.
            client.api_key = access.key or None
            return client
        case "vertex":
            return anthropic.AsyncAnthropicVertex(
                region=known["CLOUD_ML_REGION"],
                project_id=known["ANTHROPIC_VERTEX_PROJECT_ID"],
                access_token=access.key or None,
                **common,
            )
        case "foundry" if access.key == known.get("ANTHROPIC_FOUNDRY_API_KEY"):
            return anthropic.AsyncAnthropicFoundry(api_key=access.key, **common)
        case "foundry":
            provider = (lambda: access.key) if access.key else _open_entra()
            return anthropic.AsyncAnthropicFoundry(azure_ad_token_provider=provider, **common)
    if "ANTHROPIC_AUTH_TOKEN" in known:
        return anthropic.AsyncAnthropic(auth_token=access.key, **common)
    return anthropic.AsyncAnthropic(api_key=access.key, **common)


def find_sign_in_failure(error: BaseException | None) -> BaseException | None:
    """The error, or the cause of it, that says a cloud's credentials could not be had."""
    while error is not None:
        package = type(error).__module__
        from_cloud = package.partition(".")[0] in _SIGN_IN_PACKAGES and package != "botocore.eventstream"
        if from_cloud or (isinstance(error, RuntimeError) and "could not resolve" in str(error).lower()):
            return error
        error = error.__cause__
    return None


def _open_entra() -> Callable[[], Awaitable[str]]:
    fetch = open_entra()
    return lambda: anyio.to_thread.run_sync(fetch, abandon_on_cancel=True)
