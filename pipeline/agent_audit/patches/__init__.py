"""Propose an edit of a skill, and offer it only once trials have proved it."""
