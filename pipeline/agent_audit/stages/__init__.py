"""One module per stage of an audit. Stages pass records and never import each other."""
