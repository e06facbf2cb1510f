"""The case folders of `claude plugin eval`."""
