"""Ways to show a saved run."""
