"""Turn results into a verdict and a list of things to do."""
