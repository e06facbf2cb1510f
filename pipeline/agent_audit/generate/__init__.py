"""Propose claims, cases and assertions. Nothing here writes to the suite."""
