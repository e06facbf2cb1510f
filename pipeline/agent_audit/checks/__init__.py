"""Decide an assertion in code."""
