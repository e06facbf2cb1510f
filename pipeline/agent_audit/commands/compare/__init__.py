"""Run one suite on several targets, and choose one."""
