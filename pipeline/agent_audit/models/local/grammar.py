"""Turn the writer's and judge's schemas into llama.cpp grammars with no spare white space.

llama.cpp's own conversion lets a model indent its JSON, which takes nearly half of the tokens.
"""

import json
from collections.abc import Mapping
from typing import Any

_CHARACTER = r"""char ::= [^"\\\x00-\x1F] | "\\" ["\\nt]"""


def build_grammar(schema: Mapping[str, Any]) -> str:
    return f"root ::= {_expression(schema)}\n{_CHARACTER}\n"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _expression(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        choices = (_literal(json.dumps(value, ensure_ascii=False)) for value in schema["enum"])
        return f"({' | '.join(choices)})"
    match schema["type"]:
        case "object":
            members = [
                _literal(f"{', ' if index else '{'}{_literal(key)}: ") + " " + _expression(value)
                for index, (key, value) in enumerate(schema["properties"].items())
            ]
            return " ".join([*members, '"}"'])
        case "array":
            least, most, item = schema["minItems"], schema["maxItems"], _expression(schema["items"])
            more = f' (", " {item}){{{max(least - 1, 0)},{most - 1}}}' if most > 1 else ""
            return f'"[" ({item}{more}){"" if least else "?"} "]"' if most else '"[]"'
        case "string":
            return f'"\\"" char{{0,{schema["maxLength"]}}} "\\""'
        case "integer":
            return '("0" | [1-9] [0-9]{0,3})'
        case _:
            return '("true" | "false")'
