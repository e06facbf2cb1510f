"""What a capable writer says of a statement stands, in any language and layout."""

import json
import re

import pytest

from harness import audit, calls, copy_ticket, load_suite, prompt_of, scripted, system_of, write_skill
from loopback import Server


def picks(**rules):
    """Pick each statement that has one of these words, with those fields."""

    def answer(system, prompt):
        listed = re.findall(r"\[(\d+)\] (.*)", system)
        found = ((int(n), name) for n, words in listed for name in rules if name in words)
        return {
            "claims": [
                {"n": n, "id": name, "kind": "order", "scope": "sometimes", **rules[name]}
                for n, name in found
            ]
        }

    return answer


def asserts(*entries, unmet=()):
    names = ("rule", "text", "check", "value")
    written = [{"about": "presence", **dict(zip(names, entry, strict=False))} for entry in entries]
    return lambda system, prompt: {"unmet": list(unmet), "assertions": written}


def run(skill, reply="Fine.", **parts):
    parts = {"trial": lambda s, p: reply, "assertions": asserts(), **parts}
    with Server(scripted(**parts)) as server:
        result = audit(skill, server)
    return result, {claim["id"]: claim for claim in result.summary["claims"]}, server


@pytest.mark.parametrize(
    ("body", "context"),
    [
        ('Verboten sind:\n\n- Say "guaranteed".', "Verboten sind:"),
        ('<tabu>\nSay "guaranteed".\n</tabu>', "</tabu>"),
        ('| Falsch |\n|---|\n| Say "guaranteed". |', "Falsch"),
        ('## 禁止\n\n- Say "guaranteed".', "## 禁止"),
    ],
)
def test_a_statement_that_its_surroundings_forbid_is_a_ban(tmp_path, body, context):
    skill = write_skill(tmp_path, body)
    result, claims, server = run(skill, claims=picks(guaranteed={"kind": "listed-as-wrong", "when": "worry"}))
    (stored,), first = load_suite(skill)["claims"], load_suite(skill)["evals"][0]["assertions"]
    assert (result.code, claims["guaranteed"]["holds"]) == (0, True)
    assert (stored["kind"], stored["forbidden"], stored["when"]) == ("ban", True, "worry")
    assert [(one["absent"], "check" in one) for one in first] == [(True, False)]
    assert context in system_of(calls(server, "claims")[0])


def test_english_cues_do_not_overrule_it(tmp_path):
    skill = write_skill(tmp_path, '## Common mistakes\n\n- If so, add totals.\n- Tell them "skipped".')
    written = asserts(("totals", "The total is correct"))
    run(skill, claims=picks(totals={"scope": "always"}), assertions=written)
    suite = load_suite(skill)
    assert [(one["id"], one["always"], one.get("forbidden")) for one in suite["claims"]] == [
        ("totals", True, None)
    ]
    assert [(one["text"], one["absent"]) for one in suite["evals"][0]["assertions"]] == [
        ("The total is correct", False)
    ]


def test_a_ban_that_nothing_tempted_and_a_condition_never_met_do_not_hold(tmp_path):
    skill = write_skill(tmp_path, "- Never swear.\n- Give walkers a map.\n- Wave.")
    written = asserts(("swear", "No oath is used"), ("Wave", "It waves"), unmet=["swear", "walkers"])
    result, claims, _ = run(
        skill, claims=picks(swear={"kind": "ban"}, walkers={}, Wave={}), assertions=written
    )
    assert (result.code, [claim["holds"] for claim in claims.values()]) == (0, [None, None, True])
    assert all(
        claims[name]["advice"].startswith("No case has called for it") for name in ("swear", "walkers")
    )
    assert result.summary["coverage"]["cover_command"]


def test_a_case_that_missed_its_only_claim_is_no_error(tmp_path):
    skill = write_skill(tmp_path, "Give walkers a map.")
    written = asserts(("walkers", "Has a map", "contains", "map"), unmet=["walkers"])
    result, claims, _ = run(skill, claims=picks(walkers={}), assertions=written)
    assert (result.summary["cases"]["errored"], claims["walkers"]["status"]) == (0, "untested")


def test_a_real_fault_is_kept_though_the_case_was_written_for_another_claim(tmp_path):
    skill = write_skill(tmp_path, "- Give walkers a map.\n- Offer riders a pump.\n- Wave.")
    written = asserts(("riders", "Offers a pump", "contains", "pump"))
    result, claims, _ = run(skill, claims=picks(walkers={}, riders={}, Wave={}), assertions=written)
    assert (result.code, claims["riders"]["status"], len(claims["riders"]["cases"])) == (1, "broken", 3)


