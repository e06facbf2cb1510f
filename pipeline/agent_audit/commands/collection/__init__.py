"""Sum many audits up, and set them against earlier ones."""
