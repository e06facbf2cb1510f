"""A writer whose model cannot say what a rule means, so that code guesses it from English cues."""

from collections.abc import Sequence

from agent_audit.generate.cues import is_spelt_out, meets_condition
from agent_audit.generate.writer import Writer
from agent_audit.records.suite import Assertion, Claim


class CuedWriter(Writer):
    invents_worlds = False

    def order_claims(self, message: str, claims: Sequence[Claim]) -> Sequence[Claim]:
        """If the message leaves out the first claim's situation for another's, the case is that other's."""
        if meets_condition(message, claims[0], claims) is not False:
            return claims
        return sorted(claims, key=lambda claim: not meets_condition(message, claim, claims))

    def spells_out(self, assertion: Assertion, claims: Sequence[Claim]) -> bool:
        return is_spelt_out(assertion, claims)
