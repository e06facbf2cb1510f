"""Run trials, or recall them."""
