"""Agent Fitness Bench's files."""
