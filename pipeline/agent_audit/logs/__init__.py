"""Real conversations, read from an agent program's logs: graded, or made into cases."""
