"""The steps that tie stages together: writing a suite, examining a case, accepting an edit."""
