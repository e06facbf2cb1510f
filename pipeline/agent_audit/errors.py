"""Expected errors. Anything else that reaches the user is a bug of ours."""


class AuditError(Exception):
    """Bad usage or input. The message names the file or value, the cause and the remedy."""


class SaveError(AuditError):
    """A file could not be written, so the audit is incomplete through no fault of its input."""
