"""What the command's exit status means. It imports nothing, so `--help` can use it."""

PASSED, FAILED, BAD_INPUT, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
