"""The keyless model that runs on this machine."""
