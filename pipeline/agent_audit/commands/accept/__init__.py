"""Make intended edits the new truth."""
