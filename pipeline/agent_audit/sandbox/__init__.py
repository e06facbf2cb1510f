"""Prepare, isolate and read back a trial's folder, whatever program works in it."""
