"""Which of the ways to Claude the environment sets up: a key, a gateway's token, or one of three clouds.

The variables are Claude Code's, so that one setting serves the direct client and the agent.
"""

import importlib.util
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, Cloud, check_endpoint, read_key

PUBLIC_URL = "https://api.anthropic.com"
NO_SUBSCRIPTION = "A Claude subscription's login cannot be used: Anthropic bars that for other products."
# Claude Code takes these short names, and the API does not.
ALIASES = {"sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6", "haiku": "claude-haiku-5-5"}
# Claude Code takes this off a model's name.
LONG_CONTEXT = re.compile(r"(?i)\[1m\]$")
_UNSUPPORTED = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
# As in Claude Code, the token comes first, so that a proxy that has one is never sent a personal key.
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_SUBSCRIPTION_PREFIX = "sk-ant-oat"
_SECRET_NAME = re.compile(r"SECRET|TOKEN$|TOKEN_BEDROCK|PASSWORD|KEY|IDENTITY_HEADER")
_SECRET_HEADER = re.compile(r"auth|key|token|secret|pass|cookie|credential|signature")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


@dataclass(frozen=True)
class _Provider:
    """`signs` choose the cloud when there is no key. Without one of `keys`, `package` finds the credentials.

    `prefixes` are those of its variables. `files` names the variable for each file that is usually under HOME.
    """

    signs: tuple[str, ...]
    keys: tuple[str, ...]
    package: str
    prefixes: tuple[str, ...]
    files: Mapping[str, str]
    remedy: str


_CLOUDS: dict[Cloud, _Provider] = {
    "bedrock": _Provider(
        ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "boto3",
        ("AWS_",),
        {"AWS_CONFIG_FILE": ".aws/config", "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials"},
        "Check AWS_PROFILE, the AWS keys or AWS_BEARER_TOKEN_BEDROCK, and that the account may use this model.",
    ),
    "vertex": _Provider(
        ("ANTHROPIC_VERTEX_PROJECT_ID",),
        (),
        "google.auth",
        ("GOOGLE_APPLICATION_", "GOOGLE_CLOUD_", "GCLOUD_", "CLOUD_ML_", "GCE_", "METADATA_SERVER_"),
        {"GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json"},
        "Run `gcloud auth application-default login` or set GOOGLE_APPLICATION_CREDENTIALS, and check that "
        "the project may use this model.",
    ),
    "foundry": _Provider(
        ("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_API_KEY"),
        ("ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"),
        "azure.identity",
        (
            "AZURE_TENANT_",
            "AZURE_CLIENT_",
            "AZURE_AUTHORITY_",
            "AZURE_FEDERATED_",
            "AZURE_TOKEN_",
            "IDENTITY_",
        ),
        {},
        "Check ANTHROPIC_FOUNDRY_API_KEY, or sign in to Microsoft Entra with `az login`.",
    ),
}


def is_signed_in(environ: Mapping[str, str]) -> bool:
    return _find_key_name(environ) is not None or find_cloud(environ) is not None


def find_cloud(environ: Mapping[str, str]) -> Cloud | None:
    chosen = [cloud for cloud in _CLOUDS if _is_on(environ, f"CLAUDE_CODE_USE_{cloud.upper()}")]
    if not chosen and _find_key_name(environ) is None:
        chosen = [
            cloud
            for cloud, provider in _CLOUDS.items()
            if any(map(environ.get, provider.signs)) and not environ.get(f"CLAUDE_CODE_USE_{cloud.upper()}")
        ]
    if len(chosen) > 1:
        switches = " and ".join(f"CLAUDE_CODE_USE_{cloud.upper()}" for cloud in chosen)
        raise AuditError(f"Claude is set up for {len(chosen)} clouds. Set just one of {switches} to 1.")
    return next(iter(chosen), None)


