"""RunSettings, run and save one skill's audit."""
