"""promptfoo's configs."""