def sign_in(base_url: str | None, environ: Mapping[str, str]) -> Access | None:
    """How to reach Claude, or None if nothing is set up. Nothing is contacted."""
    headers = _read_custom_headers(environ)
    lines = "\n".join(f"{name}: {value}" for name, value in headers.items())
    variables = {"ANTHROPIC_CUSTOM_HEADERS": lines} if headers else {}
    # "Bearer X" may be echoed without its first word. A plain label is not hidden, since a reply may use it.
    secrets = tuple(
        value.rpartition(" ")[2]
        for name, value in headers.items()
        if _SECRET_HEADER.search(name) or any(map(str.isdigit, value))
    )
    if cloud := find_cloud(environ):
        url = check_endpoint(base_url or _locate(cloud, environ))
        key, own = _read_cloud(cloud, environ)
        secrets += tuple(value for name, value in own.items() if _SECRET_NAME.search(name))
        remedies = dict.fromkeys((401, 403), _CLOUDS[cloud].remedy)
        remedies[404] = f"Name the model as {cloud.capitalize()} does, with --model anthropic:ID."
        # Claude Code knows the usual addresses, and some of its calls go to others.
        if base_url:
            own[f"ANTHROPIC_{cloud.upper()}_BASE_URL"] = url
        if "ANTHROPIC_FOUNDRY_BASE_URL" in own:
            own.pop("ANTHROPIC_FOUNDRY_RESOURCE", None)
        return Access(url, key, remedies, headers, variables | own, secrets, cloud)
    if (name := _find_key_name(environ)) is None:
        return None
    key = _read_claude_key(environ, name)
    url = check_endpoint(base_url or environ.get("ANTHROPIC_BASE_URL") or PUBLIC_URL)
    proof = {"x-api-key": key} if name == "ANTHROPIC_API_KEY" else {"authorization": f"Bearer {key}"}
    remedies = {
        401: f"Check {name}.",
        403: f"Check that {name} may use this model.",
        404: "Check the model's name, and that the base URL does not end in /v1.",
    }
    variables |= {name: key, "ANTHROPIC_BASE_URL": url}
    return Access(url, key, remedies, proof | headers, variables, secrets)


def explain_unused(environ: Mapping[str, str]) -> str:
    """Why a sign-in that is present does not count, to end a message with."""
    if environ.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return f" {NO_SUBSCRIPTION}"
    if name := next(filter(environ.get, _UNSUPPORTED), None):
        return f" {name} is not supported: use a key, ANTHROPIC_AUTH_TOKEN or a cloud."
    if environ.get("AWS_PROFILE") or environ.get("AWS_ACCESS_KEY_ID"):
        return " For Claude on Bedrock, set CLAUDE_CODE_USE_BEDROCK=1."
    return ""


