"""Turn trials into confirmed outcomes."""
