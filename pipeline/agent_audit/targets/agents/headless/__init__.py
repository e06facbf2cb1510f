"""Agent programs that the user installs, and that are run once for each turn."""
