"""Plan, run and save one skill's audit."""
