from agent_audit.lint.catalogue import REFUSED_ELSEWHERE, RULES


def test_what_other_agents_refuse_is_a_known_warning():
    assert {RULES[name].severity for name in REFUSED_ELSEWHERE} == {"warning"}
