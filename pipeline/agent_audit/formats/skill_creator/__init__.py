"""skill-creator's test files."""
