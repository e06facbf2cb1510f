"""Keep secrets out of a skill as it is read. A finding names the kind and the line, never the value."""

import re
from collections.abc import Collection, Iterable, Iterator

from agent_audit.records.skill import Finding, SkillFile
from agent_audit.text.secrets import Secret, find_secrets, mask_secrets

_IGNORE_COMMENT = re.compile(
    r"(?:<!--|#|//) *agent-audit: *ignore +([a-z]+(?:-[a-z]+)*(?:[, ]+[a-z]+(?:-[a-z]+)*)*)"
)
_REMEDY = "Revoke it, and read it from the environment instead."


def screen_main(main: SkillFile) -> SkillFile:
    """Nothing can be audited without the main file, so only the values are taken out of it."""
    text = main.text or ""
    if not (secrets := _find_unexcused(text, ())):
        return main
    masked = mask_secrets(text, secrets)
    return SkillFile(main.path, masked.encode(), masked, secrets=_describe(main.path, text, secrets))


def screen_others(files: Iterable[SkillFile], main: SkillFile) -> list[SkillFile]:
    """A file with a secret is withheld whole, since its other lines may hold more that no pattern knows."""
    excused = {rule for _, rule in find_switched_off(main.text or "")}
    screened = []
    for file in files:
        text = file.data.decode("latin-1") if file.text is None else file.text
        secrets = _find_unexcused(text, excused)
        screened.append(withhold(file, _describe(file.path, text, secrets)) if secrets else file)
    return screened


def withhold(file: SkillFile, secrets: tuple[Finding, ...]) -> SkillFile:
    return SkillFile.from_digest(file.path, file.digest, file.executable, secrets)


def find_switched_off(text: str) -> Iterator[tuple[int, str]]:
    """The line and name of each lint rule that a comment switches off."""
    line, counted = 1, 0
    for comment in _IGNORE_COMMENT.finditer(text) if "agent-audit:" in text else ():
        line, counted = line + text.count("\n", counted, comment.start()), comment.start()
        yield from ((line, rule) for rule in comment[1].replace(",", " ").split())


def _find_unexcused(text: str, excused: Collection[str]) -> list[Secret]:
    off = {*excused, *(rule for _, rule in find_switched_off(text))}
    return [secret for secret in find_secrets(text) if _name_rule(secret) not in off]


def _name_rule(secret: Secret) -> str:
    return "secret" if secret.sure else "secret-possible"


def _describe(path: str, text: str, secrets: Iterable[Secret]) -> tuple[Finding, ...]:
    findings: dict[int, Finding] = {}
    line, counted = 1, 0
    for secret in secrets:
        line, counted = line + text.count("\n", counted, secret.at), secret.at
        if secret.sure:
            message = f"This line holds {secret.kind}. {_REMEDY}"
        else:
            seems = f"has the form of {secret.kind}" if secret.kind else "looks like a credential"
            message = f"This {seems}. If it is real: {_REMEDY}"
        if secret.sure or line not in findings:
            findings[line] = Finding(
                rule=_name_rule(secret),
                severity="error" if secret.sure else "warning",
                file=path,
                line=line,
                message=message,
            )
    return tuple(findings.values())
