"""What answers a case: a model with a runner, a command or a fixture."""
