"""Turn model specs into back ends. A vendor's module is imported only once it is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import check_endpoint, read_key
from agent_audit.models.prices import find_price
from agent_audit.records.call import Model, Price, Profile, Target
from agent_audit.records.options import DEFAULT_MODEL, Options
from agent_audit.targets.chat import ChatRunner


@dataclass(frozen=True)
class Backends:
    target: Target
    writer: Model
    judge: Model

    async def close(self) -> None:
        for backend in (self.target, self.writer, self.judge):
            await backend.close()


def choose_backends(options: Options, environ: Mapping[str, str], hidden: Sequence[Path] = ()) -> Backends:
    """`hidden` lists what an agent's trials must not be able to see."""
    if not options.model and not environ.get("ANTHROPIC_API_KEY"):
        raise AuditError(
            "No model is chosen. Set ANTHROPIC_API_KEY to use Claude, or pass --model local for a small "
            "keyless model that is downloaded once."
        )
    spec = options.model or DEFAULT_MODEL
    specs = [spec, options.writer or spec, options.judge or spec]
    vendors = {one.partition(":")[0] for one in specs}
    if options.base_url is not None:
        check_endpoint(options.base_url)
        if not vendors & {"openai", "anthropic"}:
            raise AuditError(
                f"--base-url has no effect on {spec}. Name the server's model: --model openai:NAME."
            )
    # With both vendors in use, the address is the compatible server's, and Claude's key does not go there.
    urls = {"openai" if "openai" in vendors else "anthropic": options.base_url}
    price = None if options.price is None else Price(input_usd=options.price[0], output_usd=options.price[1])
    models = {one: _choose_model(one, urls, price, environ) for one in dict.fromkeys(specs)}
    vendor, _, name = spec.partition(":")
    if options.batch:
        url = urls.get("anthropic")
        batched = {one: _choose_batch(one, url, price, environ) for one in dict.fromkeys((spec, specs[2]))}
        return Backends(ChatRunner(batched[spec]), models[specs[1]], batched[specs[2]])
    target: Target = ChatRunner(models[spec])
    if (options.runner or ("agent" if vendor == "anthropic" else "chat")) == "agent":
        if vendor != "anthropic":
            raise AuditError(f"The agent runner needs an anthropic: model, not {spec}. Use --runner chat.")
        from agent_audit.targets.agents.claude.driver import ClaudeDriver
        from agent_audit.targets.agents.runner import AgentRunner

        driver = ClaudeDriver(name, base_url=urls.get("anthropic"), environ=environ, price=price)
        target = AgentRunner(driver, environ, hidden)
    return Backends(target, models[specs[1]], models[specs[2]])


def _choose_model(
    spec: str, urls: Mapping[str, str | None], price: Price | None, environ: Mapping[str, str]
) -> Model:
    vendor, _, name = spec.partition(":")
    if spec == "mock":
        from agent_audit.models.mock import MockModel

        return MockModel()
    if vendor == "local":
        from agent_audit.models.local.model import LocalModel

        return LocalModel(name, environ)
    if vendor == "anthropic" and name:
        from agent_audit.models.anthropic.chat import AnthropicModel

        return AnthropicModel(name, base_url=urls.get("anthropic"), environ=environ, price=price)
    if vendor == "openai" and name:
        return _choose_openai(name, urls.get("openai"), price, environ)
    raise AuditError(
        f"{spec!r} is not a model. Use anthropic:MODEL, openai:MODEL, local, local:REPO, local:FILE.gguf or mock."
    )


def _choose_batch(spec: str, base_url: str | None, price: Price | None, environ: Mapping[str, str]) -> Model:
    import platformdirs

    from agent_audit.models.anthropic.batch import BatchModel

    vendor, _, name = spec.partition(":")
    if vendor != "anthropic":
        raise AuditError(f"--batch needs an anthropic: model and judge, not {spec}. Drop --batch.")
    state = platformdirs.user_state_path("agent-audit") / "batches"
    return BatchModel(name, base_url=base_url, environ=environ, state=state, price=price)


def _choose_openai(name: str, base_url: str | None, price: Price | None, environ: Mapping[str, str]) -> Model:
    from agent_audit.models.openai import OPENAI_URL, OpenAIModel

    url = check_endpoint(base_url or environ.get("OPENAI_BASE_URL") or OPENAI_URL)
    key = read_key(environ, "OPENAI_API_KEY")
    if url == OPENAI_URL:
        if not key:
            raise AuditError(f"openai:{name} needs OPENAI_API_KEY, or --base-url for another server.")
        price = price or find_price("openai", name)
    profile = Profile(
        model=f"openai:{name}", endpoint=url, price=price, abilities=("vision",), output_tokens=4096
    )
    return OpenAIModel(name, profile, url, key)
