"""One module for each use of the tool. Each returns records and prints nothing."""
