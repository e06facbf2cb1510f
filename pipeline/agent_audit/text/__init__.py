"""Parse and word text. Nothing here knows of skills."""
