"""Rewrite a JavaScript regular expression so that it means the same to the `regex` package."""

import re

SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_BREAKS = r"\n\r\u2028\u2029"
_SETS = {"d": "0-9", "w": "A-Za-z0-9_", "s": SPACES}
_EDGE = r"(?:(?<=[A-Za-z0-9_])(?![A-Za-z0-9_])|(?<![A-Za-z0-9_])(?=[A-Za-z0-9_]))"
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "b": "\b", "0": "\0"}
_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|0?[0-9]+|.)"
_UNICODE_ESCAPE = r"\\u\{[0-9a-fA-F]{1,6}\}|\\[pP]\{[\w=]+\}|" + _ESCAPE
_STRUCTURE = r"\[(?:[^\]\\]|\\.)*\]|\\k<\w+>|\((?:\?(?:[:=!]|<[=!]|<\w+>))?|(?:[*+?]|\{\d+(?:,\d*)?\})\??"


def translate(pattern: str, flags: str) -> str:
    """Every flag but `i` is written into the result. Raises ValueError for what cannot be carried over."""
    if len(set(flags)) < len(flags) or {"u", "v"} <= set(flags):
        raise ValueError("has flags that repeat or exclude each other")
    escape = _UNICODE_ESCAPE if {"u", "v"} & set(flags) else _ESCAPE
    simple = {
        ".": r"[\s\S]" if "s" in flags else f"[^{_BREAKS}]",
        "^": f"(?<![^{_BREAKS}])" if "m" in flags else r"\A",
        "$": f"(?![^{_BREAKS}])" if "m" in flags else r"\Z",
        r"\b": _EDGE,
        r"\B": f"(?!{_EDGE})",
        "|": "|",
        ")": ")",
    }
    parts, repeatable, depth = [], False, 0
    for token in re.findall(f"(?s){_STRUCTURE}|{escape}|.", pattern):
        repeats = token[0] in "*+?" or (token[0] == "{" and len(token) > 1)
        depth += (token[0] == "(") - (token == ")")
        if (repeats and not repeatable) or depth < 0 or token in ("[", "\\"):
            raise ValueError(f"is not JavaScript's syntax at {token!r}")
        repeatable = not repeats and token[0] not in "(|^$" and token not in (r"\b", r"\B")
        if token in simple:
            parts.append(simple[token])
        elif repeats or token[0] == "(":
            parts.append(token)
        elif token[0] == "[":
            parts.append(_translate_set(token[1:-1], escape, flags))
        elif reference := re.fullmatch(r"\\([1-9][0-9]*)|\\k<(\w+)>", token):
            # In JavaScript, a reference to a group that took no part matches the empty string.
            group = reference[1] or reference[2]
            parts.append(rf"(?({group})\g<{group}>)")
        else:
            parts.append(_named_set(token) or _character(token))
    return rf"\A(?:{''.join(parts)})" if "y" in flags else "".join(parts)


def _translate_set(body: str, escape: str, flags: str) -> str:
    if "v" in flags and re.search(r"\[|--|&&|\\q", body):
        raise ValueError("uses the set operations of the v flag, which are not supported")
    tokens = re.findall(f"(?s){escape}|.", body.removeprefix("^"))
    named, singles, at = [], "", 0
    while at < len(tokens):
        first, *rest = tokens[at : at + 3]
        if len(rest) == 2 and rest[0] == "-" and not (_named_set(first) or _named_set(rest[1])):
            singles += f"{_character(first)}-{_character(rest[1])}"
            at += 2
        elif whole := _named_set(first):
            named.append(whole)
        else:
            singles += _character(first)
        at += 1
    choices = [*named, f"[{singles}]"] if singles else named or ["(?!)"]
    if body.startswith("^"):
        return rf"(?:(?!{'|'.join(choices)})[\s\S])"
    # The lookahead keeps overlapping choices from multiplying the ways to backtrack.
    return choices[0] if len(choices) == 1 else rf"(?:(?={'|'.join(choices)})[\s\S])"


def _named_set(token: str) -> str | None:
    if token.startswith((r"\p{", r"\P{")):
        return token
    members = _SETS.get(token[1:].lower())
    return members and f"[{'^' if token[1].isupper() else ''}{members}]"


def _character(token: str) -> str:
    body = token[1:]
    if not body:
        return re.escape(token)
    if len(body) == 1 and body not in "123456789":
        return re.escape(_CONTROLS.get(body, body))
    if body[0].isdigit():
        raise ValueError(f"has the octal escape {token}, which is not supported")
    if body[0] == "c":
        return re.escape(chr(ord(body[1]) % 32))
    if "\\" in body:
        return bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
    return rf"\U{int(body[1:].strip('{}'), 16):08x}"
