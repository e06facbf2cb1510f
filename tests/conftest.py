"""Every test gets a scratch home and no way to a paid model."""

import os
import signal
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the audits that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

PROVIDER_PREFIXES = (
    "ANTHROPIC",
    "CLAUDE",
    "OPENAI",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "GEMINI_",
    "CLOUD_ML_",
    "GITHUB_",
)
# Downloaded weights outlive the scratch home.
MODELS = os.environ.get("AGENT_AUDIT_MODELS") or str(platformdirs.user_cache_path("agent-audit") / "models")
HF_HOME = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    for name in list(os.environ):
        if name.startswith((*PROVIDER_PREFIXES, "XDG_", "AGENT_AUDIT_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("AGENT_AUDIT_MODELS", MODELS)
    monkeypatch.setenv("AGENT_AUDIT_RETRY_SECONDS", "0")
    monkeypatch.setenv("HF_HOME", HF_HOME)
    return home


@pytest.fixture
def anyio_backend():
    return "asyncio"
