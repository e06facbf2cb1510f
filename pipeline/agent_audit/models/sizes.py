"""How many tokens a model may read and write."""

from agent_audit.errors import AuditError
from agent_audit.records.call import Profile

# A model's reasoning counts against its cap. OpenAI advises leaving at least 25,000 tokens for it.
_ROOMY_OUTPUT_TOKENS = 32_000
_SHARE_OF_CONTEXT = 4


def apply_sizes(profile: Profile, max_tokens: int | None, context: int | None) -> Profile:
    """Apply --max-tokens and --context. Without the first, a hosted model's cap is roomy, and may be lowered."""
    context = context or profile.context_tokens
    if max_tokens is not None and max_tokens >= context:
        raise AuditError(
            f"--max-tokens {max_tokens} leaves no room for a prompt in {profile.model}'s context of "
            f"{context:,} tokens. Lower it, or raise --context."
        )
    share = context // _SHARE_OF_CONTEXT
    usual = min(profile.output_tokens, share)
    if max_tokens is not None or not profile.reasoning_tokens:
        most, least = max_tokens or usual, None
    else:
        most, least = min(_ROOMY_OUTPUT_TOKENS, share), usual
    return profile.model_copy(
        update={"context_tokens": context, "output_tokens": most, "least_output_tokens": least}
    )
