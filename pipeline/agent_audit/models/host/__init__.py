"""The host model: the agent that started the command does the work, with its own subagents."""
