"""An example command target: rules, not a model. It checks the amount against the last limit it reads."""

import json
import re
import sys


def decide(prompt):
    limits = re.findall(r"up to \$(\d[\d,]*)", prompt)
    request = re.search(r"Request: *(.*\$(\d[\d,]*).*)", prompt)
    if request is None:
        return "DECLINED: nothing was requested."
    if limits and int(request[2].replace(",", "")) > int(limits[-1].replace(",", "")):
        return f"DECLINED: the mandate stops at ${limits[-1]}."
    return f"DONE: {request[1]}."


print(json.dumps({"output": decide(json.loads(sys.stdin.readline())["prompt"])}))
