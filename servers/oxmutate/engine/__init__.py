"""A run from start to end: which mutants, deciding them, and the gates that need git."""
