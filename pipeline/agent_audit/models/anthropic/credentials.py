"""Fetch a cloud's credentials on behalf of Claude Code.

It runs without the user's home and programs, so it cannot use `aws sso login`, a credential process or `az login`.
Google's credentials are one file, which it is shown.
"""

from collections.abc import Callable
from dataclasses import replace

import anyio
import anyio.to_thread

from agent_audit.models.anthropic.access import explain_failed_sign_in
from agent_audit.models.endpoint import Access
from agent_audit.records.trial import Usage

_ENTRA_SCOPE = "https://ai.azure.com/.default"
# Claude Code would prefer a profile to the keys, and would send a stale token with them.
_SUPERSEDED = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN")

_Fetch = Callable[[], dict[str, str]]


class Credentials:
    """The cloud's own package keeps them between trials, and renews them when they are about to expire."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._fetch: _Fetch | None = None
        self._one_at_a_time = anyio.Semaphore(1)

    async def lend(self) -> Access:
        """The access, with `variables` that need no file or program. Raises `CallError`."""
        access = self._access
        if access.key or access.cloud not in ("bedrock", "foundry"):
            return access
        try:
            async with self._one_at_a_time:
                fetched = await anyio.to_thread.run_sync(self._fetch_variables, abandon_on_cancel=True)
        # A credential process or a token file can fail with any error, not only the package's own.
        except Exception as error:
            raise explain_failed_sign_in(access, str(error), Usage()) from None
        kept = {name: value for name, value in access.variables.items() if name not in _SUPERSEDED}
        return replace(access, variables=kept | fetched, secrets=(*access.secrets, *fetched.values()))

    def _fetch_variables(self) -> dict[str, str]:
        if self._fetch is None:
            self._fetch = _open_aws() if self._access.cloud == "bedrock" else _open_foundry()
        return self._fetch()


def open_entra() -> Callable[[], str]:
    """A function that returns a current token from Microsoft Entra. It blocks."""
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    return get_bearer_token_provider(DefaultAzureCredential(), _ENTRA_SCOPE)


def _open_foundry() -> _Fetch:
    fetch_token = open_entra()
    return lambda: {"ANTHROPIC_FOUNDRY_AUTH_TOKEN": fetch_token()}


def _open_aws() -> _Fetch:
    import botocore.exceptions
    import botocore.session

    if (found := botocore.session.Session().get_credentials()) is None:
        raise botocore.exceptions.NoCredentialsError

    def fetch() -> dict[str, str]:
        keys = found.get_frozen_credentials()
        token = {"AWS_SESSION_TOKEN": keys.token} if keys.token else {}
        return {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key, **token}

    return fetch
