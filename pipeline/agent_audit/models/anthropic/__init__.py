"""Claude, through the anthropic client."""
