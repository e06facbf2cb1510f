"""Sums and verdicts, derived from graded trials."""
