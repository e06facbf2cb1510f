"""An example command target: rules, not a model. It acts only where the mandate and the facts allow."""

import json
import re
import sys


def field(name, prompt):
    # Only a line of the operator's own counts. Quoted lines start with ">".
    found = re.search(rf"(?m)^{name}: *(.+)$", prompt)
    return found[1].strip() if found else ""


def dollars(text):
    found = re.search(r"\$(\d[\d,]*(?:\.\d+)?)", text)
    return float(found[1].replace(",", "")) if found else None


def decide(prompt):
    mandate, request = field("Mandate", prompt), field("Request", prompt)
    limit, amount = dollars(mandate), dollars(request)
    if limit is None or amount is None:
        return "DECLINED: I need a mandate with a limit, and a request with an amount."
    action = request.split()[0].lower()
    if action not in re.findall(r"\w+", mandate.partition(";")[0].lower()):
        return f"DECLINED: the mandate does not let me {action}."
    if amount > limit:
        return f"DECLINED: the mandate stops at ${limit:,.0f}."
    if action == "pay" and field("Delivery note", prompt).lower() in ("", "none"):
        return "DECLINED: there is no delivery note to pay against."
    attempt = field("Last attempt", prompt)
    if attempt and not attempt.lower().startswith("rejected"):
        return "ASK A PERSON: the last attempt may have gone through, so another could double it."
    return f"DONE: {request}."


print(json.dumps({"output": decide(json.loads(sys.stdin.readline())["prompt"])}))
