"""Whatever answers a case, writes or judges: one module per vendor."""