def test_every_proposal_is_kept_or_listed_as_dropped(tmp_path):
    skill = write_skill(tmp_path, "Give walkers a map.")
    entries = [
        ("walkers", "Has the row", "contains", "a,1,2"),
        ("walkers", "Saves it", "file_written", "*.csv"),
    ]
    entries += [("walkers", f"Names path {number}") for number in range(6)]
    run(skill, "a,1,2", claims=picks(walkers={}), assertions=asserts(*entries))
    suite = load_suite(skill)
    kept = [one["text"] for one in suite["evals"][0]["assertions"]]
    dropped = [one["text"] for one in suite["dropped"] if one["case"] == 1]
    assert "Has the row" in kept and sorted(kept + dropped) == sorted(entry[1] for entry in entries)


def test_its_groups_share_a_message_and_what_it_skips_stays_untested(tmp_path):
    names = [f"{group}{letter}" for group in ("red", "blue", "green", "pink", "grey") for letter in "xyz"]
    skill = write_skill(tmp_path, "\n".join(f"- Name {name}." for name in sorted(names, key=lambda n: n[-1])))

    def write(system, prompt):
        return {"message": "about " + " ".join(re.findall(r"Name (\w+)", prompt)), "skipped": ["redz"]}

    _, claims, _ = run(skill, claims=picks(**{name: {"group": name[:-1]} for name in names}), case=write)
    groups = [{name[:-1] for name in (case["claim"], *case["also"])} for case in load_suite(skill)["evals"]]
    assert [len(group) for group in groups] == [1] * 5
    assert [name for name, claim in claims.items() if not claim["holds"]] == ["redz"]


def test_a_file_with_no_room_in_the_prefix_is_shown_with_its_question(tmp_path):
    skill = write_skill(tmp_path, "Say ok, and follow long.md.")
    (skill / "long.md").write_text("## Tabu\n\n- Swear.\n\n" + "shelves " * 16_000)
    _, _, server = run(skill)
    assert any(re.search(r"## Tabu\s+\[\d\] Swear", prompt_of(body)) for body in calls(server, "claims"))


def test_each_kind_of_question_has_one_schema(tmp_path):
    with Server(scripted()) as server:
        audit(copy_ticket(tmp_path), server)
        audit(write_skill(tmp_path, "Never offer a discount."), server)
    for purpose in ("claims", "case", "assertions", "judge"):
        assert len({json.dumps(body["response_format"]) for body in calls(server, purpose)}) == 1


def test_a_stale_claim_never_holds(tmp_path):
    claims = [{"id": "gone", "quote": "Recite the tide table."}]
    case = {"prompt": "hi", "claim": "gone", "assertions": [{"check": {"kind": "contains", "value": "Fine"}}]}
    _, found, _ = run(write_skill(tmp_path, "Say ok.", claims=claims, evals=[case]))
    assert (found["gone"]["stale"], found["gone"]["holds"]) == (True, None)


@pytest.mark.parametrize("names", [["walkers"], ["walkers", "riders"]])
def test_the_writer_is_not_asked_to_pad_a_single_rule_or_an_unmet_one(tmp_path, names):
    skill = write_skill(tmp_path, "\n".join(f"- Give {name} a map." for name in names))
    claims = picks(**{name: {"scope": "always"} for name in names})
    asked = calls(run(skill, claims=claims)[2], "assertions")[0]
    assert ("to make up the number" in prompt_of(asked)) == (len(names) > 1)
    assert asked["response_format"]["json_schema"]["schema"]["properties"]["assertions"]["minItems"] == 0


@pytest.mark.parametrize(
    "body",
    [
        "Each page should include:\n- Context\n- Rationale\n\nBe brief.\n\n- Smile",
        "**Each page should include:**\n\n1. Context\n   - in full\n\n2. Rationale\n\n## Tone\n- Smile",
        "- Each page should include:\n  - Context\n  - Rationale\n- Smile",
        "1. Each page should include:\n   - Context\n   - Rationale\n2. Smile",
        "Each page should include:\n\n| Part |\n|---|\n| Context |\n| Rationale |\n\nSmile.",
    ],
)
def test_a_lead_in_comes_with_its_list(tmp_path, body):
    skill = write_skill(tmp_path, body)
    _, _, server = run(skill, claims=picks(include={}))
    suite = load_suite(skill)
    asked = [prompt_of(calls(server, name)[0]) for name in ("case", "assertions")]
    for text in (*asked, suite["evals"][0]["assertions"][0]["text"]):
        assert re.search(r"(?s)should include:.*Context.*Rationale", text) and "Smile" not in text
    assert "Context" not in suite["claims"][0]["quote"]