def expand_alias(alias: str, cloud: Cloud | None, environ: Mapping[str, str]) -> str:
    usual = ("global.anthropic." if cloud == "bedrock" else "") + ALIASES[alias]
    return LONG_CONTEXT.sub("", environ.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL", "").strip()) or usual


def choose_claude(environ: Mapping[str, str]) -> str:
    """The model that a cloud or a proxy is set up for, since each may have names of its own."""
    cloud = find_cloud(environ)
    if not cloud and (environ.get("ANTHROPIC_BASE_URL", "").strip().rstrip("/") or PUBLIC_URL) == PUBLIC_URL:
        return ALIASES["sonnet"]
    name = LONG_CONTEXT.sub("", environ.get("ANTHROPIC_MODEL", "").strip())
    name = "sonnet" if name in ("", "default", "opusplan") else name
    return expand_alias(name, cloud, environ) if name in ALIASES else name


def _is_on(environ: Mapping[str, str], name: str) -> bool:
    return environ.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def _find_key_name(environ: Mapping[str, str]) -> str | None:
    return next((name for name in _KEYS if environ.get(name, "").strip()), None)


def _read_claude_key(environ: Mapping[str, str], name: str) -> str:
    key = read_key(environ, name)
    if " " in key:
        raise AuditError(f"{name} holds a space, which no key has. Copy it again.")
    if key.startswith(_SUBSCRIPTION_PREFIX):
        raise AuditError(
            f"{name} holds a login token. {NO_SUBSCRIPTION} Set ANTHROPIC_API_KEY to an API key."
        )
    return key


def _read_custom_headers(environ: Mapping[str, str]) -> dict[str, str]:
    workspace = read_key(environ, "ANTHROPIC_WORKSPACE_ID")
    headers = {"anthropic-workspace-id": workspace} if workspace else {}
    for number, line in enumerate(environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"), 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if colon and _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable():
            headers[name.lower()] = value
        elif line.strip():
            raise AuditError(
                f"Line {number} of ANTHROPIC_CUSTOM_HEADERS is no header. Write one `Name: value` on each line."
            )
    if any(_SUBSCRIPTION_PREFIX in value for value in headers.values()):
        raise AuditError(f"ANTHROPIC_CUSTOM_HEADERS holds a login token. {NO_SUBSCRIPTION} Remove it.")
    return headers


def _read_cloud(cloud: Cloud, environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The key, if the cloud is given one, and all of the cloud's variables."""
    provider, upper = _CLOUDS[cloud], cloud.upper()
    prefixes = (*provider.prefixes, f"ANTHROPIC_{upper}_")
    own = {
        name: value.strip() for name, value in environ.items() if name.startswith(prefixes) and value.strip()
    }
    own[f"CLAUDE_CODE_USE_{upper}"] = "1"
    for name, usual in provider.files.items():
        path = Path(own.get(name) or Path(environ.get("HOME") or Path.home(), usual)).expanduser()
        if name in own or path.is_file():
            own[name] = str(path.absolute())
    if cloud != "foundry":
        own["AWS_REGION" if cloud == "bedrock" else "CLOUD_ML_REGION"] = _find_region(cloud, environ)
    key = next(filter(None, (read_key(environ, name) for name in provider.keys)), "")
    if _is_on(environ, skip := f"CLAUDE_CODE_SKIP_{upper}_AUTH"):
        # A gateway signs in to the cloud, and wants at most a token of its own.
        token = _read_claude_key(environ, "ANTHROPIC_AUTH_TOKEN")
        own |= {skip: "1"} | ({"ANTHROPIC_AUTH_TOKEN": token} if token else {})
        key = key or token or "none"
    if cloud == "vertex" and "ANTHROPIC_VERTEX_PROJECT_ID" not in own:
        if not (project := own.get("GOOGLE_CLOUD_PROJECT") or own.get("GCLOUD_PROJECT")):
            raise AuditError("Claude on Vertex needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
        own["ANTHROPIC_VERTEX_PROJECT_ID"] = project
    # Bedrock's stream has a format of its own, which the same package reads.
    if (cloud == "bedrock" or not key) and not _is_installed(provider.package):
        raise AuditError(
            f"Claude on {cloud.capitalize()} needs {provider.package}. Install agent-audit with its `{cloud}` "
            f"extra: pip install '.[{cloud}]' in its checkout."
        )
    return key, own


def _is_installed(package: str) -> bool:
    return all(importlib.util.find_spec(name) for name in (package.partition(".")[0], package))


def _find_region(cloud: Cloud, environ: Mapping[str, str]) -> str:
    names = ("AWS_REGION", "AWS_DEFAULT_REGION") if cloud == "bedrock" else ("CLOUD_ML_REGION",)
    region = next(filter(None, map(environ.get, names)), "").strip()
    if not region and cloud == "bedrock":
        region = _read_profile_region(environ)
    if not re.fullmatch(r"[a-z0-9-]+", region):
        example = "us-east-1" if cloud == "bedrock" else "global"
        raise AuditError(
            f"Claude on {cloud.capitalize()} needs a region. Set {names[0]} to one, such as {example}."
        )
    return region


def _read_profile_region(environ: Mapping[str, str]) -> str:
    if not _is_installed("botocore"):
        return ""
    import botocore.exceptions
    import botocore.session

    try:
        session = botocore.session.Session(profile=environ.get("AWS_PROFILE") or None)
        return str(session.get_config_variable("region") or "")
    except botocore.exceptions.BotoCoreError as error:
        raise AuditError(f"{error}. Check AWS_PROFILE, or set AWS_REGION.") from None


def _locate(cloud: Cloud, environ: Mapping[str, str]) -> str:
    if given := environ.get(f"ANTHROPIC_{cloud.upper()}_BASE_URL", "").strip():
        return given
    if cloud == "foundry":
        resource = environ.get("ANTHROPIC_FOUNDRY_RESOURCE", "").strip()
        if not re.fullmatch(r"[A-Za-z0-9-]+", resource):
            raise AuditError(
                "Claude on Foundry needs ANTHROPIC_FOUNDRY_RESOURCE set to the resource's name, or "
                "ANTHROPIC_FOUNDRY_BASE_URL to its address."
            )
        return f"https://{resource}.services.ai.azure.com/anthropic"
    region = _find_region(cloud, environ)
    if cloud == "bedrock":
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    return f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com/v1"
