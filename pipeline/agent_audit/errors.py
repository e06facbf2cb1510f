"""Expected errors. Anything else that reaches the user is a bug of ours."""


class AuditError(Exception):
    """Bad usage or input. The message names the file or value, the cause and the remedy."""
