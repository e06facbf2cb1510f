"""The templates of what is sent to models."""
