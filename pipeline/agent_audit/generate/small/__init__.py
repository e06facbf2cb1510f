"""The writer for a small model, where code does most of the work."""
