"""Agent programs, which answer with tools."""
