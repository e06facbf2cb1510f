"""Our own files: suites, runs and the cache."""
