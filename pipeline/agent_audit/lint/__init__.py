"""What can be found in a skill without calling a model."""
