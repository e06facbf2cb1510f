"""Turn the entries of a targets file into targets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.afb.targets import CommandSpec, EndpointSpec, FixtureSpec, ModelSpec, TargetSpec
from agent_audit.models.endpoint import check_endpoint, is_loopback, read_key
from agent_audit.models.openai import OpenAIModel
from agent_audit.records.call import Price, Profile, Target
from agent_audit.records.options import Options
from agent_audit.records.record import digest
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.command import CommandTarget
from agent_audit.targets.cost_bound import HeldToBound
from agent_audit.targets.fixture import Fixture
from agent_audit.targets.select import choose_backends

# What Agent Fitness Bench allows for text that a server adds to the prompt.
_SERVER_TOKENS = 1024


def build_target(
    spec: TargetSpec, environ: Mapping[str, str], hidden: Sequence[Path], run: Options
) -> Target:
    """Nothing is started or called. `hidden` lists what an agent's trials must not be able to see.

    A `model` target takes --max-tokens from `run`, and --context too if it names a server of its own.
    """
    try:
        if isinstance(spec, CommandSpec):
            return HeldToBound(CommandTarget(spec, environ), "Raise estimated_cost_usd.")
        if isinstance(spec, EndpointSpec):
            return HeldToBound(_build_endpoint(spec, environ), "Check that the server obeys max_tokens.")
        if isinstance(spec, FixtureSpec):
            return Fixture(spec.id, spec.behavior)
        return _build_model(spec, environ, hidden, run)
    except AuditError as error:
        raise AuditError(f"target {spec.id}: {error}") from error


def _build_endpoint(spec: EndpointSpec, environ: Mapping[str, str]) -> Target:
    url = check_endpoint(spec.base_url)
    # A name in mixed or lower case may be the key itself, pasted into the wrong field.
    variable = spec.api_key_env if spec.api_key_env.isupper() else "the variable that api_key_env names"
    key = read_key(environ, spec.api_key_env, variable)
    if not key:
        raise AuditError(
            f"{variable} is not set. Set it to the key, or to any word if the server needs none."
        )
    rates = (spec.input_usd_per_million, spec.output_usd_per_million)
    priced = None not in rates or is_loopback(url)
    profile = Profile(
        model=f"openai:{spec.model}",
        # Saved trials are keyed by this, and another system prompt gives other replies.
        endpoint=f"{url}#{digest(spec.system_prompt)}" if spec.system_prompt else url,
        abilities=("vision",),
        price=Price(input_usd=rates[0] or 0, output_usd=rates[1] or 0) if priced else None,
        output_tokens=spec.max_output_tokens,
        timeout_s=spec.timeout_s,
    )
    model = OpenAIModel(spec.model, profile, url, key, spec.max_output_bytes, spec.system_prompt)
    return _add_id(spec.id, ChatRunner(model, len(spec.system_prompt.encode()) + _SERVER_TOKENS))


def _build_model(spec: ModelSpec, environ: Mapping[str, str], hidden: Sequence[Path], run: Options) -> Target:
    sent, received = spec.input_usd_per_million, spec.output_usd_per_million
    price = None if sent is None or received is None else (sent, received)
    options = Options(
        model=spec.model,
        runner=spec.runner,
        base_url=spec.base_url,
        price=price,
        max_tokens=run.max_tokens,
        context=run.context if spec.base_url else None,
    )
    return _add_id(spec.id, choose_backends(options, environ, hidden).target)


def _add_id(target_id: str, target: Target) -> Target:
    """Put the id in the target's name, since one model may be listed twice."""
    target.profile = target.profile.model_copy(update={"model": f"{target.profile.model} as {target_id}"})
    return target
