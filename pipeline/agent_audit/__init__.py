"""Audit an Agent Skill or an agent prompt."""
