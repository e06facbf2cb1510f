"""Turn model specs into models. A vendor's module is imported only once it is chosen."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass

from agent_audit.errors import AuditError
from agent_audit.models.default import choose_default
from agent_audit.models.endpoint import Access, check_endpoint
from agent_audit.models.sizes import apply_sizes
from agent_audit.records.call import Model, Price, Profile
from agent_audit.records.options import Options

# Each module has a `find_model`. With several vendors in use, --base-url belongs to the first of them here.
_VENDORS = {"openai": "openai", "gemini": "gemini", "anthropic": "anthropic.access"}


@dataclass(frozen=True)
class Route:
    """How a hosted model is reached, and its profile under the chat runner."""

    vendor: str
    name: str
    access: Access
    profile: Profile


@dataclass(frozen=True)
class Models:
    """`route` leads to the tested model, unless that is the mock or a local one."""

    tested: Model
    writer: Model
    judge: Model
    route: Route | None


def choose_models(options: Options, environ: Mapping[str, str]) -> Models:
    """Nothing is started or called."""
    tested = options.model or choose_default(environ)
    writer, judge = options.writer or tested, options.judge or tested
    vendors = {spec.partition(":")[0] for spec in (tested, writer, judge)}
    served = next((vendor for vendor in _VENDORS if vendor in vendors), None)
    if options.base_url is not None:
        check_endpoint(options.base_url)
        if served is None:
            raise AuditError(
                f"--base-url has no effect on {tested}. Name the server's model: --model openai:NAME."
            )
    routes = {
        spec: _find_route(spec, served, options, environ) for spec in dict.fromkeys((tested, writer, judge))
    }
    models = {spec: _open_model(spec, routes[spec], options, environ) for spec in routes if spec != "host"}
    if "host" in routes:
        from agent_audit.models.host.model import PROFILE, BesideHost, HostModel

        profile = apply_sizes(PROFILE, None, options.context if served is None else None)

        def cast(spec: str, role: str) -> Model:
            return HostModel(role, profile) if spec == "host" else BesideHost(models[spec])

        return Models(cast(tested, "trial"), cast(writer, "writer"), cast(judge, "judge"), routes[tested])
    graded = models
    if options.batch:
        graded = {spec: _open_batch(spec, routes[spec]) for spec in dict.fromkeys((tested, judge))}
    return Models(graded[tested], models[writer], graded[judge], routes[tested])


def _find_route(spec: str, served: str | None, options: Options, environ: Mapping[str, str]) -> Route | None:
    vendor, _, name = spec.partition(":")
    if vendor not in _VENDORS or not name:
        return None
    module = importlib.import_module(f"agent_audit.models.{_VENDORS[vendor]}")
    price = None if options.price is None else Price(input_usd=options.price[0], output_usd=options.price[1])
    access, profile = module.find_model(name, options.base_url if vendor == served else None, environ, price)
    # A server's small context says nothing of another vendor's model that writes or judges.
    context = options.context if vendor == served else None
    return Route(
        vendor, profile.model.partition(":")[2], access, apply_sizes(profile, options.max_tokens, context)
    )


def _open_model(spec: str, route: Route | None, options: Options, environ: Mapping[str, str]) -> Model:
    if route is not None:
        return _open_hosted(route)
    vendor, _, name = spec.partition(":")
    if spec == "mock":
        from agent_audit.models.mock import MockModel

        return MockModel()
    if vendor == "local":
        from agent_audit.models.local.model import LocalModel

        model = LocalModel(name, environ)
        # Its context is held in this machine's memory, so it follows --context only when it is the one tested.
        context = options.context if spec == options.model else None
        model.profile = apply_sizes(model.profile, options.max_tokens, context)
        return model
    raise AuditError(
        f"{spec!r} is not a model. Use anthropic:MODEL, openai:MODEL, gemini:MODEL, local, local:REPO, "
        "local:FILE.gguf, host or mock."
    )


def _open_hosted(route: Route) -> Model:
    if route.vendor == "anthropic":
        from agent_audit.models.anthropic.chat import AnthropicModel

        return AnthropicModel(route.name, route.profile, route.access)
    if route.vendor == "gemini":
        from agent_audit.models.gemini import GeminiModel

        return GeminiModel(route.name, route.profile, route.access)
    from agent_audit.models.openai import OpenAIModel

    return OpenAIModel(route.name, route.profile, route.access.url, route.access.key)


def _open_batch(spec: str, route: Route | None) -> Model:
    import platformdirs

    from agent_audit.models.anthropic.batch import BatchModel

    if route is None or route.vendor != "anthropic":
        raise AuditError(f"--batch needs an anthropic: model and judge, not {spec}. Drop --batch.")
    if route.access.cloud:
        raise AuditError(
            f"{route.access.cloud.capitalize()} does not take Anthropic's batches. Drop --batch."
        )
    state = platformdirs.user_state_path("agent-audit") / "batches"
    return BatchModel(route.name, route.profile, route.access, state=state)
