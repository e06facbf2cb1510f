"""Find and read skills, and the statements in them."""
