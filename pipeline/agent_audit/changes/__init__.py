"""Find, read and try what changed between two versions of a skill."""
